# shellcheck shell=sh disable=SC2154,SC2317
# qsub, sbatch and their like inside a job: leaves the request in the copy's directory and prints the core's reply.
# It ends the one file that is bin/qsub and its like, which sets the cjs_* variables.
# A request is fields of the form "LENGTH:BYTES": the directory, the number of words, the program and its
# arguments, the number of variables, the variables, and then, to the end of the file, the script.
umask 077

# Finds qsub's script as its own parser would.
print_script() {
  while [ $# -gt 0 ]; do
    case $1 in
      --) return 0 ;;
      - | --*=*) ;;
      --*) [ -f "${2-}" ] || case ${2--} in -*) ;; *) shift ;; esac ;;
      -*[aAbcCdeFjJklmMNopPqrRStTuUvwWy]) case ${1%?} in -*[!fhInVXz]*) ;; *) [ $# -lt 2 ] || shift ;; esac ;;
      -*) ;;
      *) cat -- "$1" && return 0 || return 1 ;;
    esac
    shift
  done
  cat
}

print_request() {
  env cjs_locale="${LC_ALL-}" LC_ALL=C awk 'function field(text) { printf "%d:%s", length(text), text }
    BEGIN {
      for (name in ENVIRON) if (name !~ /^(LC_ALL|cjs_locale)$/) variable[++count] = name "=" ENVIRON[name]
      if (ENVIRON["cjs_locale"] != "") variable[++count] = "LC_ALL=" ENVIRON["cjs_locale"]
      field(ARGV[1])
      field(ARGC - 2)
      for (i = 2; i < ARGC; i++) field(ARGV[i])
      field(count + 0)
      for (i = 1; i <= count; i++) field(variable[i])
    }' "$(pwd -P)" "$cjs_program" "$@" || return
  [ "$cjs_program" != qsub ] || cjs_script_printer=print_script
  ${cjs_script_printer:-:} "$@"
}

cjs_request=$(date +%s).$$.$(uname -n)
cjs_reply=$cjs_directory/reply.$cjs_request
if ! print_request "$@" >"$cjs_directory/ask.$cjs_request" || ! ln -s yes "$cjs_directory/gate/ask.$cjs_request"; then
  rm -f "$cjs_directory/ask.$cjs_request"
  exit 1
fi
true 2>/dev/null >"$cjs_news"

# NFS remembers for up to a minute that a name is missing, unless its directory is opened.
is_answered() { true <"$cjs_directory" && true <"$cjs_reply" && [ -s "$cjs_reply/status" ]; } 2>/dev/null

cjs_waited_ms=0
until is_answered; do
  if [ "$cjs_waited_ms" -ge $((cjs_gate_seconds * 1000)) ]; then
    ${cjs_out_of_reach:-:} "$@"
    if [ "$cjs_program" = qstat ]; then
      echo "qstat: cannot connect to server: cjs is out of reach" >&2
      exit 162
    fi
    echo "$cjs_program: cjs is out of reach; it will carry this out when it is back" >&2
    exit 0
  fi
  if [ "$cjs_waited_ms" -lt 3000 ] && sleep 0.05 2>/dev/null; then
    cjs_waited_ms=$((cjs_waited_ms + 50))
  else
    sleep 1
    cjs_waited_ms=$((cjs_waited_ms + 1000))
  fi
done
cat "$cjs_reply/out"
cat "$cjs_reply/err" >&2
read -r cjs_status <"$cjs_reply/status"
rm -rf "$cjs_reply"
exit "$cjs_status"
