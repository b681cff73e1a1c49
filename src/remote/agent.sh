# shellcheck shell=sh disable=SC2154
# The agent: reads requests and answers them in order. link/frames.hpp describes both.
#
# It is sent after file_facts.sh, with cjs_word (marks requests and replies), cjs_name (of its directory) and cjs_nl
# (a newline) set. It leads its own process group.

set +aefuC
# Where /bin/sh is bash, the profile's options and exported functions get this far. Those that stand in for a command
# go, except a site's own way to submit.
# shellcheck disable=SC3040,SC3044,SC3045
case ${BASH_VERSION-} in ?*)
  set +o pipefail
  unset -f compgen type
  for cjs_function in $(compgen -A function -X 'cjs_*'); do
    case $cjs_function:$(PATH=$PATH:/usr/bin:/bin type -at "$cjs_function") in
      qsub:* | sbatch:*) ;;
      *:*builtin* | *:*file*) unset -f "$cjs_function" ;;
    esac
  done
  ;;
esac
{ command -v dd && command -v awk; } >/dev/null || export PATH="$PATH:/usr/bin:/bin"
umask 077
# An exported TMOUT would end `read` on an idle link.
unset TMOUT CDPATH TAR_OPTIONS GREP_OPTIONS CJS_LOGIN SSH_ASKPASS SSH_ASKPASS_REQUIRE DISPLAY
export LC_ALL=C CJS_AGENT=1
cd 2>/dev/null || :
# shellcheck disable=SC3045
cjs_core_limit=$(ulimit -S -c)

# cjs_copy N: exactly N bytes. `head -c` will not do, since it may read ahead.
cjs_copy() { dd bs=65536 count="$1" iflag=fullblock,count_bytes status=none; }
cjs_copy_works() { [ "$(printf abcd | { cjs_copy 2 && printf : && cat; } 2>/dev/null)" = ab:cd ]; }
if cjs_copy_works; then cjs_dd_counts_bytes=yes; else cjs_dd_counts_bytes=; fi
[ -n "$cjs_dd_counts_bytes" ] || cjs_copy() {
  perl -e 'binmode STDIN; binmode STDOUT; $| = 1;
    for ($n = shift; $n > 0 && ($got = sysread STDIN, $b, $n < 65536 ? $n : 65536); $n -= $got) {
      print $b or die "write error: $!\n";
    }' "$1"
}
cjs_copy_works || cjs_copy() { dd bs=1 count="$1" 2>/dev/null; }

take() { [ "$1" -eq 0 ] || cjs_copy "$1" <&9; }

with_payload() { "$@" <&9; }

# GNU cat maps a new buffer for each file, which takes longer than reading a small one.
if head -q -c 1 </dev/null >/dev/null 2>&1; then
  gather() { head -q -c 2000000000 "$@"; }
else
  gather() { cat "$@"; }
fi

cjs_choose_facts

# "PID PARENT SESSION GROUP" for every process. POSIX ps knows no sessions, so there the process group stands in.
cjs_processes() {
  if [ -r /proc/self/stat ]; then
    cat /proc/[0-9]*/stat | sed 's/ (.*) . \([0-9]*\) \([0-9]*\) \([0-9]*\) .*/ \1 \3 \2/'
  else
    ps -A -o pid= -o ppid= -o pgid= -o pgid=
  fi 2>/dev/null
}

# The process $1 and its descendants, less those that have left our session.
cjs_family() {
  cjs_processes | awk -v root="$1" -v agent=$$ '{ parent[$1] = $2; session[$1] = $3 }
    END {
      for (pid in parent) {
        for (up = pid; up != root && up in parent && steps[pid]++ < 999;) up = parent[up]
        if (up == root && session[pid] == session[agent]) print pid
      }
    }'
}

# Tasks: what may be slow runs in the background. Its output goes to a file, as a reply marked with cjs_name.

# The directory is looked for each time, because sites clean /tmp while a link stands.
cjs_find_directory() {
  for cjs_directory in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "$HOME"; do
    cjs_directory=$cjs_directory/$cjs_name
    # shellcheck disable=SC3067
    if [ -O "$cjs_directory" ] && [ ! -L "$cjs_directory" ] || mkdir "$cjs_directory" 2>/dev/null; then
      echo 2>/dev/null >"$cjs_directory/$1" && return
    fi
  done
  echo "no room for a temporary file in ${TMPDIR:-/tmp}, /var/tmp, /dev/shm or $HOME"
  return 1
}

# cjs_start NUMBER SCRIPT: prints "PID FILE".
cjs_start() {
  cjs_find_directory "$1" || return
  cjs_file=$cjs_directory/$1 cjs_script=$2
  {
    trap - INT QUIT
    (cjs_evaluate)
    printf '\n%s %d\n' "$cjs_name" $?
    : >"$cjs_file.done"
  } >"$cjs_file" 2>&1 &
  printf '%s %s' $! "$cjs_file"
}

