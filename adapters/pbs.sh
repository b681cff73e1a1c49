# shellcheck shell=sh disable=SC2154  # with_errors_last sets $errors
# PBS Professional, OpenPBS and Torque.

# pbs_submit QSUB QUIET OLDER. QSUB names a function that is qsub with the job's options. QUIET are those that keep it
# from sending mail, and OLDER take their place in a release that lacks them.
# shellcheck disable=SC2086  # one word each
pbs_submit() {
  # From a user's profile, it would turn the cluster's directives off.
  unset PBS_DPREFIX
  reply=$("$1" $2 2>&1)
  code=$?
  case $code:$reply in [1-9]*'illegal -'[km]' value'* | [1-9]*'invalid option'*)
    reply=$("$1" $3 2>&1)
    code=$?
    ;;
  esac
  printf '%s\n' "$reply"
  return $code
}

# pbs_submit_either REFUSAL FIRST SECOND QUIET OLDER: as pbs_submit, with the second qsub if the first one's
# "STATUS:REPLY" fits the pattern REFUSAL.
pbs_submit_either() {
  first=$(pbs_submit "$2" "$4" "$5")
  code=$?
  # shellcheck disable=SC2254  # a pattern
  case $code:$first in
    $1) pbs_submit "$3" "$4" "$5" ;;
    *) printf '%s\n' "$first" && return $code ;;
  esac
}

# pbs_list OPTION...: the options ask for the jobs' comments, and a first -T for estimates. A site may have turned that
# off, and its wrapper may know only the plain form.
pbs_list() {
  unset PBS_QSTAT_EXECONLY
  user=$(id -un)
  date '+cjs-now %w %H:%M'
  if table=$(LC_ALL=C && export LC_ALL && site_qstat "$@" -u "$user" 2>/dev/null) ||
    { [ "$1" = -T ] && shift && table=$(site_qstat "$@" -u "$user" 2>/dev/null); }; then
    case $table in *'Job ID'*) printf '%s\n' "$table"; return ;; esac
  fi
  with_errors_last site_qstat -u "$user"
}

# pbs_ask ID... Without -x, qstat follows a job that has moved, and works with history off. Only OpenPBS then says "Job
# has finished", and only of a job that is in its history. To Torque, -x would mean XML.
pbs_ask() {
  with_errors_last site_qstat -f "$@"
  finished=$(printf '%s\n' "$errors" | sed -n 's/^qstat: \([0-9][^ ]*\) Job has finished.*/\1/p')
  # shellcheck disable=SC2086  # one word each
  [ -z "$finished" ] || site_qstat -x -f $finished 2>/dev/null
  return 0
}

# Some sites deny pbsnodes, and on large ones most of what it prints is of no use to us.
pbs_survey() {
  echo cjs-section queues
  site_qstat -Qf || return
  echo cjs-section server
  site_qstat -Bf
  echo cjs-section nodes
  site_pbsnodes -a 2>/dev/null |
    grep -E '^[^ ]|^ +(state|np|gpus|jobs|status|sharing|resources_[a-z]*[.](ncpus|ngpus|mem)) ='
  return 0
}

# torque_node_file SHAPES: turns Torque's line per CPU into a line per rank. SHAPES has "COUNT CPUS RANKS" for each
# kind of chunk.
torque_node_file() {
  awk -v shapes="$1" '
    { host[NR] = $0 }
    END {
      n = split(shapes, s, " ")
      at = 1
      for (c = 1; c < n; c += 3) for (k = 0; k < s[c]; k++) {
        for (r = 0; r < s[c + 2]; r++) print host[(at > NR ? NR : at)]
        at += s[c + 1]
      }
    }' "$cjs_torque_nodes"
}

# pbs_on_node HOST COMMAND...: pbsdsh counts the lines of the scheduler's own node file.
pbs_on_node() {
  export PBS_JOBID="$cjs_site_jobid" PBS_NODEFILE="$cjs_site_nodefile"
  line=$(awk -v host="$1" '$1 == host { print NR - 1; exit }' "$PBS_NODEFILE")
  shift
  site_pbsdsh -n "$line" -- "$@"
}

pbspro_on_node() { pbs_on_node "$@"; }

torque_on_node() { pbs_on_node "$@"; }

pbspro_time_limit() {
  site_qstat -f "$cjs_site_jobid" | awk '$1 == "job_state" && limit == "" { limit = "UNLIMITED" }
    $1 == "Resource_List.walltime" { limit = $3 }
    END { print limit }'
}

torque_time_limit() { pbspro_time_limit; }
