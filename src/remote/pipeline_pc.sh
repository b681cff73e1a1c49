# shellcheck shell=sh disable=SC2154  # programs/settings sets slots and idle_seconds
# A PC's side of pipelines. Everything runs in its directory in the spool, which holds:
#   programs/                     `pc` (limits.sh, pipeline_person.sh and this), `runner`, `strict` and `settings`
#   code.RUN/                     tree/ and large/ (the user's code), spare copies of it, each segment's commands, and
#                                 `ready` (see mark_ready)
#   step.RUN.ITEM.SEGMENT.SERIAL/ job, the bundles in.tar and out.tar with their checksums, and what the try makes
#   queue/SERIAL.STEP             "CPUS TIMEOUT" of a step that waits. A slot moves it to the step, as `taken`
#   runner, left, closes          the runner's pid; why it takes no more; when the window closes
#   owner                         a link that names the store whose directory this is
# Times are hundredths of a second since boot: that clock counts a suspend, and need not agree with the core's.

remove() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }; }

enter() { cd "$1" 2>/dev/null || { mkdir -p "$1" && cd "$1"; } || exit; }

# own_directory OWNER: prints the directory's owner, who is the first to ask.
own_directory() {
  [ -L owner ] || ln -s "$1" owner || [ -L owner ] || return
  readlink owner
}

count_cpus() { OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc; }

