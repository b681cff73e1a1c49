# shellcheck shell=sh
# Slurm.

# A user's profile may set these, and they would narrow or change what we ask.
slurm_forget_defaults() {
  unset SQUEUE_ACCOUNT SQUEUE_FORMAT SQUEUE_FORMAT2 SQUEUE_LICENSES SQUEUE_LOCAL SQUEUE_NAMES SQUEUE_PARTITION
  unset SQUEUE_PRIORITY SQUEUE_QOS SQUEUE_SIB SQUEUE_SIBLING SQUEUE_SORT SQUEUE_STATES SQUEUE_USERS SCANCEL_ACCOUNT
  unset SCANCEL_BATCH SCANCEL_FULL SCANCEL_INTERACTIVE SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE
  unset SCANCEL_USER SCANCEL_WCKEY SINFO_PARTITION SINFO_FORMAT SINFO_SORT
}

# These would change what we submit. Those that name an account, a partition or the like are the user's own defaults.
slurm_forget_sbatch_habits() {
  unset SBATCH_ARRAY_INX SBATCH_DEBUG SBATCH_GET_USER_ENV SBATCH_INPUT SBATCH_WAIT SLURM_EXIT_ERROR
}

slurm_export_file() { with_job_variables printf '%s\000'; }

# slurm_follow_sbatch IN_COMMAND IN_DIRECTIVES: turns later commands to the clusters that sbatch would use, by its own
# order of precedence.
slurm_follow_sbatch() {
  clusters=${1:-${SLURM_CLUSTERS:-${SBATCH_CLUSTERS:-$2}}}
  [ -z "$clusters" ] || export SLURM_CLUSTERS="$clusters"
}

# slurm_queue FORMAT OPTION... It keeps the heading, since some releases name the clusters only then. In a federation a
# job has a row on each cluster, and without --sibling we may get only one that did not run it.
slurm_queue() { with_errors_last site_squeue --all --sibling "$@"; }

slurm_list() {
  date '+cjs-now %s'
  export SLURM_TIME_FORMAT=%s
  slurm_queue "$1" --user="$(id -un)"
}

# slurm_ask LABEL SQUEUE_FORMAT SACCT_FORMAT OPTION... The controller remembers a finished job for some minutes. sacct,
# where it works, does so for longer.
slurm_ask() {
  label=$1 queue_format=$2 history_format=$3
  shift 3
  echo cjs-section squeue "$label"
  slurm_queue "$queue_format" --states=all "$@"
  echo "status $?"
  echo cjs-section sacct "$label"
  site_sacct --noheader --parsable2 --noconvert "$history_format" "$@" 2>/dev/null
  return 0
}

# slurm_cancel GROUP...: each is scancel's words for the jobs of one cluster.
slurm_cancel() {
  code=0
  set -f
  # shellcheck disable=SC2086  # one word each
  for group; do site_scancel $group || code=$?; done
  return $code
}

# slurm_survey SINFO_FIELDS. Where sbatch chooses among several clusters, no one's partitions tell what can run.
slurm_survey() {
  case ${SLURM_CLUSTERS-} in *,* | all) echo cjs-section nodes; return ;; esac
  echo cjs-section queues
  site_scontrol --all --oneliner show partition || return
  echo cjs-section jobs
  site_squeue --noheader --all '--format=%P %t' | sort | uniq -c
  echo cjs-section nodes
  site_sinfo --noheader --all --Node "--Format=$1" | tr -s ' '
}

# slurm_tasks_per_node FACTOR: turns "2(x3),1" into a count for each node, times FACTOR, with commas between.
slurm_tasks_per_node() {
  printf '%s\n' "$SLURM_TASKS_PER_NODE" | tr , '\n' |
    awk -F '[(x)]' -v factor="$1" '{ for (i = 0; i < ($3 == "" ? 1 : $3); i++) print $1 * factor }' | paste -s -d , -
}

# slurm_tasks_as_ranks RANKS_PER_TASK RANKS CPUS_PER_RANK: tells srun and mpirun of the ranks that each task stands for.
slurm_tasks_as_ranks() {
  SLURM_TASKS_PER_NODE=$(slurm_tasks_per_node "$1")
  export SLURM_NTASKS="$2" SLURM_NPROCS="$2" SLURM_CPUS_PER_TASK="$3"
  unset SLURM_NTASKS_PER_NODE SLURM_TRES_PER_TASK
}

slurm_node_file() {
  case ${SLURM_JOB_NUM_NODES-}:$SLURM_TASKS_PER_NODE in 1:1) echo "$SLURM_JOB_NODELIST" && return ;; esac
  site_scontrol show hostnames "$SLURM_JOB_NODELIST" | awk -v counts="$(slurm_tasks_per_node 1)" '
    BEGIN { split(counts, count, ",") }
    { for (i = 0; i < count[NR]; i++) print }'
}

# slurm_on_node HOST COMMAND...: beside other steps, with all that the job has there. Older releases ignore the variables.
# shellcheck disable=SC2154  # see on_node_command()
slurm_on_node() {
  host=$1
  shift
  unset SLURM_NTASKS_PER_NODE SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_TASK_PROLOG
  export SLURM_JOB_ID="$cjs_site_jobid" SLURM_JOBID="$cjs_site_jobid" SLURM_OVERLAP=1 SLURM_WHOLE=1
  site_srun --nodes=1 --ntasks=1 --nodelist="$host" --mpi=none --cpu-bind=none --input=none --quiet "$@"
}

slurm_time_limit() { slurm_forget_defaults && site_squeue --noheader --format=%l --jobs="$cjs_site_jobid"; }
