# shellcheck shell=sh disable=SC2154,SC2034
# A runner's use of slots.sh: its tasks are the copies that are offered to its pack, and it runs their own wrappers.
# cluster/packed_files.cpp sets the cjs_* variables. An offer is a file COPIES/.offers/PACK.RANK.SECONDS.NAME.

# Sets `limit` to the seconds that the scheduler has given this job: 0 for no limit, -1 if it does not tell.
ask_time_limit() {
  limit=0
  [ -n "$cjs_is_host" ] || limit=$(cjs_site_jobid=$cjs_runner_id && cjs_time_limit | awk -F '[-:]' '
    /^UNLIMITED$/ { limit = 0 }
    /^[0-9][-0-9:]*:[0-9]*$/ { limit = $NF + 60 * $(NF - 1) + (NF > 2 ? 3600 * $(NF - 2) : 0) + (NF > 3 ? 86400 * $1 : 0) }
    END { printf "%d", limit == "" ? -1 : limit }')
}

# The keeper works out what the slots are to know. Times are cjs_read_clock's, and 0 is never.
plan_allocation() {
  cjs_read_clock
  cjs_runner_began=$cjs_now cjs_runner_epoch=$(($(date +%s) - cjs_now / 100)) cjs_runner_once=''
  cjs_runner_ends=$((cjs_walltime == 0 ? 0 : cjs_now + cjs_walltime * 100)) cjs_runner_takes_until=0
  if [ "$cjs_job_walltime" = 0 ]; then
    ask_time_limit
    if [ "$limit" = 0 ]; then
      cjs_runner_takes_until=$((cjs_now + 360000))
    else
      cjs_runner_once=yes cjs_runner_takes_until=$((cjs_now + 1000))
      true >"$cjs_directory/gate/limit=$limit"
      true >"$cjs_news"
    fi
  fi
  closes=$((cjs_closes == 0 ? 0 : (cjs_closes - cjs_runner_epoch) * 100))
  [ "$closes" = 0 ] || [ $((cjs_runner_ends != 0 && cjs_runner_ends < closes)) = 1 ] || cjs_runner_ends=$closes
  cjs_choose_facts
  cjs_runner_was_requeued=${cjs_runner_run#1} cjs_runner_facts=$cjs_facts
  export cjs_runner_facts cjs_runner_was_requeued cjs_runner_began cjs_runner_epoch cjs_runner_once cjs_runner_ends \
    cjs_runner_takes_until
}

# is_open OFFER: whether it fits, and still has its ticket. Sets `task` and `gate`.
# An allocation that has only just begun has all the time that it asked for.
is_open() {
  task=${1##*/}
  task=${task#*.*.}
  seconds=${task%%.*} task=${task#*.}
  gate=$copies/$task/gate
  [ -h "$gate/holder.0" ] && [ ! -e "$scratch/${task#cjs-*-}" ] || return
  [ $((cjs_runner_takes_until == 0 || cjs_now < cjs_runner_takes_until)) = 1 ] &&
    [ $((cjs_runner_ends == 0 || seconds * 100 <= cjs_runner_ends - cjs_now ||
      (cjs_now - cjs_runner_began < 500 && seconds * 100 <= cjs_runner_ends - cjs_runner_began))) = 1 ]
}

count_tasks() {
  for offer in "$copies/.offers/$cjs_pack".*; do
    ! is_open "$offer" || [ $((waiting += 1)) -lt "$idle" ] || return 0
  done
}

# Sets `linger`. The core needs a moment to offer more, but a node must not idle for long. The core's outlook is `more`
# if it has more for us, `none` if no more will come, and otherwise `open`. Offers that stay cannot be taken.
choose_linger() {
  read -r outlook <"$cjs_directory/outlook"
  age=$((cjs_now - cjs_runner_began))
  case $waiting:$outlook in
    0:none) linger=1 ;;
    0:more | [1-9]*) linger=1000 ;;
    *) linger=$((age < 1000 || age > 10000 ? 200 : age < 2500 ? 50 : age / 50)) ;;
  esac
}

keep_tasks() {
  # It is odd for one turn in every four seconds: see race::kSilentSeconds.
  beats=$((beats + (beats % 2 == 1 || cjs_now - cjs_runner_began > (beats + 2) * 200)))
  [ "$closes" = 0 ] || [ "$cjs_now" -lt "$closes" ] || close_slots evicted
  [ "$idle_for" != 0 ] && [ -z "$closed" ] || return 0
  choose_linger
  [ "$idle_for" -lt "$linger" ] || close_slots idle
}

set_size() { dd if=/dev/null of="$copies/$task/gate/$1" bs=1 seek="$2"; }

note_memory() { set_size "memory.$part" $((($1 + 1023) / 1024)); }

# The gate is listed, because NFS remembers that a name was missing.
watch_task() {
  [ "$age" != 0 ] || case $part in [0-9]*) true >"$copies/.news/$task" ;; esac
  [ $((beats % 2)) = 0 ] || set_size pulse "$beats"
  for order in "$copies/$task/gate"/*; do
    case ${order##*/} in
      cancel.all | "cancel.$part") end_part cancelled ;;
      "signal.$part."*) rm "$order" && signal_part "${order##*=}" ;;
    esac
  done
}

