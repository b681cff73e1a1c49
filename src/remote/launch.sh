# shellcheck shell=sh disable=SC1091,SC2004,SC2016,SC2034,SC2154,SC2317,SC3044,SC3045,SC3047
# Read by a Bourne-style shell after its profile, so it counts on no option, variable, PATH or command being as usual.
# launch.csh also runs it, with cjs_step set. copy_files.cpp fills in the @WORDS@, and defines cjs_export_job.

cjs_undo_profile() {
  set +euxv
  case ${BASH_VERSION-}${ZSH_VERSION-} in ?*)
    unset -f : . [ echo eval exec exit export printf read return set shift trap
    trap - DEBUG ERR
    ;;
  esac
  unset -f cd command echo read
  set +aefuxvC
  trap - EXIT HUP INT QUIT TERM USR1 USR2
} 2>/dev/null

# A variable that the profile has made read-only is set by env(1), when the script starts.
cjs_export_with_care() {
  if (export "$1=$2") 2>/dev/null; then
    export "$1=$2"
  else
    eval "cjs_forced_$1=\$2"
    cjs_forced="$cjs_forced \"$1=\$cjs_forced_$1\""
  fi
}

cjs_restore_variables() {
  cjs_export() { export "$1=$2" || exit; }
  (cjs_export_job) 2>/dev/null || cjs_export() { cjs_export_with_care "$@"; }
  cjs_export_job
}

# A profile that has become another shell may have left `module` behind. bash exports it, and so can take it up again.
cjs_find_module() {
  command -v module >/dev/null && return
  if [ -r "${MODULESHOME-/nowhere}/init/sh" ]; then
    . "$MODULESHOME/init/sh"
  elif [ -z "${BASH_VERSION-}" ] && [ -z "$cjs_step" ]; then
    case $cjs_shell in */bash)
      "$cjs_shell" -c 'command -v module' >/dev/null && exec "$cjs_shell" -c '. "$0"' "$cjs_directory/launch.sh"
      ;;
    esac
  fi
}

cjs_read_setup() {
  command -v setenv >/dev/null || setenv() { export "$1=${2-}"; }
  . @SETUP@ </dev/null
  { cjs_undo_profile; } 2>/dev/null
}

# The profile and `setup` have had the site's own number for the job, and their say on threads.
cjs_set_last_variables() {
  [ ! -r "$cjs_directory/files/.cjs-part-software/enter" ] || . "$cjs_directory/files/.cjs-part-software/enter"
  [ -n "${OMP_NUM_THREADS-}" ] || [ -z "${cjs_kept_threads-}" ] || export OMP_NUM_THREADS=$(($cjs_kept_threads))
  [ -z "${cjs_site_shown_id-}" ] || export SLURM_JOB_ID="$cjs_site_shown_id" SLURM_JOBID="$cjs_site_shown_id"
}

cjs_offer_commands() {
  export CJS_COMMANDS="${cjs_kept_bin:-$cjs_directory/bin}"
  cjs_export_with_care PATH "$CJS_COMMANDS:${cjs_forced_PATH:-${PATH:-/usr/bin:/bin}}"
  # A script that starts a login shell of its own may reset PATH.
  if [ -n "${BASH_VERSION-}" ]; then
    cjs_define() { eval "function $1 { /bin/sh \"\$CJS_DIRECTORY/bin/$1\" \"\$@\"; }; export -f $1"; }
    cjs_define qsub && cjs_define qstat && cjs_define qdel
  fi
}

# Finds the interpreter as the kernel and the login shell would, where they cannot: on a noexec file system, or when
# another program comes between.
cjs_exec_script() {
  set -- "$cjs_directory/script"
  if [ ! -x "$1" ] || [ -n "$cjs_forced$cjs_step" ]; then
    read -r cjs_line <"$1"
    case $cjs_line in
      '#!'*)
        [ -x "$1" ] || {
          cjs_line=${cjs_line#??}
          cjs_line=${cjs_line#"${cjs_line%%[![:blank:]]*}"}
          cjs_line=${cjs_line%"${cjs_line##*[![:blank:]]}"}
          cjs_interpreter=${cjs_line%%[[:blank:]]*}
          cjs_line=${cjs_line#"$cjs_interpreter"}
          [ -z "$cjs_line" ] || set -- "${cjs_line#"${cjs_line%%[![:blank:]]*}"}" "$@"
          set -- "$cjs_interpreter" "$@"
        }
        ;;
      '#'*) set -- "${cjs_csh:-${BASH:-/bin/sh}}" "$@" ;;
      *) set -- "${BASH:-/bin/sh}" "$@" ;;
    esac
  fi
  [ -z "$cjs_forced" ] || eval "set -- /usr/bin/env $cjs_forced \"\$@\""
  cjs_run "$@"
}

