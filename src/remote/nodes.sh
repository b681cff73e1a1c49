# shellcheck shell=sh disable=SC2154,SC2034
# The wrapper's part in steps (steps.sh). It is in the `job` file only of a job that may have some.

# For the commands in bin/, which can count on none of the job's variables staying as they are.
cjs_describe_site() {
  export cjs_site_jobid="$cjs_remote_id" cjs_site_path="$PATH" cjs_site_began=$((${began:-0} - waited_ms / 1000)) \
    cjs_site_nodefile cjs_site_ranks="${PBS_NODEFILE:-$cjs_directory/nodefile}" cjs_site_serves=''
  [ -n "$cjs_nodes" ] || cjs_site_serves=$cjs_starts_all
  [ -z "$cjs_nodes" ] || export cjs_this_node=unknown
}

# cjs_show_slurm_id PLACE...: a site that has made a directory for the job, at PLACE and then its own number, must have
# the script use that number.
cjs_show_slurm_id() {
  # It is how we asked for the site's own output, and would make srun append.
  unset SLURM_OPEN_MODE
  cjs_site_shown_id=$cjs_slurm_id
  for cjs_place; do [ ! -d "$cjs_place$cjs_remote_id" ] || cjs_site_shown_id=$cjs_remote_id; done
  export cjs_site_shown_id
}

# cjs_add_count VARIABLE COUNT: as in Slurm's "4(x2),3".
cjs_add_count() {
  eval "cjs_list=\$$1"
  case ,$cjs_list in
    *",$2") cjs_list="$cjs_list(x2)" ;;
    *",$2(x"*")")
      cjs_last=${cjs_list##*,}
      cjs_times=${cjs_last##*x}
      if [ "${cjs_last%%\(*}" = "$2" ]; then
        cjs_list="${cjs_list%x*}x$((${cjs_times%\)} + 1)))"
      else
        cjs_list=$cjs_list,$2
      fi
      ;;
    *) cjs_list=${cjs_list:+$cjs_list,}$2 ;;
  esac
  export "$1=$cjs_list"
}

# cjs_describe_nodes LINE_CPUS TASKS TASK_CPUS EXCLUSIVE: Slurm's variables that depend on where the job has landed.
# TASKS is 0 if the job names none.
cjs_describe_nodes() {
  SLURM_NODELIST='' SLURM_NNODES=0 SLURM_TASKS_PER_NODE='' SLURM_JOB_CPUS_PER_NODE='' cjs_tasks_left=$2 cjs_previous=''
  cjs_site_whole_cpus=0
  cjs_lines_0=0
  [ -z "$4" ] || cjs_site_whole_cpus=$(getconf _NPROCESSORS_ONLN)
  while read -r cjs_host _; do
    if [ "$cjs_host" != "$cjs_previous" ]; then
      cjs_previous=$cjs_host cjs_at=0
      for cjs_known in $SLURM_NODELIST; do [ "$cjs_known" != "$cjs_host" ] || break; cjs_at=$((cjs_at + 1)); done
      [ "$cjs_at" -lt "$SLURM_NNODES" ] || SLURM_NODELIST="$SLURM_NODELIST $cjs_host" SLURM_NNODES=$((SLURM_NNODES + 1))
    fi
    eval "cjs_lines_$cjs_at=\$((\${cjs_lines_$cjs_at:-0} + 1))"
  done <"$cjs_site_ranks"
  cjs_at=0 cjs_hosts=''
  for cjs_host in $SLURM_NODELIST; do
    eval "cjs_lines=\$cjs_lines_$cjs_at"
    cjs_cpus=$((cjs_lines * $1 > cjs_site_whole_cpus ? cjs_lines * $1 : cjs_site_whole_cpus))
    cjs_tasks=$(($2 == 0 ? cjs_cpus / $3 : cjs_lines < cjs_tasks_left ? cjs_lines : cjs_tasks_left))
    cjs_add_count SLURM_JOB_CPUS_PER_NODE "$cjs_cpus"
    cjs_add_count SLURM_TASKS_PER_NODE $((cjs_tasks > 0 ? cjs_tasks : 1))
    [ "$cjs_at" != 0 ] || export SLURM_CPUS_ON_NODE="$cjs_cpus" SLURMD_NODENAME="$cjs_host"
    cjs_at=$((cjs_at + 1)) cjs_tasks_left=$((cjs_tasks_left - cjs_tasks)) cjs_hosts=${cjs_hosts:+$cjs_hosts,}$cjs_host
  done
  export SLURM_NODELIST="$cjs_hosts" SLURM_JOB_NODELIST="$cjs_hosts" SLURM_NNODES SLURM_JOB_NUM_NODES="$SLURM_NNODES" \
    SLURM_JOB_START_TIME="$cjs_site_began" SLURM_JOB_PARTITION="${cjs_queue:-$cjs_asked_queue}" cjs_site_whole_cpus
  [ "$cjs_walltime" = 0 ] || export SLURM_JOB_END_TIME=$((cjs_site_began + cjs_walltime))
  [ -z "${CUDA_VISIBLE_DEVICES-}" ] || export SLURM_JOB_GPUS="$CUDA_VISIBLE_DEVICES"
  [ "$runs" -le 1 ] || export SLURM_RESTART_COUNT=$((runs - 1))
}

# Where the scheduler has started the wrapper on every node and has no launcher, the others take orders in the spool.
cjs_serve_steps() {
  for cjs_order in "$cjs_directory"/steps/*/order."$cjs_node".*.new; do
    mv "$cjs_order" "${cjs_order%.new}.taken" || continue
    # shellcheck source=/dev/null
    (. "${cjs_order%.new}.taken" && "$@" </dev/null; true >"${cjs_order%.new}.done") &
  done
}

# Steps that the script has not waited for end with it, and get a moment to hand over their tasks' last output.
cjs_end_steps() {
  [ -d steps ] || return 0
  for cjs_step in steps/*."$(uname -n)"; do
    cjs_step=${cjs_step#steps/}
    [ ! -e "steps/$cjs_step" ] || kill -s TERM "${cjs_step%%.*}"
  done
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    set -- steps/*/task
    [ -e "$1" ] || break
    sleep 0.2 || sleep 1
  done
  rm -rf steps
}

# cjs_take_output PATH STREAM: what the script or srun wrote to the job's output file by its name belongs in it.
cjs_take_output() { [ ! -f "$1" ] || { cat "$1" >>"$2" && rm -f "$1"; }; }
