# shellcheck shell=sh disable=SC2154,SC2034,SC2016,SC2119,SC2120
# Runs tasks in a number of slots. It needs limits.sh, and is part of a program that ends with `slots_main "$@"`.
#
# That program is the KEEPER, and is started again for each SLOT. A slot takes task after task. It has a process group of
# its own, so that `kill 0` in a job reaches no other. The keeper wakes idle slots, enforces limits, and replaces a slot
# that was killed. They talk through files in $scratch, a directory on the node itself.
#
# The program sets slot_count, slot_cpus and slot_kilobytes (0: memory is not enforced), and defines
#   count_tasks       keeper: sets `waiting`, which need not count beyond $idle
#   keep_tasks        keeper, each turn: may call close_slots. $idle_for has the hundredths of a second without work
#   watch_task        keeper, each turn for each busy slot, with $task, $part and $mark: may call end_part or signal_part
#   note_memory KB    keeper: the same part has reached a new peak
#   take_task         slot: sets `task` to a word that no other slot gets, or fails
#   run_task          slot, in a subshell: see cjs_run_part
#   end_task STATUS   slot, once all the task's processes have gone. If it fails, the slot takes no more
# A line on descriptor 8 of the keeper, the FIFO $scratch/bell, makes an idle slot try take_task.

# Sets `mark` (or starting, idle or done), `deadline`, `part` and `task`. It is read until it is not being written.
read_slot() {
  line=
  while read -r again <"$cjs_slot" || again='done'; [ "$again" != "$line" ]; do line=$again; done
  # shellcheck disable=SC2086  # words
  set -- $line
  mark=$1 deadline=${2-} part=${3-} task=${4-}
}

# finish_task STATUS. A task that has succeeded has ended what its parts left running.
finish_task() {
  [ "$1" = 0 ] || cjs_end_leftovers 0 "${cjs_task}[0-9][0-9][0-9]"
  end_task "$1" || { echo 'done' 1<>"$cjs_slot" && exit; }
  echo "idle $cjs_task" 1<>"$cjs_slot"
}

