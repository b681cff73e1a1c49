# shellcheck shell=sh disable=SC2154,SC1091,SC2004,SC2034,SC2016
# pbsdsh and pbs_tmrsh on any kind of cluster, and ssh to the job's own nodes. As under PBS, a task has the variables
# that the job was submitted with, and writes to the job's output files.

# cjs_pbs_settings FUNCTION all|none ARGUMENT...: calls cjs_save_task or cjs_print_task with what `env` takes from the node.
cjs_pbs_settings() {
  cjs_saver=$1 cjs_which=$2
  shift 2
  "$cjs_saver" "$cjs_which" "cjs_kept_PBS_JOBID=${PBS_JOBID-}" "cjs_kept_PBS_NODEFILE=${PBS_NODEFILE-}" \
    "cjs_kept_PBS_QUEUE=${PBS_QUEUE-}" "cjs_kept_CJS_START=${CJS_START-}" "cjs_first_ncpus=${NCPUS-}" "$@"
}

# Gives this shell the job's variables. Only PBS knows how many CPUs a node's chunk has.
cjs_enter_job() {
  cjs_kept_NCPUS=${NCPUS:-$cjs_first_ncpus}
  # shellcheck disable=SC2317  # `env` calls it
  { cjs_export() { export "$1=$2"; }; }
  . "$cjs_directory/env"
  [ ! -r "$cjs_directory/files/.cjs-part-software/enter" ] || . "$cjs_directory/files/.cjs-part-software/enter"
  export CJS_COMMANDS="$cjs_directory/bin" PATH="$cjs_directory/bin:$PATH"
}

# Leaves what a scheduler sets, where a task has inherited the script's variables.
cjs_forget_script() {
  # shellcheck disable=SC2046  # a word per name
  unset $(awk 'BEGIN {
    kept = "^(cjs_.*|HOME|USER|LOGNAME|SHELL|PATH|PWD|TMPDIR|TZ|NCPUS|KRB5CCNAME|SHELLOPTS|BASHOPTS|" \
      "PBS_.*|SLURM.*|.*_VISIBLE_DEVICES)$"
    for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z_0-9]*$/ && name !~ kept) print name
  }') 2>/dev/null
  PATH=$cjs_site_path
}

cjs_prepare_pbs_task() {
  [ "$cjs_carried" = all ] || [ -z "${CJS_JOBID-}" ] || cjs_forget_script
  unset CJS_AGENT
  [ "${OMP_NUM_THREADS-}" != "${NCPUS-}" ] || unset OMP_NUM_THREADS
  cjs_kept_PBS_NODENUM=$cjs_this_node
  cjs_kept_PBS_TASKNUM=$(printf %08X $((cjs_first_task + cjs_rank)))
  cjs_enter_job
  [ -n "${OMP_NUM_THREADS-}" ] || [ -z "$cjs_threads" ] || export OMP_NUM_THREADS=$(($cjs_threads))
  cjs_restore_variables
  [ -z "$cjs_tmpdir" ] || export TMPDIR="$cjs_tmpdir"
  export PBS_VNODENUM="$cjs_local_rank"
  cd "$CJS_START" || exit 254
  cjs_not_found='' cjs_not_found_status=254
}

# cjs_run_on_lines LINES COMMAND...: a task for each of these lines of the node file, counted from 0. The plan has the
# line in place of a local rank.
cjs_run_on_lines() {
  cjs_new_step
  cjs_lines=$1
  shift
  printf '%s\n' "$cjs_lines" | awk '
    !wanted { host[FNR - 1] = $1; if (!($1 in node)) node[$1] = nodes++; next }
    { print FNR - 1, node[host[$1]], host[$1], 0, $1 }' "$cjs_site_ranks" wanted=1 - >"$cjs_step/plan"
  cjs_pbs_settings cjs_save_task "$cjs_exports" cjs_prepare=cjs_prepare_pbs_task cjs_label= \
    "cjs_line_filter=$cjs_line_filter" "cjs_first_task=$(($$ % 32768 * 65536 + cjs_done))" -- "$@"
  if [ -n "$cjs_captures" ]; then
    cjs_run_step </dev/null
  else
    cjs_run_step </dev/null >>"$cjs_directory/$cjs_output_file" 2>>"$cjs_directory/$cjs_error_file"
  fi
  cjs_ends=$(cjs_task_ends)
  rm -rf "$cjs_step"
}

# cjs_lines_of all|unique|copies|line|host VALUE
cjs_lines_of() {
  awk -v how="$1" -v value="$2" '
    function short(name) { if (name !~ /^[0-9.]*$/) sub(/[.].*/, "", name); return name }
    how == "all" || (how == "unique" && !seen[$1]++) { print NR - 1 }
    how == "host" && short($1) == short(value) { print NR - 1; exit }
    END {
      if (how == "line") print value % NR
      if (how == "copies") for (i = 0; i < value + 0; i++) print i % NR
    }' "$cjs_site_ranks"
}

cjs_pbsdsh_usage() {
  echo 'Usage: pbsdsh [-c copies | -n node_index | -h hostname | -u] [-s] [-v] [-o] -- program [args...]' >&2
  exit 1
}

