# shellcheck shell=sh disable=SC2154,SC2034,SC2016,SC2030,SC2031
# srun in a job that was written for Slurm: the site's own where there is one, and elsewhere a step (steps.sh).

# cjs_expand PATTERN LETTER=VALUE...: sets cjs_path to a file's name, as srun fills it in. Other letters stay, and then
# so must "%%".
cjs_expand() {
  cjs_path=$1
  case $1 in *\\*) return ;; *%*) shift ;; *) return ;; esac
  cjs_path=$(awk 'BEGIN {
    for (i = 2; i < ARGC; i++) value[substr(ARGV[i], 1, 1)] = substr(ARGV[i], 3)
    for (rest = ARGV[1]; match(rest, /%[0-9]*./); rest = substr(rest, RSTART + RLENGTH)) {
      letter = substr(rest, RSTART + RLENGTH - 1, 1)
      width = substr(rest, RSTART + 1, RLENGTH - 2) + 0
      text = letter in value ? value[letter] : substr(rest, RSTART, RLENGTH)
      while (text ~ /^[0-9]+$/ && length(text) < (width > 10 ? 10 : width)) text = "0" text
      printf "%s%s", substr(rest, 1, RSTART - 1), text
    }
    print rest
  }' "$cjs_path" "j=${SLURM_JOB_ID-}" "A=${SLURM_ARRAY_JOB_ID:-${SLURM_JOB_ID-}}" "a=${SLURM_ARRAY_TASK_ID:-4294967294}" \
    "x=${SLURM_JOB_NAME-}" "$@")
}

cjs_note_site_option() {
  case $cjs_option in
    output | error | input)
      case $cjs_value in *%*) ;; *) return ;; esac
      cjs_expand "$cjs_value" "J=${SLURM_JOB_ID-}.%s"
      eval "cjs_$cjs_option=\$cjs_path"
      cjs_added="$cjs_added \"--$cjs_option=\$cjs_$cjs_option\""
      ;;
    jobid) [ "$cjs_value" != "$cjs_slurm_id" ] || cjs_added="$cjs_added --jobid=$cjs_site_jobid" ;;
    task-prolog) export cjs_own_prolog="$cjs_value" && cjs_added="$cjs_added \"--task-prolog=\$cjs_prolog\"" ;;
  esac
}

# The site's srun needs the site's number for the job. A task prolog gives each task ours again.
cjs_site_srun() {
  cjs_added='' cjs_prolog=$cjs_directory/bin/cjs-prolog
  cjs_read_options "$cjs_srun_options" cjs_note_site_option "$@"
  if [ -n "$cjs_added" ] && [ -x "$cjs_prolog" ]; then
    eval "[ \"\${$cjs_count}\" != -- ]" || cjs_count=$((cjs_count - 1))
    cjs_insert_word "$cjs_count" "$cjs_added" $#
    eval "set -- $cjs_words"
  fi
  [ ! -x "$cjs_prolog" ] || [ "${SLURM_TASK_PROLOG-}" = "$cjs_prolog" ] ||
    export cjs_own_prolog="${cjs_own_prolog:-${SLURM_TASK_PROLOG-}}" SLURM_TASK_PROLOG="$cjs_prolog"
  export SLURM_JOB_ID="$cjs_site_jobid" SLURM_JOBID="$cjs_site_jobid"
  cjs_exec_site srun "$@"
}

cjs_task_prolog() {
  printf 'export SLURM_JOB_ID=%s\nexport SLURM_JOBID=%s\n' "$cjs_site_shown_id" "$cjs_site_shown_id"
  case ${cjs_own_prolog:-none} in none) ;; *) exec "$cjs_own_prolog" ;; esac
}

cjs_srun_error() {
  echo "srun: error: $1" >&2
  exit "${2:-1}"
}