# The task's TMPDIR keeps the other slots away. The ticket cannot, since they would all give it the same name.
reserve() { [ ! -e "$scratch/${task#cjs-*-}" ] && mkdir "$scratch/${task#cjs-*-}"; }

release() {
  set -- "$scratch/${task#cjs-*-}" "$@"
  rm -rf "$@" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
}

has_ended() {
  for ticket in "$copies/$task/gate"/*; do
    case ${ticket##*/} in
      taken=*) return 1 ;;
      run.*) ticket=${ticket##*/run.} && set -- "$copies/$task/gate/exit.${ticket%%=*}" ;;
    esac
  done
  [ $# = 0 ] || [ -h "$1" ] || { set -- "$1"=* && [ -e "$1" ]; }
}

# What this job of the scheduler had taken before it was requeued. Each is tried once.
take_former_task() {
  for ticket in "$copies"/cjs-*/gate/"taken=$cjs_runner_id" "$copies"/cjs-*/gate/run.*"=$cjs_runner_id,"*; do
    task=${ticket%/gate/*}
    task=${task##*/}
    [ -h "$ticket" ] && [ "$copies/$task" != "$cjs_directory" ] && mkdir "$scratch/former.$task" && reserve && return
  done
  cjs_runner_run=1
  return 1
}

take_task() {
  offer=
  [ "$cjs_runner_run" = 1 ] || ! take_former_task || return 0
  cjs_read_clock
  for offer in "$copies/.offers/$cjs_pack".*; do
    { is_open "$offer" && reserve; } || continue
    # Or another slot would mistake it for a task of the former run.
    [ -z "$cjs_runner_was_requeued" ] || mkdir -p "$scratch/former.$task"
    # NFS can report a failure for a rename that it has made.
    [ -h "$gate/holder.0" ] && { mv -f "$gate/holder.0" "$gate/taken=$cjs_runner_id" || [ -h "$gate/taken=$cjs_runner_id" ]; } &&
      return
    release
  done
  return 1
}

# exec_wrapper MODE: see packed.sh.
exec_wrapper() {
  export TMPDIR="$scratch/${task#cjs-*-}"
  exec /bin/sh "$copies/$task/wrapper" "$1" "$cjs_slot" "$cjs_task" "$cjs_marks" "$cjs_group"
}

run_task() { exec_wrapper --packed; }

# A broken cluster would start job after job faster than the core can withdraw them. So after failures in a row, the
# slot waits until the core has seen to the last, or for five seconds.
pause_after_failures() {
  failures=$(($1 == 0 ? 0 : ${failures:-0} + 1)) paused=0
  while [ "$failures" -gt 1 ] && [ -d "$copies/$task" ] && [ $((paused += 1)) -le 25 ] && ! cjs_is_closed; do sleep 0.2; done
}

end_task() {
  has_ended || (exec_wrapper --lost) 7<&-
  # See cjs_own_tmpdir in launch.sh.
  [ ! -h "$scratch/${task#cjs-*-}/.cjs-moved" ] || (cd -P "$scratch/${task#cjs-*-}/.cjs-moved" && rm -rf "$PWD")
  release ${offer:+"$offer"}
  [ -z "$cjs_runner_once" ] && pause_after_failures "$1"
}

copies=${cjs_directory%/*} beats=0
[ $# != 0 ] || plan_allocation
slots_main "$@"
