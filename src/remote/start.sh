# shellcheck shell=sh disable=SC2154
# Starts the user's script. It ends the copy's `job` file, which sets the cjs_* variables and which the wrapper reads.

# run_script PREFIX: as PBS does, from a login shell that reads its commands on standard input.
run_script() (
  umask "$cjs_umask"
  exec >>"$1$cjs_output_file" 2>>"$1$cjs_error_file"
  [ -z "$cjs_own_jobid" ] || unset PBS_JOBID
  export PBS_JOBID="${PBS_JOBID:-$cjs_jobid}" PBS_NODEFILE="${PBS_NODEFILE:-$cjs_directory/nodefile}"
  export HOME="${HOME:-$cjs_home}"
  export CJS_DIRECTORY="$cjs_directory" CJS_START="${cjs_start:-$HOME}"
  case $cjs_shell in
    *csh) launch=launch.csh ;;
    *fish | */nologin | */false) cjs_shell=/bin/sh launch=launch.sh ;;
    *sh) launch=launch.sh ;;
    *) launch= ;;
  esac
  if [ ! -x "$cjs_shell" ]; then
    echo "cjs: cannot start $cjs_shell on this cluster" >&2
    exit 254
  fi
  # shellcheck source=/dev/null
  . ./env
  cd "$CJS_START" || exit 254
  [ -n "$launch" ] || exec "$cjs_shell" "$cjs_directory/script" </dev/null
  exec "$cjs_shell" -l <"$cjs_directory/$launch"
)