cjs_note_option() {
  case $cjs_entry:$cjs_value in *:portable:* | distribution:*:block*) ;; *)
    cjs_srun_error "$CJS_CLUSTER does not have Slurm, and there cjs has no --${cjs_option#-}${cjs_value:+=$cjs_value}"
    ;;
  esac
  case $cjs_option in ntasks | nodes | cpus-per-task | ntasks-per-node | tasks-per-node)
    [ "$cjs_option" != nodes ] || cjs_value=${cjs_value%%-*}
    case $cjs_value in '' | 0 | *[!0-9]*) cjs_srun_error "Invalid numeric value \"$cjs_value\" for --$cjs_option." 255 ;; esac
    ;;
  esac
  case $cjs_option in
    ntasks) cjs_ntasks=$cjs_value ;;
    nodes) cjs_nnodes=$cjs_value ;;
    cpus-per-task) cjs_cpus=$cjs_value ;;
    ntasks-per-node | tasks-per-node) cjs_per_node=$cjs_value ;;
    nodelist) cjs_nodelist=$cjs_value ;;
    exclude) cjs_excluded=$cjs_value ;;
    relative) cjs_relative=$cjs_value ;;
    gpus-per-task) export SLURM_GPUS_PER_TASK="$cjs_value" ;;
    label) cjs_label=yes ;;
    output) cjs_output=$cjs_value ;;
    error) cjs_error=$cjs_value ;;
    input) cjs_input=$cjs_value ;;
    open-mode) cjs_open_mode=$cjs_value ;;
    chdir) cjs_chdir=$cjs_value ;;
    mpi) cjs_mpi=$cjs_value ;;
    kill-on-bad-exit) cjs_kills=${cjs_value:-1} ;;
    overlap | oversubscribe) cjs_overlaps=yes ;;
    overcommit) cjs_overlaps=yes cjs_overcommits=yes ;;
    version) echo 'slurm 22.05.8 (cjs)' && exit ;;
    export)
      cjs_rest=$cjs_value,
      while [ -n "$cjs_rest" ]; do
        case ${cjs_rest%%,*} in *=*) export "${cjs_rest%%,*}" ;; esac
        cjs_rest=${cjs_rest#*,}
      done
      ;;
  esac
}

# Writes the step's plan, and in `uses` the CPUs that it takes on each node. Its status is 1 if other steps have them
# now, and 2 if the job never will.
cjs_place_tasks() {
  { cjs_node_table && cat "$cjs_directory"/steps/*/uses 2>/dev/null; } | cjs_step=$cjs_step awk -v n="$cjs_ntasks" \
    -v nodes="$cjs_nnodes" -v cpus="$cjs_cpus" -v per_node="$cjs_per_node" -v wanted="$cjs_nodelist" \
    -v excluded="$cjs_excluded" -v first="${cjs_relative:-0}" -v overlaps="$cjs_overlaps" -v overcommits="$cjs_overcommits" \
    -v line_cpus="$cjs_line_cpus" -v whole="${cjs_site_whole_cpus:-0}" '
    function short(name) { if (name !~ /^[0-9.]*$/) sub(/[.].*/, "", name); return name }
    function names(list, set, parts, count, i) {
      for (i = count = split(list, parts, /[, ]+/); i > 0; i--) set[short(parts[i])] = 1
      return count
    }
    function fits(is_idle, i, left, taken, before) {
      left = n
      for (i = 0; i < all; i++) {
        room[i] = overcommits ? n : int((size[i] - (is_idle || overlaps ? 0 : used[i])) / cpus)
        if (per_node && room[i] > per_node) room[i] = per_node
        if (i < first || (listed && !(short(host[i]) in only)) || short(host[i]) in shunned) room[i] = 0
        tasks[i] = room[i] > 0 && left > 0 && (!nodes || taken < nodes)
        taken += tasks[i]; left -= tasks[i]
      }
      do {
        before = left
        for (i = 0; i < all && left > 0; i++) if (tasks[i] && tasks[i] < room[i]) { tasks[i]++; left-- }
      } while (left > 0 && left < before)
      return left == 0 && taken >= nodes
    }
    NF == 3 { host[$1] = $2; size[$1] = $3 * line_cpus > whole ? $3 * line_cpus : whole; all++ }
    NF == 2 { used[$1] += $2 }
    END {
      listed = names(wanted, only); names(excluded, shunned)
      if (!nodes) nodes = listed
      if (!n) n = (nodes ? nodes : all) * (per_node ? per_node : 1)
      if (nodes > n + 0) nodes = n + 0
      if (!cpus) { cpus = ENVIRON["SLURM_CPUS_PER_TASK"] + 0; if (!cpus || !fits(1)) cpus = 1 }
      if (!fits(1)) exit 2
      if (!fits(0)) exit 1
      for (i = 0; i < all; i++) {
        for (k = 0; k < tasks[i]; k++) print rank++, i, host[i], step_node + 0, k >(ENVIRON["cjs_step"] "/plan")
        if (tasks[i]) { step_node++; print i, overlaps ? 0 : tasks[i] * cpus >(ENVIRON["cjs_step"] "/uses") }
      }
    }'
}