# A packed job's TMPDIR is its own, even if the profile has chosen one by the allocation's number. Sets cjs_tmpdirs to it.
cjs_own_tmpdir() {
  cjs_tmpdirs=
  case ${cjs_kept_tmpdir:+packed}:${TMPDIR-} in
    "packed:$cjs_kept_tmpdir") cjs_tmpdirs=$TMPDIR ;;
    "packed:$cjs_kept_tmpdir"*) ;;
    packed:*"$cjs_kept_runner"*)
      command -p mkdir -p "$TMPDIR/${cjs_kept_tmpdir##*/}" && cjs_export_with_care TMPDIR "$TMPDIR/${cjs_kept_tmpdir##*/}" &&
        cjs_tmpdirs=${cjs_forced_TMPDIR:-$TMPDIR} && command -p ln -s "$cjs_tmpdirs" "$cjs_kept_tmpdir/.cjs-moved"
      ;;
  esac 2>/dev/null
}

# The wrapper logs in for each member if this shell leaves without having started one.
cjs_enter_bundle() {
  [ -z "${ZSH_VERSION-}" ] || emulate sh
  . "$cjs_directory/bundle"
  . "$cjs_directory/bundle.now"
  cjs_describe_member "$cjs_member"
  [ -n "$cjs_forks" ] || return 0
  [ -n "$cjs_slot" ] && cjs_can_fork_members && command -p rm "${cjs_files}pending" </dev/null || exit 254
  cjs_fork_members
}

cjs_start_script() {
  cd "${cjs_forced_CJS_START:-$CJS_START}" || exit 254
  cjs_own_tmpdir
  cjs_slot=${cjs_kept_slot-} cjs_given_tmpdir=${cjs_kept_tmpdir-}
  cjs_parent=${cjs_kept_parent:-$PPID}
  unset cjs_kept_PBS_JOBID cjs_kept_PBS_NODEFILE cjs_kept_PBS_QUEUE cjs_kept_PBS_NODENUM cjs_kept_PBS_TASKNUM \
    cjs_kept_CJS_START cjs_kept_prefix cjs_kept_bin cjs_kept_parent cjs_kept_NCPUS cjs_kept_threads cjs_kept_slot \
    cjs_kept_tmpdir cjs_kept_runner
  [ ! -e "$cjs_directory/bundle" ] || cjs_enter_bundle
  command -p rm "${cjs_files}pending" </dev/null || exit 254
  [ "$cjs_parent" != "$PPID" ] || cjs_exec_script
  # The profile has started this shell and waits for it, as with newgrp. It need not pass the status on.
  trap : HUP INT QUIT TERM USR1 USR2
  (
    # See cjs_become_job in start.sh.
    [ -z "${KSH_VERSION-}" ] || ulimit -S -c "$(ulimit -S -c)"
    cjs_exec_script
  )
  cjs_status=$?
  : >"${cjs_files}ended.$cjs_status"
  exit "$cjs_status"
}

@RUN@

cjs_undo_profile
cjs_directory=@DIRECTORY@ cjs_shell=@SHELL@ cjs_step=${cjs_step-} cjs_forced=
cjs_files=$cjs_directory/${cjs_kept_prefix-}
# csh cannot run cjs_export_job, so it asks which variables its profile has changed, and for their values.
case $cjs_step in
  list-changed)
    cjs_export() { eval "[ \"\${$1+=\$$1}\" = \"=\$2\" ]" || echo "$1"; }
    cjs_export_job
    exit
    ;;
  print-*)
    cjs_export() { [ "print-$1" != "$cjs_step" ] || printf %s "$2"; }
    cjs_export_job
    exit
    ;;
esac
[ -e "${cjs_files}pending" ] || exit 254
if [ "$cjs_step" != after-setup ]; then
  (unset IFS) 2>/dev/null && unset IFS
  cjs_find_module
  cjs_restore_variables
  cjs_read_setup
fi
cjs_set_last_variables
cjs_offer_commands
cjs_start_script