# cjs_poll PID FILE ...: a letter for each, y if it has ended.
cjs_poll() {
  while [ $# -gt 0 ]; do
    if [ -e "$2.done" ] || ! kill -0 "$1" 2>/dev/null; then printf y; else printf n; fi
    shift 2
  done
}

# cjs_output FILE FIRST_BLOCK BLOCKS
cjs_output() { exec dd if="$1" bs=65536 skip="$2" count="$3" 2>/dev/null; }

cjs_forget() { exec rm -f "$1" "$1.done"; }

# They are stopped first, so that none can fork unseen. One that left our session just then is a job, and goes on.
cjs_kill() {
  cjs_stopped=$(cjs_family "$1")
  for cjs_pid in $cjs_stopped; do kill -s STOP "$cjs_pid"; done
  for cjs_pid in $(cjs_family "$1"); do kill -s KILL "$cjs_pid"; done
  for cjs_pid in $cjs_stopped; do kill -s CONT "$cjs_pid"; done
}

# By group, never by pid: a process that was listed a moment ago may since have left our session to become a job.
cjs_end() {
  trap '' HUP INT TERM PIPE
  for cjs_group in $(cjs_processes | awk -v agent=$$ '$3 == agent && $4 != agent { print $4 }'); do
    kill -KILL "-$cjs_group"
  done
  kill -TERM -$$
  rm -rf "${TMPDIR:-/tmp}/$cjs_name" "/var/tmp/$cjs_name" "/dev/shm/$cjs_name" "${HOME:-/tmp}/$cjs_name"
  kill -KILL -$$
}

# Always called in a subshell. ksh only pretends to fork one, until a limit is set.
cjs_evaluate() {
  # shellcheck disable=SC3045
  ulimit -S -c "$cjs_core_limit"
  eval "$cjs_script"
}

# Always called in a subshell.
cjs_answer() {
  eval "cjs_script=$cjs_text"
  unset cjs_word cjs_first cjs_text
  cjs_evaluate
}

# Without a subshell, so that a question that the shell can answer by itself starts no process.
cjs_peek() {
  eval "cjs_script=$cjs_text"
  eval "$cjs_script"
}

# Half a payload must not pass for a whole one: if the stream ends early, the script dies before it sees the end.
cjs_feed() {
  "$@"
  if ! read -r cjs_first || [ "$cjs_first" != "$cjs_word" ]; then kill -TERM -$$; fi
}

# The script gets a pipe of its own, so it can neither read past its payload nor leave any in the stream. A payload
# that dd has read as one block is out of the stream whatever the script does; any other has to be drained. So has any
# under ksh, which waits only for the last command of a pipeline.
cjs_answer_with_payload() {
  if [ -n "$cjs_dd_counts_bytes" ] && [ "$cjs_length" -le 1048576 ] && [ -z "${KSH_VERSION-}" ]; then
    cjs_feed dd bs="$cjs_length" count=1 iflag=fullblock status=none | (cjs_answer) 9<&0 </dev/null 2>&1
  else
    cjs_feed cjs_copy "$cjs_length" | (
      (cjs_answer) 9<&0 </dev/null 2>&1
      cjs_status=$?
      cat >/dev/null
      exit $cjs_status
    )
  fi
}

# cjs_store N BLOCK PATH: from the stream to that place in the file. With no pipe between, it is a third quicker.
cjs_store() {
  cjs_said=$(
    trap '' XFSZ
    exec 2>&1
    if ! true >>"$3"; then
      cjs_copy "$1" >/dev/null
      exit 1
    elif [ -n "$cjs_dd_counts_bytes" ]; then
      exec dd bs=65536 count="$1" seek="$2" iflag=fullblock,count_bytes conv=notrunc status=noxfer of="$3"
    fi
    cjs_copy "$1" | dd bs=65536 seek="$2" conv=notrunc of="$3"
  )
  cjs_status=$?
  [ "$cjs_status" = 0 ] || printf '%s' "${cjs_said%%"$cjs_nl"*}"
  # `read` is slow over what a full disk has left in the stream, so that is dropped first, if dd says how much it is.
  case $cjs_dd_counts_bytes-$cjs_status-$cjs_said in yes-1-*' records out')
    cjs_said=${cjs_said% records in*}
    cjs_left=$(($1 - 65536 * (${cjs_said##*"$cjs_nl"})))
    [ "$cjs_left" -le 0 ] || cjs_copy "$cjs_left" >/dev/null
    ;;
  esac
  while read -r cjs_first && [ "$cjs_first" != "$cjs_word" ]; do :; done
  return "$cjs_status"
}

cjs_serve() {
  exec 2>/dev/null
  trap cjs_end HUP INT TERM PIPE
  printf '\n%s 0\n' "$cjs_word"
  while read -r cjs_first cjs_length cjs_text; do
    [ "$cjs_first" = "$cjs_word" ] || continue
    case $cjs_length in
      keep) eval "$cjs_text"; continue ;;
      0) (cjs_answer) 9</dev/null </dev/null 2>&1 ;;
      peek) cjs_peek </dev/null 2>&1 ;;
      store) eval "cjs_store $cjs_text" ;;
      *) cjs_answer_with_payload ;;
    esac
    printf '\n%s %d\n' "$cjs_word" $?
  done
  cjs_end
}

cjs_serve
