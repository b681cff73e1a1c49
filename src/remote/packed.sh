# shellcheck shell=sh disable=SC2154,SC2034
# The wrapper of a packed job, which a runner starts once it has taken the ticket (runner.sh). It is in read_job
# of such a copy, with limits.sh, and does what a scheduler would. A bundle's also reads bundle.sh.

# cjs_resize NAME VALUE...: a variable in which the scheduler has told the runner's size tells the job's.
cjs_resize() {
  while [ $# -gt 0 ]; do
    if [ -z "$2" ]; then unset "$1"; else eval "[ -z \"\${$1-}\" ] || $1=\$2"; fi
    shift 2
  done
}

cjs_nodefile() {
  cjs_at=0
  while [ $((cjs_at += 1)) -le "$cjs_node_lines" ]; do echo "$node"; done
}

# Makes of cjs_run_part's results the words of an exit record, in cjs_record.
cjs_judge_part() {
  case $cjs_cause:$cjs_part_status in
    terminated:*) [ -z "$cjs_requeueable" ] || cjs_cause=interrupted ;;
    memory:*) echo "cjs: killed for using more than its $cjs_memory of memory" >>"$cjs_directory/$cjs_error_file" ;;
    finished:13[245679]) echo "Killed by signal $(kill -l "$cjs_part_status")" >>"$cjs_directory/$cjs_error_file" ;;
  esac
  cjs_record=$cjs_cause,$cjs_part_status,$cjs_usage
}

# Scripts name scratch space by it. launch.sh shows it, once the profile has seen the site's own.
cjs_show_own_id() { [ -z "${SLURM_JOB_ID-}" ] || export cjs_site_shown_id="$cjs_slurm_id"; }

cjs_log_in_as_part() {
  cjs_show_own_id
  run_script ""
  set -- $?
  cjs_after_script
  return "$1"
}

cjs_judge_lost_run() { cjs_record=$1,137,0; }

cjs_run_packed_script() {
  cjs_run_part 1 all "$cjs_walltime" cjs_log_in_as_part
  cjs_judge_part
}

# The run has begun, and its wrapper was killed: alone, or with a runner that has been requeued since.
end_lost_run() {
  ! look_up "exit.$runs" || return 0
  cjs_judge_lost_run "$1"
  write_exit "$cjs_record"
}

is_cancelled() { set -- "$gate"/cancel.al[l] && [ -e "$1" ]; }

# run_packed MODE SLOT TASK MARKS GROUP. MODE is --packed, or --lost if a wrapper has ended without a record.
run_packed() {
  cjs_slot=$2 cjs_task=$3 cjs_marks=$4 cjs_group=$5 cjs_task_name=${cjs_directory##*/}
  cjs_remote_id=$cjs_runner_id node=$cjs_runner_node cjs_ends=$cjs_runner_ends cjs_epoch=$cjs_runner_epoch
  cjs_facts=$cjs_runner_facts
  [ -n "$cjs_runner_requeueable" ] || cjs_requeueable=
  unset cjs_runner_id cjs_runner_node cjs_runner_ends cjs_runner_epoch cjs_runner_requeueable cjs_runner_run \
    cjs_runner_was_requeued cjs_runner_began cjs_runner_once cjs_runner_takes_until cjs_runner_facts
  cjs_terminated=
  trap 'terminated=yes cjs_terminated=yes' TERM
  trap : HUP INT QUIT USR1 USR2 ALRM XCPU
  find_ticket
  case $ticket:$1 in
    "taken=$cjs_remote_id:--lost") give_up stopped "" ;;
    "taken=$cjs_remote_id:"*)
      ! is_cancelled || give_up stopped ""
      require_own_files
      prepare_first_run
      ;;
    run.*"=$cjs_remote_id,"*:--lost) end_lost_run finished; exit 0 ;;
    run.*"=$cjs_remote_id,"*)
      ! has_ended_for_good || exit 0
      if [ -z "$cjs_requeueable" ] || is_cancelled || ! has_own_files; then end_lost_run terminated; exit 0; fi
      ;;
    *) exit 0 ;;
  esac
  cjs_nodefile >nodefile
  begin_run
  cjs_read_clock
  began=$((cjs_epoch + cjs_now / 100))
  export cjs_kept_tmpdir="$TMPDIR" cjs_kept_runner="${cjs_remote_id%%[!0-9]*}"
  cjs_run_packed_script
  write_exit "$cjs_record"
  exit "$cjs_part_status"
}