# The payload is a tar archive. Each is replaced at one stroke, since steps of an earlier login may be using them.
install_programs() {
  command -v bash >/dev/null || { echo it has no bash && return 1; }
  mkdir -p programs/new queue && with_payload tar xmf - -C programs/new && mv -f programs/new/* programs && echo $$ >agent
}

# mark_ready NAME, in a code's directory: records the boot that made it, and which code it is.
mark_ready() { read -r boot </proc/sys/kernel/random/boot_id && echo "$boot $1" >ready; }

# has_code CODE NAME
has_code() {
  read -r made name <"$1/ready" && read -r boot </proc/sys/kernel/random/boot_id || return
  [ "$made" = "$boot" ] && [ "$name" = "$2" ] && [ -f "$1/segment0" ]
}

# receive_code CODE: the payload is a tar archive of inputs.sh and the segments' commands.
receive_code() { remove "$1" && mkdir "$1" && cd "$1" && with_payload tar xmf -; }

# Files of over 8 MB are not copied for each slot, but linked, and so may not be written to.
set_large_files_apart() (
  # shellcheck disable=SC2016  # the inner shell expands them
  cd tree && find . -type f -size +16384 -exec sh -ec '
    for path; do mkdir -p "../large/${path%/*}"; chmod a-w "$path"; mv "$path" "../large/$path"; done' sh {} +
)

# build_code CODE NAME COMMAND...: the command copies or moves the user's files to the path that is appended to it.
build_code() {
  code_name=$2
  # shellcheck source=/dev/null
  cd "$1" && shift 2 && . ./inputs.sh && build_files && "$@" tree && set_large_files_apart && mark_ready "$code_name"
}

# is_intact STEP/in|STEP/out. A power cut may have kept the record of a file and lost its content.
is_intact() { read -r sum <"$1.sum" && [ "$(cksum <"$1.tar")" = "$sum" ]; }

# Prints "NAME STATE ORIGIN" for all that is here.
list_contents() {
  # Pids are used again, above all after a reboot.
  { has_runner && grep -qF "$PWD/programs/runner" "/proc/$pid/cmdline"; } || rm -f runner queue/*
  for held in code.* step.*; do
    read -r origin _ <"$held/job" || origin=
    case $origin in made_of=*) origin=${origin#*=} ;; *) origin= ;; esac
    if [ ! -d "$held" ]; then
      continue
    elif has_runner && [ ! -e "$held/ended" ] && { is_waiting "$held" || [ -e "$held/taken" ]; }; then
      echo "$held running $origin"
    elif is_intact "$held/out"; then
      echo "$held computed $origin"
    elif is_intact "$held/in"; then
      echo "$held stopped $origin"
    else
      echo "$held other"
    fi
  done 2>/dev/null
}

# show_bundle STEP/in|STEP/out BYTES: prints its checksum, and then itself if it is no larger.
show_bundle() {
  read -r sum size <"$1.sum" && [ -f "$1.tar" ] && echo "$sum $size" || return
  [ "$size" -gt "$2" ] || exec cat "$1.tar"
}

end_of_said() { tail -c 65536 "$1/said" 2>/dev/null || :; }

# show_said STEP: what its commands have printed, as a part of the item's log.
# shellcheck source=/dev/null
show_said() (. "./$1/job" && printf '== %s on %s\n' "$title" "$pc" && end_of_said "$1" | awk 1)

# show_log STEP, of one that has failed.
show_log() {
  cat "$1/log" 2>/dev/null
  [ ! -s "$1/said" ] || show_said "$1"
}

# end_step STEP OUTCOME. The first one recorded stands.
end_step() {
  cjs_read_clock
  read -r since <"$1/begun" || since=$cjs_now
  [ -s "$1/ended" ] || echo "$2 $((cjs_now - since)) $cjs_now" >"$1/ended"
} 2>/dev/null

# Sets `entry`. Serial numbers are of one length, so the entries of the queue are in order.
is_waiting() { entry=queue/${1##*.}.$1 && [ -e "$entry" ]; }

has_runner() { read -r pid <runner && kill -0 "$pid"; } 2>/dev/null

start_runner() {
  true >left
  setsid /bin/sh "$PWD/programs/runner" </dev/null >/dev/null 2>&1 9<&- &
  echo $! >runner
}

# Ends the steps that a runner has left behind, except that those which wait may stay if it had only run out of work.
settle_steps() {
  read -r cause <left || cause=gone
  for step in step.*; do
    [ ! -e "$step/taken" ] || end_step "$step" gone
    if [ "$cause" = idle ] || ! is_waiting "$step"; then continue; fi
    rm -f "$entry"
    if [ "$cause" = gone ]; then end_step "$step" gone; else end_step "$step" closed; fi
  done
} 2>/dev/null

# A runner looks for a person itself.
find_person() { if has_runner; then recall_person; else sense_person; fi; }

# queue_step STEP JOB SUM PATH TIMEOUT OPEN_SECONDS: JOB is the line of variables that pipeline_item.sh reads. The
# bundle is at PATH, or else is the payload. Status 75 means that a person has the PC.
queue_step() {
  ! find_person || return 75
  eval "$2"
  [ -s "$code/ready" ] || { echo "the code has gone from $PWD/$code" && return 1; }
  [ -d "$1" ] || mkdir "$1" || return
  if [ -z "$4" ]; then
    with_payload cat >"$1/in.tar" || return
  elif [ ! -f "$1/in.tar" ]; then
    ln "$4" "$1/in.tar" 2>/dev/null || cp "$4" "$1/in.tar" || return
  fi
  echo "$3" >"$1/in.sum" && printf '%s\n' "$2" >"$1/job" || return
  if [ -n "$6" ]; then echo $((cjs_now + $6 * 100)); else echo 0; fi >closes
  [ "$cpus" = 1 ] || true >has_wide_steps
  has_runner || { settle_steps && start_runner; }
  is_waiting "$1"
  echo "$cpus $5" >"$entry"
}

# Prints the clock, the seconds until the PC counts as idle, how a person was noticed, and then for each step:
# "queued", "begun 0 CLOCK", "gone" or "OUTCOME DURATION CLOCK".
look_at_steps() {
  find_person
  printf '%s\n' "$cjs_now" "$idle_in" "$person"
  if [ $# != 0 ] && ! has_runner; then
    settle_steps
    for entry in queue/*; do [ ! -e "$entry" ] || { start_runner && break; }; done
  fi
  for step; do
    state=gone
    # A step that does not fit after all goes from `taken` back to the queue.
    if is_waiting "$step" || [ -e "$step/taken" ] || is_waiting "$step"; then state=queued; fi
    read -r line <"$step/begun" && state="begun 0 $line"
    read -r line <"$step/ended" && state=$line
    echo "$state"
  done 2>/dev/null
}

# The runner ends a step that has lost its directory.
discard_steps() {
  for step; do
    ! is_waiting "$step" || set -- "$entry" "$@"
  done
  remove "$@" || :
}

stop_all_steps() { echo 1 >closes; }