# As under Slurm, a step waits for CPUs that others have. One at a time looks, and takes the next number.
cjs_wait_for_cpus() {
  trap 'exit 143' HUP INT TERM
  until mkdir "$cjs_directory/steps/lock" 2>/dev/null; do
    [ -d "$cjs_step" ] || exit 1
    sleep 0.3 2>/dev/null || sleep 1
  done
  trap 'rm -rf "$cjs_step" "$cjs_directory/steps/lock"' EXIT
  until cjs_place_tasks; do
    [ $? = 1 ] || cjs_srun_error "Unable to create step for job ${SLURM_JOB_ID-}: More processors requested than permitted"
    sleep 0.5 2>/dev/null || sleep 1
  done
  cjs_step_id=0
  [ ! -s "$cjs_directory/steps/count" ] || read -r cjs_step_id <"$cjs_directory/steps/count"
  echo $((cjs_step_id + 1)) >"$cjs_directory/steps/count"
  trap 'rm -rf "$cjs_step"' EXIT
  rmdir "$cjs_directory/steps/lock"
}

# Sets cjs_total, cjs_nnodes, cjs_hosts and cjs_counts from the plan.
cjs_describe_step() {
  # shellcheck disable=SC2046  # four words
  set -- $(awk '{ if (!tasks[$4]++) hosts = hosts "," $3; last = $4 }
    END {
      for (i = 0; i <= last; i++) counts = counts "," tasks[i]
      print NR, last + 1, substr(hosts, 2), substr(counts, 2)
    }' "$cjs_step/plan")
  cjs_total=$1 cjs_nnodes=$2 cjs_hosts=$3 cjs_counts=$4
}

# cjs_find_mpiexec PROGRAM: without Slurm's PMI, only MPI's own launcher can make one job of the tasks. Any script or
# interpreter may use MPI, so several tasks get it wherever there is one. The program's own MPI comes first.
cjs_find_mpiexec() {
  cjs_mpiexec=''
  [ "$cjs_total" -gt 1 ] && [ "$cjs_mpi" != none ] || return 0
  cjs_library=$(ldd "$(command -v -- "$1")" 2>/dev/null | awk '$1 ~ /^libmpi(ch)?(_[a-z]*)?[.]so/ { print $3; exit }')
  case $cjs_library in
    */libmpich*) cjs_own=mpiexec.hydra ;;
    */libmpi.so.40*) cjs_own=mpiexec.openmpi ;;
    *) cjs_own=mpiexec ;;
  esac
  for cjs_mpiexec in "${cjs_library%/*}/../bin/mpiexec" "$cjs_own" mpiexec mpirun; do
    case $cjs_mpiexec in /../* | /lib*/../* | /usr/lib*/../*) continue ;; esac
    ! command -v "$cjs_mpiexec" >/dev/null || return 0
  done
  cjs_mpiexec=''
  [ -z "$cjs_library" ] || cjs_srun_error "$1 uses MPI, but $CJS_CLUSTER has neither Slurm nor an mpiexec on PATH"
}

# mpiexec is told of the step as if that were the job, and reaches other nodes through our srun, or as it always does.
cjs_run_with_mpiexec() {
  cjs_pass_signals_on
  {
    (
      unset SLURM_CPUS_PER_TASK SLURM_STEP_ID SLURM_STEPID SLURM_PROCID SLURM_LOCALID
      export SLURM_JOB_NODELIST="$cjs_hosts" SLURM_TASKS_PER_NODE="$cjs_counts" SLURM_JOB_CPUS_PER_NODE="$cjs_counts" \
        OMPI_MCA_hwloc_base_binding_policy="${OMPI_MCA_hwloc_base_binding_policy:-none}" \
        PRTE_MCA_hwloc_default_binding_policy="${PRTE_MCA_hwloc_default_binding_policy:-none}" \
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 SLURM_NODELIST="$cjs_hosts"
      # shellcheck disable=SC2086  # options, and a command with its option
      exec "$cjs_mpiexec" ${NQSV_MPIOPTS-} -n "$cjs_total" $cjs_interpreter "$cjs_directory/bin/cjs-task" rank "$cjs_step"
    ) </dev/null &
  }
  cjs_wait $!
  cjs_launched=$cjs_waited
}

# A task that fails would make mpiexec end the others, which srun does only when asked. MPI itself notices a lost rank.
cjs_run_rank() {
  cjs_rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${PALS_RANKID:-${MV2_COMM_WORLD_RANK:-${MPIRANK-}}}}}}
  [ -n "$cjs_rank" ] || cjs_srun_error 'this mpiexec does not tell a task its rank'
  case ${PMI_FD-} in [3-6]) eval "exec 9<&$PMI_FD $PMI_FD<&-" && PMI_FD=9 ;; esac
  cjs_run_task "$(awk -v rank="$cjs_rank" '$1 == rank { print $2 }' "$cjs_step/plan")" "$cjs_rank" || [ "$cjs_kills" = 0 ]
}

# cjs_open STREAM PATTERN LETTER=VALUE...: as srun opens --output or --error. Tasks that share a file append to it.
cjs_open() {
  cjs_stream=$1 cjs_pattern=$2
  shift 2
  [ "$cjs_pattern" != none ] || cjs_pattern=/dev/null
  cjs_expand "$cjs_pattern" "J=${SLURM_JOB_ID-}.$SLURM_STEP_ID" "s=$SLURM_STEP_ID" "u=${USER-}" %=% "$@"
  case $cjs_open_mode:$cjs_pattern in [aA]*:*) ;; *) [ "${cjs_may_empty-}" = no ] || true >"$cjs_path" ;; esac
  true >>"$cjs_path" || cjs_srun_error "Could not open $cjs_path"
  eval "exec $cjs_stream>>\"\$cjs_path\""
}

cjs_is_per_task() { case $1 in *%[tnN]* | *%[0-9][tn]* | *%[0-9][0-9][tn]*) ;; *) false ;; esac; }

cjs_open_for_task() {
  cjs_is_per_task "$2" || return 0
  cjs_may_empty=no
  case $cjs_local_rank:$2 in 0:* | *%t* | *%[0-9]t* | *%[0-9][0-9]t*) cjs_may_empty=yes ;; esac
  cjs_open "$1" "$2" "t=$cjs_rank" "n=$cjs_step_node" "N=${cjs_host%%.*}"
  [ "$1$cjs_error" != 1 ] || exec 2>&1
}

cjs_prepare_srun_task() {
  unset CJS_AGENT
  cjs_restore_variables
  cd "$cjs_cwd" || exit 1
  export SLURM_PROCID="$cjs_rank" SLURM_LOCALID="$cjs_local_rank" SLURM_NODEID="$cjs_step_node" SLURMD_NODENAME="$cjs_host" \
    SLURM_TASK_PID=$$ PATH="$PATH:$cjs_directory/bin"
  if [ -n "${SLURM_GPUS_PER_TASK-}" ]; then
    CUDA_VISIBLE_DEVICES=$(awk -v each="${SLURM_GPUS_PER_TASK##*:}" -v task="$cjs_local_rank" 'BEGIN {
      count = split(ENVIRON["CUDA_VISIBLE_DEVICES"], device, ",")
      for (i = task * each; i < (task + 1) * each; i++)
        printf "%s%s", (i > task * each ? "," : ""), (count ? device[i % count + 1] : i)
    }')
    export CUDA_VISIBLE_DEVICES
  fi
  cjs_open_for_task 1 "$cjs_output"
  cjs_open_for_task 2 "$cjs_error"
  [ -z "$cjs_input" ] || exec <"$cjs_input"
  case $cjs_only_reader in '' | "$cjs_rank") ;; *) exec </dev/null ;; esac
  cjs_not_found='srun: error: execve(): ' cjs_not_found_status=2
}

# Every task gets all of srun's input. Only one that runs here can read it as it comes.
cjs_share_input() {
  cjs_only_reader=''
  case $cjs_input in
    none) cjs_input=/dev/null && return ;;
    all) ;;
    *[!0-9]*) cjs_expand "$cjs_input" && exec <"$cjs_path" ;;
    ?*) cjs_only_reader=$cjs_input ;;
  esac
  cjs_input=''
  case $cjs_total:$(cjs_step_nodes) in "1:${cjs_this_node:-0}:"*) return ;; esac
  cjs_input=/dev/null
  [ -f /dev/stdin ] || [ -p /dev/stdin ] || return 0
  cjs_input=$cjs_step/input
  cat >"$cjs_input"
}

cjs_end_step_at_first_failure() {
  while sleep 1 && [ -d "$cjs_step" ]; do
    ! grep -qs 'ended [1-9]' "$cjs_step"/tasks.* || { cjs_signal_step TERM; return; }
  done
}

# srun exits with its tasks' highest status.
cjs_exit_as_tasks() {
  cjs_task_ends | awk -v worst="$cjs_launched" '
    $3 == "lost" { if (!worst) { print "srun: error: " $2 ": task " $1 ": Could not be started"; worst = 1 } next }
    $3 { print "srun: error: " $2 ": task " $1 ": Exited with exit code " $3; if ($3 > most) most = $3 }
    END { exit most ? most : worst }' >&7
  exit
}

cjs_srun() {
  cjs_ntasks='' cjs_nnodes='' cjs_cpus=${SRUN_CPUS_PER_TASK-} cjs_per_node='' cjs_nodelist='' cjs_excluded='' cjs_relative=''
  cjs_label='' cjs_output='' cjs_error='' cjs_input='' cjs_open_mode=${SLURM_OPEN_MODE-} cjs_chdir=. cjs_mpi=''
  cjs_kills=${SLURM_KILL_BAD_EXIT:-0} cjs_launched=0
  cjs_overlaps=${cjs_in_step-}${SLURM_OVERLAP-} cjs_overcommits=${SLURM_OVERCOMMIT-}
  cjs_read_options "$cjs_srun_options" cjs_note_option "$@"
  shift "$cjs_count"
  [ $# -gt 0 ] || { echo 'srun: fatal: No command given to execute.' >&2 && exit 1; }
  # An mpirun is starting its helper on each node.
  case ${1##*/} in orted | prted | hydra_pmi_proxy | hydra_bstrap_proxy | pmi_proxy | mpispawn)
    cjs_mpi=none cjs_overlaps=yes cjs_overcommits=yes cjs_input=none cjs_per_node=1 cjs_cpus=1 cjs_kills=0
    cjs_nodelist=${cjs_nodelist:-${SLURM_NODELIST-}}
    ;;
  esac
  if [ -z "$cjs_ntasks$cjs_per_node" ]; then
    [ -z "$cjs_nnodes$cjs_nodelist" ] && [ -n "${SLURM_NTASKS-}" ] || cjs_per_node=${SLURM_NTASKS_PER_NODE-}
    [ -n "$cjs_per_node" ] || cjs_ntasks=${SLURM_NTASKS-}
  fi
  cjs_new_step
  cjs_wait_for_cpus
  cjs_describe_step
  export SLURM_STEP_ID="$cjs_step_id" SLURM_STEPID="$cjs_step_id" SLURM_NTASKS="$cjs_total" SLURM_NPROCS="$cjs_total" \
    SLURM_NNODES="$cjs_nnodes" SLURM_STEP_NUM_TASKS="$cjs_total" SLURM_STEP_NUM_NODES="$cjs_nnodes" \
    SLURM_STEP_NODELIST="$cjs_hosts" SLURM_STEP_TASKS_PER_NODE="$cjs_counts"
  [ -z "$cjs_cpus" ] || export SLURM_CPUS_PER_TASK="$cjs_cpus"
  # Open MPI would take a lone task for one that Slurm has started, and look for its PMI.
  [ "$cjs_total" != 1 ] || [ "$cjs_mpi" = none ] || export OMPI_MCA_schizo="${OMPI_MCA_schizo:-^slurm}"
  cjs_share_input
  exec 7>&2
  [ -z "$cjs_output" ] || cjs_is_per_task "$cjs_output" ||
    { cjs_open 1 "$cjs_output" && { [ -n "$cjs_error" ] || exec 2>&1; }; }
  [ -z "$cjs_error" ] || cjs_is_per_task "$cjs_error" || cjs_open 2 "$cjs_error"
  cd "$cjs_chdir" || exit 1
  # srun looks in the working directory before it looks on PATH.
  case $1 in */*) ;; *) if [ -f "$1" ] && [ -x "$1" ]; then cjs_word=./$1 && shift && set -- "$cjs_word" "$@"; fi ;; esac
  cjs_line_filter='' cjs_last=$((cjs_total - 1))
  [ "$cjs_total$cjs_label" = 1 ] || cjs_line_filter=$(cjs_find_line_filter)
  cjs_save_task all cjs_prepare=cjs_prepare_srun_task "cjs_line_filter=$cjs_line_filter" cjs_rank_runner=cjs_run_rank \
    "cjs_label=${cjs_label:+${#cjs_last}}" "cjs_cwd=$PWD" "cjs_output=$cjs_output" "cjs_error=$cjs_error" \
    "cjs_input=$cjs_input" "cjs_only_reader=$cjs_only_reader" "cjs_open_mode=$cjs_open_mode" "cjs_kills=$cjs_kills" \
    -- "$@"
  cjs_find_mpiexec "$1"
  if [ -n "$cjs_mpiexec" ]; then
    cjs_run_with_mpiexec 7>&-
  else
    [ "$cjs_kills" = 0 ] || { cjs_end_step_at_first_failure </dev/null >/dev/null 2>&1 7>&- & }
    cjs_run_step 7>&-
  fi
  cjs_exit_as_tasks
}
