# shellcheck shell=sh disable=SC2154,SC2034
# A PC's use of slots.sh, the runner of packed jobs: its tasks are the steps in queue/. It follows pipeline_pc.sh and
# pipeline_item.sh, and needs the core for nothing, not even to stop in time.

# Sets `free`, the slots that no step has. They need counting only once a step has asked for several.
count_free() {
  free=$slots
  [ -e has_wide_steps ] || return 0
  for taken in step.*/taken; do
    [ -e "${taken%/*}/ended" ] || ! read -r held _ <"$taken" || free=$((free - held))
  done
}

count_tasks() {
  count_free
  for entry in queue/*; do
    read -r wanted _ <"$entry" && [ $((free -= wanted)) -ge 0 ] && [ $((waiting += 1)) -lt "$idle" ] || return 0
  done
}

# In order, so that a step which needs several slots is not passed over for ever.
take_task() {
  for entry in queue/*; do
    task=${entry#*.}
    read -r wanted timeout <"$entry" || continue
    count_free
    [ "$wanted" -le "$free" ] || return
    mv "$entry" "$task/taken" || continue
    count_free
    [ "$free" -ge 0 ] && return
    mv "$task/taken" "$entry"
    return 1
  done
  return 1
}

# run_marked COMMAND...
run_marked() (cjs_mark "$cjs_part_mark" && "$@")

# run_phase NUMBER SECONDS FAILURE COMMAND...: ends the task unless the command succeeds.
run_phase() {
  number=$1 seconds=$2 failure=$3
  shift 3
  cjs_run_part "$number" all "$seconds" run_marked "$@"
  case $cjs_cause-$cjs_part_status in
    finished-0) return ;;
    finished-*) end_step . "${failure:-exit.$cjs_part_status}" ;;
    walltime-*) end_step . timeout ;;
    *) end_step . closed ;;
  esac
  exit
}

# What the commands leave running is ended before their results are packed.
run_task() {
  cd "$task" || exit
  cjs_read_clock
  echo "$cjs_now" >begun
  read_job
  run_phase 1 0 unprepared unpack_item
  read_name <name
  note_side_files
  run_phase 2 "$timeout" '' run_commands
  choose_name || { end_step . nothing && exit; }
  run_phase 3 0 unreadable pack_item
  return_code
  end_step . ok
}

end_task() {
  if [ -e "$task/job" ]; then end_step "$task" gone; else remove "$task"; fi
  return 0
}

watch_task() {
  case $closed in '' | idle) [ -e "$task/job" ] && return ;; esac
  end_part closed 1
}

note_memory() { :; }

keep_tasks() {
  # shellcheck source=/dev/null
  . programs/settings
  read -r closes_at <closes && [ "$closes_at" != 0 ] && [ "$cjs_now" -ge "$closes_at" ] && close_slots closed
  if [ $((idle_seconds != 0 && cjs_now - sensed_at >= 200)) = 1 ]; then
    sensed_at=$cjs_now
    ! (sense_person) || close_slots closed
  fi
  set -- code.*
  [ -d "$1" ] && [ "$slots" = "$slot_count" ] && [ "$idle_for" -lt 1000 ] || [ -n "$closed" ] || close_slots idle
  [ -z "$closed" ] || echo "$closed" >left
}

# Where Linux shares the CPUs by session, `nice` counts only within one. This may be refused for a moment.
lower_session() {
  for _ in 1 2 3 4 5; do
    [ -w /proc/$$/autogroup ] && ! echo 19 >/proc/$$/autogroup || return 0
    sleep 0.1
  done 2>/dev/null
}

# No slot is tied to CPUs: a step may have several, and goes wherever a person leaves room.
slot_count=$slots slot_cpus=1000000 slot_kilobytes=0 sensed_at=0
[ $# != 0 ] || lower_session
slots_main "$@"