# Like PBS's and Torque's, it exits 0 whatever its tasks do.
cjs_report_tasks() {
  while read -r cjs_rank cjs_host cjs_status; do
    cjs_rank=$((cjs_rank + cjs_done))
    if [ "$cjs_status" = lost ]; then
      echo "pbsdsh: spawn failed on node $cjs_host" >&2
      cjs_result=1
    elif [ "$cjs_dialect" = torque ]; then
      [ "$cjs_status$cjs_verbose" = 0 ] || echo "pbsdsh: task $cjs_rank exit status $cjs_status" >&2
    elif [ "$cjs_status$cjs_verbose" != 0 ]; then
      printf 'pbsdsh: task 0x%08X exit status %d\n' "$cjs_rank" "$cjs_status"
    fi
  done <<END
$cjs_ends
END
}

cjs_pbsdsh() {
  cjs_how=all cjs_value='' cjs_in_turn='' cjs_verbose='' cjs_captures='' cjs_detached='' cjs_done=0 cjs_result=0
  while getopts c:n:h:e:usvoE cjs_option 2>/dev/null; do
    case $cjs_option in
      c) cjs_how=copies cjs_value=$OPTARG ;;
      n) cjs_how=line cjs_value=$OPTARG ;;
      h) cjs_how=host cjs_value=$OPTARG ;;
      u) cjs_how=unique ;;
      s) cjs_in_turn=yes ;;
      v) cjs_verbose=yes ;;
      e | E) cjs_exports=all ;;
      o) if [ "$cjs_dialect" = torque ]; then cjs_captures=yes; else cjs_detached=yes; fi ;;
      *) cjs_pbsdsh_usage ;;
    esac
  done
  shift $((OPTIND - 1))
  case $#:$cjs_how:$cjs_value in 0:* | *:copies:*[!0-9]* | *:line:*[!0-9]*) cjs_pbsdsh_usage ;; esac
  cjs_wanted=$(cjs_lines_of "$cjs_how" "$cjs_value")
  [ -n "$cjs_wanted" ] || { [ "$cjs_how" = copies ] && exit 0; } || cjs_pbsdsh_usage
  cjs_line_filter=''
  case $cjs_in_turn$cjs_wanted in yes*) ;; *[!0-9]*) cjs_line_filter=$(cjs_find_line_filter) ;; esac
  if [ -n "$cjs_detached" ]; then
    cjs_run_on_lines "$cjs_wanted" "$@" >/dev/null 2>&1 &
  elif [ -n "$cjs_in_turn" ]; then
    for cjs_turn in $cjs_wanted; do
      cjs_run_on_lines "$cjs_turn" "$@"
      cjs_report_tasks
      cjs_done=$((cjs_done + 1))
    done
  else
    cjs_run_on_lines "$cjs_wanted" "$@"
    cjs_report_tasks
  fi
  exit "$cjs_result"
}

cjs_pbs_tmrsh() {
  cjs_host='' cjs_captures='' cjs_done=0 cjs_line_filter=''
  while [ $# -gt 0 ]; do
    case $1 in
      -l) [ $# -lt 2 ] || shift ;;
      -n | -l*) ;;
      -*) set -- && break ;;
      *) [ -z "$cjs_host" ] || break; cjs_host=$1 ;;
    esac
    shift
  done
  [ $# -gt 0 ] || { echo 'usage: pbs_tmrsh [-n][-l username] host [-n][-l username] command' >&2 && exit 255; }
  cjs_wanted=$(cjs_lines_of host "$cjs_host")
  [ -n "$cjs_wanted" ] || { echo "pbs_tmrsh: host \"$cjs_host\" is not a node in job <${PBS_JOBID-}>" >&2 && exit 255; }
  cjs_run_on_lines "$cjs_wanted" "$@"
  [ "${cjs_ends##* }" != lost ] || { echo "pbs_tmrsh: tm_spawn: host \"$cjs_host\" failed" >&2 && exit 255; }
  exit "${cjs_ends##* }"
}

# Sets cjs_count to the number of ssh's arguments before its command, and cjs_host to where that would run.
cjs_read_ssh_options() {
  cjs_count=$# cjs_host=''
  while [ $# -gt 0 ]; do
    case $1 in
      -s | -N | -G | -O* | -W*) cjs_host='' && return ;;
      -*[BbcDEeFIiJLlmoPpQRSw]) case ${1%?} in -*[!46AaCfgKkMnqTtVvXxYy]*) ;; *) [ $# -lt 2 ] || shift ;; esac ;;
      -*) ;;
      *) [ -z "$cjs_host" ] || break; cjs_host=${1#"${USER-}"@} ;;
    esac
    shift
  done
  [ $# -gt 0 ] || cjs_host=''
  cjs_count=$((cjs_count - $#))
}

# On one of the job's nodes, the login shell first reads the job's variables from a file.
cjs_ssh() {
  cjs_read_ssh_options "$@"
  if [ -n "$cjs_host" ] && [ -n "$(cjs_lines_of host "$cjs_host")" ] && (
    umask 077 && mkdir -p "$cjs_directory/steps" && cd "$cjs_directory/steps" && { [ -e ssh ] || {
      cjs_pbs_settings cjs_print_task none "cjs_directory=$cjs_directory" -- >"ssh.$$" &&
        printf '%s\n' "$cjs_ssh_ending" >>"ssh.$$" && mv "ssh.$$" ssh
    }; }
  ); then
    cjs_insert_word "$cjs_count" '"$cjs_ssh_reader"' $#
    eval "set -- $cjs_words"
  fi
  cjs_exec_site ssh "$@"
}
