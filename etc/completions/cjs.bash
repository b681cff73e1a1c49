# shellcheck shell=bash
# Bash completion for cjs and its PBS commands. Options and subcommands are read from --help.

# Offers those of the lines on standard input that begin with the word. They are never evaluated.
_cjs_offer() {
  local word=${COMP_WORDS[COMP_CWORD]//\\/} line
  while IFS= read -r line; do
    [[ -n $line && $line == "$word"* ]] && COMPREPLY+=("${line//[/\\[}")
  done
}

_cjs_words() { _cjs_offer < <(printf '%s\n' "$@"); }
_cjs_options() { _cjs_offer < <("$@" --help 2>/dev/null | grep -E '^ {2,10}-' | cut -c1-30 | grep -oE -- '[ ,]--?[[:alnum:]][[:alnum:]-]*' | cut -c2-); }
_cjs_jobs() { _cjs_offer < <(cjs qselect "$@" 2>/dev/null); }
_cjs_queues() { _cjs_offer < <(cjs qstat -Qf 2>/dev/null | sed -n 's/^Queue: //p'); }
_cjs_clusters() { _cjs_offer < <(cjs qstat -Bfw 2>/dev/null | sed -n "s/^    cluster\.\([^ ]*\) = .*/${1-}\1/p"); }

# The value of an option, if the word is one. Fails if it is not.
_cjs_value() {
  case $1:$2 in
    qsub:-q | qselect:-q) _cjs_queues; _cjs_clusters @ ;;
    qsub:-l | qalter:-l) compopt -o nospace; _cjs_words select= nodes= ncpus= ngpus= mem= walltime= place= ;;
    qsub:-W | qalter:-W) compopt -o nospace; _cjs_words block= depend= group_list= stagein= stageout= umask= ;;
    qsub:-j | qalter:-j) _cjs_words oe eo n ;;
    qsub:-r | qalter:-r | qselect:-r) _cjs_words y n ;;
    qsub:-[oeSd] | qalter:-[oeS]) compopt -o default ;;
    qstat:-F | pbsnodes:-F) _cjs_words json dsv ;;
    qdel:-W) _cjs_words force ;;
    qsig:-s) _cjs_offer < <(compgen -A signal | sed -n 's/^SIG//p') ;;
    qsub:-[aAJmMNpPtv] | qalter:-[aAhmMNpP] | qstat:-[Du]) ;;
    *) return 1 ;;
  esac
  return 0
}

_cjs_pbs() {
  local program=${1##*/}
  COMPREPLY=()
  _cjs_value "$program" "$3" && return
  case $program:$2 in
    *:-*) _cjs_options cjs "$program" ;;
    qsub:*) compopt -o default ;;
    qstat:*) _cjs_jobs; _cjs_queues ;;
    qrls:*) _cjs_jobs -s H ;;
    qsig:* | qrerun:*) _cjs_jobs -s RB ;;
    qdel:* | qhold:* | qalter:* | tracejob:*) _cjs_jobs ;;
    pbsnodes:*) _cjs_clusters @ ;;
  esac
}

_cjs_subcommands() { "$@" --help 2>/dev/null | sed -n '/^\(Everyday\|Subcommands\):/I,$s/^  \([a-z][a-z-]*\).*/\1/p'; }

# Logging in to the storage servers may be slow, so that is given two seconds.
_cjs_stripe() {
  case $1:$2 in
    :*) _cjs_offer < <(_cjs_subcommands cjs stripe) ;;
    put:* | servers:* | *:-o | *:--output | *:--server) ;;
    *) _cjs_offer < <(timeout 2 cjs stripe ls 2>/dev/null </dev/null | sed '1d; s/ .*//') ;;
  esac
}

_cjs() {
  local command=("$1") word
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _cjs_subcommands "${command[@]}" | grep -qxF -- "$word" && command+=("$word")
  done
  case ${command[1]-}:$2 in
    q*:* | tracejob:* | pbsnodes:*) _cjs_pbs "${command[1]}" "$2" "$3"; return ;;
    *:-*) _cjs_options "${command[@]}" ;;
    tail:* | ls:* | get:*) [[ $3 == [0-9]* && ${COMP_WORDS[COMP_CWORD - 2]} != -n ]] || _cjs_jobs -T -s R ;;
    clean:*) [ "$3" != --cluster ] || _cjs_clusters ;;
    login:* | doctor:* | pause:* | resume:*) _cjs_clusters ;;
    stripe:*) _cjs_stripe "${command[2]-}" "$3" ;;
    retry:*) _cjs_jobs -H ;;
    *) _cjs_offer < <(_cjs_subcommands "${command[@]}") ;;
  esac
  [ ${#COMPREPLY[@]} -gt 0 ] || compopt -o default
}

complete -F _cjs_pbs qsub qstat qdel qhold qrls qalter qsig qrerun qselect tracejob pbsnodes
complete -F _cjs cjs
