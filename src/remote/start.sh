# shellcheck shell=sh disable=SC2154,SC2030,SC2031
# Starts the user's script. It is part of the wrapper's read_job, which sets the cjs_* variables.
#
# As under PBS the script is started by a login shell, whose profile may do anything. `launch` tells that shell what to
# do. The file `pending` is the right to start the script: whoever removes it does so, and if it is still there
# afterwards, nobody has.

cjs_export() { export "$1=$2"; }

# Gives this subshell the job's output files and variables. A profile may unset those, so what only the node knows is
# also kept under names of our own, for cjs_export_job to find again.
cjs_become_job() {
  # ksh only pretends to fork until a limit is set, and may then give a signal's number as if it were an exit status.
  # shellcheck disable=SC3045
  [ -z "${KSH_VERSION-}" ] || ulimit -S -c "$(ulimit -S -c)"
  [ -z "${cjs_part_mark-}" ] || cjs_mark "$cjs_part_mark"
  umask "$cjs_umask"
  exec >>"$cjs_prefix$cjs_output_file" 2>>"$cjs_prefix$cjs_error_file"
  if [ ! -x "$cjs_shell" ]; then
    echo "cjs: cannot start $cjs_shell on this cluster" >&2
    rm -f "${cjs_prefix}pending"
    exit 254
  fi
  [ -z "$cjs_own_jobid" ] || unset PBS_JOBID
  # Only PBS gives a job both, and the same. What a site has chosen, its profile sets again.
  [ "${OMP_NUM_THREADS-}" != "${NCPUS-}" ] || unset OMP_NUM_THREADS
  [ -z "$cjs_own_ncpus" ] || unset NCPUS
  export HOME="${HOME:-$cjs_home}"
  export cjs_kept_PBS_JOBID="${PBS_JOBID-}" cjs_kept_PBS_NODEFILE="${PBS_NODEFILE-}" cjs_kept_PBS_QUEUE="${cjs_queue-}" \
    cjs_kept_PBS_NODENUM="${PBS_NODENUM-}" cjs_kept_PBS_TASKNUM="${PBS_TASKNUM-}" \
    cjs_kept_CJS_START="${cjs_start:-$HOME}" cjs_kept_prefix="$cjs_prefix" cjs_kept_bin="$cjs_bin" cjs_kept_parent=$$ \
    cjs_kept_NCPUS="${NCPUS-}" cjs_kept_threads="$cjs_threads"
  cjs_export_job
  cd "$CJS_START" && return
  command -p rm -f "$cjs_directory/${cjs_prefix}pending"
  exit 254
}

cjs_say() { (umask "$cjs_umask" && printf 'cjs: %s\n' "$1" >>"$cjs_directory/$cjs_prefix$cjs_error_file"); }

# Sets cjs_bin to a copy of bin/ on a file system that allows programs, if there is one.
cjs_copy_commands() {
  for cjs_bin in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "${HOME:-$cjs_home}"; do
    cjs_bin=$cjs_bin/.${cjs_directory##*/}.${cjs_prefix}$$
    mkdir "$cjs_bin" 2>/dev/null || continue
    cp -p bin/* "$cjs_bin" && [ -x "$cjs_bin/qsub" ] && return
    rm -rf "$cjs_bin"
  done
  cjs_bin=
}

# A profile that starts another shell loses our argument, and one that reads its input loses that, so `launch` is both.
cjs_log_in() {
  cjs_launch='{ \set +xv; } 2>/dev/null'
  while IFS= read -r cjs_line; do cjs_launch="$cjs_launch
$cjs_line"; done <launch
  (cjs_become_job && exec "$cjs_shell" -l -c "$cjs_launch") <launch
}

# csh takes no argument beside -l. If its profile has used up the input, a second one is told to read the profile.
cjs_log_in_to_csh() {
  (cjs_become_job && exec "$cjs_shell" -l) <launch || return
  [ -e "${cjs_prefix}pending" ] && [ -z "${terminated-}" ] || return 0
  # shellcheck disable=SC2016
  (cjs_become_job && exec "$cjs_shell" -c 'set cjs_again; source $CJS_DIRECTORY:q/launch.csh') </dev/null
}

# cjs_through_profile FUNCTION: sets cjs_status.
cjs_through_profile() {
  cjs_status=254
  if ! true >"${cjs_prefix}pending"; then
    cjs_say "the script was not started: no file can be made in $cjs_directory"
    return
  fi
  "$1"
  cjs_status=$?
  for cjs_ended in "${cjs_prefix}ended".*; do
    [ ! -e "$cjs_ended" ] || { cjs_status=${cjs_ended##*.} && rm -f "$cjs_ended"; }
  done
  if [ -e "${cjs_prefix}pending" ] && rm "${cjs_prefix}pending" && [ -z "${terminated-}" ]; then
    cjs_say "the script was not started: $cjs_shell ended with status $cjs_status in its profile or in the cluster's \`setup\`"
    [ "$cjs_status" != 0 ] || cjs_status=254
  fi
}

cjs_name_hazards() {
  if [ ! -x script ] && [ -e script ] &&
    { [ "$cjs_status" = 126 ] || grep -qE 'Permission denied|failed to map segment' "$cjs_prefix$cjs_error_file"; }; then
    cjs_say "$cjs_noexec_cause. To mend: $cjs_noexec_cure"
  fi
  # logind follows its SIGTERM with a SIGHUP, which qdel does not.
  if [ -n "$cjs_is_host" ] && [ -n "${terminated-}$cjs_hung_up" ] && cjs_logout_kills && [ -n "$cjs_hung_up" ]; then
    cjs_say "$cjs_logout_cause. To mend: $cjs_logout_cure"
  fi
}

# run_script PREFIX: in the copy's directory, where PREFIX starts the names of this node's files. It is no subshell,
# since it must outlive the signals that the wrapper does.
run_script() {
  cjs_prefix=$1 cjs_bin='' cjs_hung_up=''
  [ -z "$cjs_is_host" ] || trap cjs_hung_up=yes HUP
  cjs_before_script
  [ -x script ] || cjs_copy_commands
  case $cjs_shell in
    *csh) cjs_through_profile cjs_log_in_to_csh ;;
    *fish | */nologin | */false) cjs_shell=/bin/sh && cjs_through_profile cjs_log_in ;;
    *sh) cjs_through_profile cjs_log_in ;;
    *)
      (cjs_become_job && export OMP_NUM_THREADS="${OMP_NUM_THREADS:-$NCPUS}" &&
        exec "$cjs_shell" "$cjs_directory/script") </dev/null
      cjs_status=$?
      ;;
  esac
  [ -z "$cjs_bin" ] || rm -rf "$cjs_bin"
  cjs_name_hazards
  return "$cjs_status"
}