# serve_slot FILE MARKS PREFIX
serve_slot() {
  cjs_slot=$1 cjs_marks=$2 scratch=${1%/*} prefix=$3 tasks=0 tasks_told=0 cjs_group=$$
  trap 'signalled=yes' TERM
  trap : HUP INT QUIT USR1 USR2 ALRM XCPU
  [ ! -r /proc/self/stat ] || read -r _ _ _ _ cjs_group _ </proc/self/stat
  read_slot
  case $mark in [0-9]*)
    cjs_task=${mark%???} cjs_task_name=$task tasks=$((${mark#"$prefix"} / 1000 - 999))
    finish_task 137
    ;;
  esac
  echo idle 1<>"$cjs_slot"
  until cjs_is_closed; do
    if [ -n "$signalled" ]; then
      # The keeper may be about to close.
      signalled= && sleep 1
    elif take_task; then
      cjs_task=$prefix$((1000 + tasks % 9000)) cjs_task_name=$task tasks=$((tasks + 1))
      cjs_announce "${cjs_task}100" 0 -
      (cjs_mark "${cjs_task}100"; run_task) 7<&-
      set -- $?
      signalled=
      finish_task "$1"
    else
      [ "$tasks" = "$tasks_told" ] || { tasks_told=$tasks && kill -s URG "${prefix%???}"; }
      read -r _ <&7 || [ -n "$signalled" ] || break
    fi
  done
  echo 'done' 1<>"$cjs_slot"
}

# Runs its arguments as a new process group. sh has them ignore SIGINT and SIGQUIT, and only some programs can undo that.
exec_in_own_group() {
  case $grouper in
    perl) exec perl -e 'setpgrp; $SIG{INT} = $SIG{QUIT} = "DEFAULT"; exec @ARGV' "$@" ;;
    bash)
      ! env --default-signal true || set -- env --default-signal=INT,QUIT "$@"
      exec bash -p -c 'set -m; "$@" & set +m; trap "" HUP TERM USR1 USR2 ALRM XCPU; wait' bash "$@"
      ;;
    setsid) exec setsid "$@" ;;
    *) exec "$@" ;;
  esac
}

# Sets cpus_N for each slot N: an even share of all that we may use, if that is enough. A core's threads stay together.
share_cpus() {
  [ "$slot_count" -gt 1 ] && command -v taskset || return 0
  eval "$(awk -v slots="$slot_count" -v each="$slot_cpus" '$1 == "Cpus_allowed_list:" {
      for (i = split($2, ranges, ","); i > 0; i--) {
        last = split(ranges[i], ends, "-")
        for (cpu = ends[1] + 0; cpu <= ends[last] + 0; cpu++) {
          core = cpu
          file = "/sys/devices/system/cpu/cpu" cpu "/topology/thread_siblings_list"
          if ((getline siblings <file) > 0) core = siblings + 0
          close(file)
          threads[core] = threads[core] " " cpu
          if (core > top) top = core
        }
      }
      for (core = 0; core <= top; core++) all = all threads[core]
      count = split(all, cpus, " ")
      if (count < slots * each) exit
      for (i = 0; i < count; i++) share[int(i * slots / count)] = share[int(i * slots / count)] "," cpus[i + 1]
      for (slot in share) print "cpus_" slot "=" substr(share[slot], 2)
    }' /proc/self/status)"
}

start_slot() {
  set -- /bin/sh "$0" --slot "$cjs_slot" "$cjs_marks" "$$$((100 + slot))"
  eval "cpus=\${cpus_$slot-}"
  [ -z "$cpus" ] || set -- taskset -c "$cpus" "$@"
  exec_in_own_group "$@" 8>&- &
  eval "pid_$slot=$!"
}

# close_slots CAUSE: no more tasks start. Unless the cause is `idle` or `terminated`, those that run are ended for it.
close_slots() {
  case $closed in '' | idle) closed=$1 ;; *) return ;; esac
  echo "$closed" 1<>"$scratch/closed"
  closed_at=$cjs_now
  exec 8>&-
}

signal_part() { [ "$part" = - ] || cjs_signal_marked "$1" "$mark"; }

# end_part CAUSE [SECONDS]: SIGTERM, and after those seconds SIGKILL.
end_part() {
  [ -z "$kill_at" ] && [ "$part" != - ] || return 0
  echo "$mark $1" 1<>"$cjs_slot.why"
  # It may be about to start its first process.
  signal_part TERM || return 0
  signal_part CONT
  kill_at=$((cjs_now + ${2-10} * 100))
}

# Sets `memory` to " MARK:NOW:PEAK" for each mark, in kilobytes, and `all_memory`.
measure_memory() {
  measured_at=$cjs_now
  memory=$(cjs_list_marked "$$$any_mark" | awk '{
      file = "/proc/" $1 "/status"
      mark = $2 ""
      while ((getline <file) > 0) {
        if ($1 == "VmRSS:") { now[mark] += $2; all += $2 }
        if ($1 == "VmHWM:" && $2 > peak[mark]) peak[mark] = $2
      }
      close(file)
    }
    END {
      printf "%d", all
      for (mark in now) printf " %s:%d:%d", mark, now[mark], (now[mark] > peak[mark] ? now[mark] : peak[mark])
    }')
  all_memory=${memory%% *}
}

# Shared pages count several times, so a part may exceed its share until the whole allocation is in danger.
watch_memory() {
  [ "$age" -ge 100 ] || [ "$slot_kilobytes" != 0 ] || return 0
  # That reads a file of every process on the node, so without a limit to enforce it is done seldom.
  [ $((cjs_now - measured_at)) -lt $((slot_kilobytes != 0 || measured_at < since + 100 ? 100 : 500)) ] || measure_memory
  case $memory in *" $mark:"*) ;; *) return ;; esac
  used=${memory#*" $mark:"}
  used=${used%% *}
  [ "${used#*:}" -le "$peak" ] || { peak=${used#*:} && note_memory "$peak"; }
  [ "$slot_kilobytes" = 0 ] || [ "${used%:*}" -le "$slot_kilobytes" ] ||
    [ "$all_memory" -le $((slot_kilobytes * slot_count * 9 / 10)) ] || end_part memory 0
}

# For watch_task, `age` has the hundredths of a second for which this mark has been seen.
watch_slot() {
  eval "set -- \$watched_$slot"
  if [ "${1-}" = "$mark" ]; then since=$2 peak=$3 kill_at=${4-}; else since=$cjs_now peak=0 kill_at=''; fi
  age=$((cjs_now - since))
  watch_task
  case $closed in
    '' | idle) ;;
    # Some schedulers signal only one process group, and then our guard is still there.
    terminated) [ $((cjs_now - closed_at)) -lt 100 ] || ! kill -0 "$guard" || end_part terminated ;;
    *) end_part "$closed" ;;
  esac
  [ "$deadline" = 0 ] || [ "$cjs_now" -lt "$deadline" ] || end_part walltime
  [ "$part" = - ] || watch_memory
  [ -z "$kill_at" ] || [ "$cjs_now" -lt "$kill_at" ] || signal_part KILL
  eval "watched_$slot='$mark $since $peak $kill_at'"
}

# Sets `idle` and `busy`, and `states` to a text that changes with each task.
watch_slots() {
  idle=0 busy=0 states='' slot=0
  while [ "$slot" -lt "$slot_count" ]; do
    cjs_slot=$scratch/$slot
    eval "kill -0 \$pid_$slot" && is_alive=yes || is_alive=
    read_slot
    states="$states $line"
    case $is_alive:$mark in
      *:done) ;;
      yes:idle) idle=$((idle + 1)) ;;
      yes:starting) busy=$((busy + 1)) ;;
      yes:*) busy=$((busy + 1)) && watch_slot ;;
      :[0-9]*) busy=$((busy + 1)) && start_slot ;;
      *) [ -n "$closed" ] || [ $((restarts += 1)) -gt $((3 * slot_count)) ] || { busy=$((busy + 1)) && start_slot; } ;;
    esac
    slot=$((slot + 1))
  done
}

make_scratch() {
  for scratch in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm "${0%/*}"; do
    scratch=$scratch/cjs.$$.$((cjs_now % 1000))
    mkdir "$scratch" || continue
    mkfifo "$scratch/bell" && echo no >"$scratch/closed" && make_slot_files && return
    rm -rf "$scratch"
  done
  return 1
}

make_slot_files() {
  slot=0
  while [ "$slot" -lt "$slot_count" ]; do
    for file in '' .why .last .before .after; do echo starting >"$scratch/$slot$file" || return; done
    slot=$((slot + 1))
  done
}

# guard_slots KEEPER MARKS SCRATCH: tasks do not outlive a keeper that was killed.
guard_slots() {
  cjs_marks=$2
  trap '' HUP USR1 USR2 ALRM XCPU
  while kill -0 "$1"; do sleep 2; done
  cjs_kill_marked "$1$any_mark"
  rm -rf "$3"
}

keep_slots() {
  closed='' restarts=0 measured_at=0 memory='' former_states='' worked_at=$cjs_now
  trap 'close_slots terminated' TERM
  trap : HUP INT QUIT USR1 USR2 ALRM XCPU URG
  cjs_choose_marks
  for grouper in perl bash setsid ''; do ! command -v "$grouper" || break; done
  sleep 0.001 && short=0.05 long=0.5 || short=1 long=1
  share_cpus
  make_scratch || return
  exec_in_own_group /bin/sh "$0" --guard $$ "$cjs_marks" "$scratch" &
  guard=$!
  # shellcheck disable=SC2094  # idle slots read the end of the file once the keeper has closed, or gone
  exec 8<>"$scratch/bell" 7<"$scratch/bell"
  [ -z "$closed" ] || { closed='' && close_slots terminated; }
  slot=0
  while [ "$slot" -lt "$slot_count" ]; do cjs_slot=$scratch/$slot && start_slot && slot=$((slot + 1)); done
  while cjs_read_clock && watch_slots && [ $((idle + busy)) != 0 ]; do
    [ "$states" = "$former_states" ] || former_states=$states changed_at=$cjs_now worked_at=$cjs_now
    [ "$busy" = 0 ] || worked_at=$cjs_now
    idle_for=$((cjs_now - worked_at)) waiting=0
    [ -n "$closed" ] || [ "$idle" = 0 ] || count_tasks
    rung=0
    while [ $((rung += 1)) -le $((waiting < idle ? waiting : idle)) ]; do echo >&8; done
    keep_tasks
    if [ -n "$closed" ] || [ $((idle != 0 && cjs_now - changed_at < 300)) = 1 ]; then
      sleep "$short"
    else
      # A slot that runs out of tasks ends the wait with SIGURG.
      sleep "$long" 7<&- 8>&- &
      wait $!
    fi
  done
  kill -s KILL -- "-$guard" || kill -s KILL "$guard"
  cjs_kill_marked "$$$any_mark"
  rm -rf "$scratch" || { chmod -R u+rwx "$scratch"; rm -rf "$scratch"; }
}

# A mark is the keeper's pid, then three digits for the slot, four for the task and three for the part.
slots_main() {
  set +efuC
  exec </dev/null >/dev/null 2>&1
  any_mark='[0-9]\{10\}' signalled=''
  cjs_read_clock
  case ${1-} in
    --slot) shift && serve_slot "$@" ;;
    --guard) shift && guard_slots "$@" ;;
    *) keep_slots ;;
  esac
}
