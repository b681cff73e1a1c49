# shellcheck shell=sh
# A PC's side of pipelines. Everything runs in its directory in the spool, which holds:
#   code.RUN/                     tree/ (the user's code), step.sh, and `ready` (see mark_ready)
#   step.RUN.ITEM.SEGMENT.SERIAL/ job, in/NAME, out/NAME, their checksums, log, pid, begun, ended
#   owner                         a link that names the store whose directory this is
#   lock                          held by the step that computes; the others sleep on it
# Times are hundredths of a second since boot: that clock counts a suspend, and need not agree with the core's.

read_clock() {
  read -r clock _ </proc/uptime
  clock=${clock%.*}${clock#*.}
}

# The leader's own group goes last, because the caller may be in it.
end_session() {
  # shellcheck disable=SC2046  # one word each
  kill -s KILL -- $(ps -A -o pid= -o pgid= -o sid= | awk -v s="$1" '$3 == s && $2 != s { print $1 }') "-$1"
}

# Sets `pid`. Pids are used again, above all after a reboot.
is_running() { read -r pid <"$1/pid" && grep -qF "$1" "/proc/$pid/cmdline"; }

stop_steps() {
  for step; do
    if [ ! -s "$step/ended" ] && is_running "$step"; then
      echo closed 0 0 >"$step/ended"
      end_session "$pid"
      kill -s KILL "$pid"
    fi
  done 2>/dev/null
}

remove() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }; }

# own_directory OWNER: prints the directory's owner, who is the first to ask.
own_directory() {
  [ -L owner ] || ln -s "$1" owner || [ -L owner ] || return
  readlink owner
}

# mark_ready NAME, in a code's directory: records the boot that made it, and which code it is.
mark_ready() { read -r boot </proc/sys/kernel/random/boot_id && echo "$boot $1" >ready; }

# has_code CODE NAME. An earlier release recorded no name, and its steps may still be using the code.
has_code() {
  read -r made name <"$1/ready" && read -r boot </proc/sys/kernel/random/boot_id || return
  [ "$made" = "$boot" ] && [ "${name:-$2}" = "$2" ]
}

# start_step STEP CODE
start_step() {
  [ -s "$2/ready" ] || { echo "the code has gone from $PWD/$2" && return 1; }
  setsid sh "$2/step.sh" "$1" </dev/null >"$1/log" 2>&1 9<&- &
  echo $! >"$1/pid"
}

# Prints the clock, then for each step: "queued", "begun 0 CLOCK", "gone" or "OUTCOME DURATION CLOCK".
look_at_steps() {
  read_clock
  echo "$clock"
  for step; do
    state=gone
    if read -r pid <"$step/pid" && kill -0 "$pid"; then
      state=queued
      read -r line <"$step/begun" && state="begun 0 $line"
    fi
    read -r line <"$step/ended" && state=$line
    echo "$state"
  done 2>/dev/null
}

# is_intact STEP in|out. A power cut may have kept the record of a file and lost its content.
is_intact() (
  # shellcheck source=/dev/null disable=SC2154
  cd "$1" && . ./job && read -r sum <"$2.sum" && [ "$(cksum <"$2/$name")" = "$sum" ]
)

# Prints "NAME STATE ORIGIN" for all that is here.
list_contents() {
  for entry in code.* step.*; do
    read -r origin _ <"$entry/job" || origin=
    case $origin in origin=*) origin=${origin#*=} ;; *) origin= ;; esac
    if [ ! -d "$entry" ]; then
      continue
    elif is_running "$entry"; then
      echo "$entry running $origin"
    elif grep -q "^ok " "$entry/ended" && is_intact "$entry" out; then
      echo "$entry computed $origin"
    elif is_intact "$entry" in; then
      echo "$entry stopped $origin"
    else
      echo "$entry other"
    fi
  done 2>/dev/null
}

enter() { cd "$1" 2>/dev/null || { mkdir -p "$1" && cd "$1"; } || exit; }

# receive_code CODE: the payload is a tar archive of inputs.sh and step.sh.
receive_code() { remove "$1" && mkdir "$1" && cd "$1" && with_payload tar xmf -; }

# build_code CODE NAME COMMAND...: the command copies or moves the user's files to the path that is appended to it.
build_code() {
  code_name=$2
  # shellcheck source=/dev/null
  cd "$1" && shift 2 && . ./inputs.sh && build_files && "$@" tree && mark_ready "$code_name"
}

# queue_step STEP CODE JOB: JOB is the line of variables that pipeline_step.sh reads.
queue_step() { mkdir "$1/out" "$1/tmp" && printf '%s\n' "$3" >"$1/job" && start_step "$1" "$2"; }

end_of_log() { tail -c 1000 "$1/log" 2>/dev/null || :; }

discard_steps() {
  stop_steps "$@"
  remove "$@" || :
}

stop_all_steps() { stop_steps step.* || :; }
