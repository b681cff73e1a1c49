# shellcheck shell=sh disable=SC1090,SC1091
# Read by a job's script in place of conda's own conda.sh, on a cluster that need not have conda. It only activates the
# environments that came with the job, or that the cluster has under their names. The script may have set -eu.

# cjs_conda_hooks activate|deactivate
cjs_conda_hooks() {
  [ -n "$(ls "$CONDA_PREFIX/etc/conda/$1.d" 2>/dev/null)" ] || return 0
  cjs_conda_options=$-
  set +eu
  for cjs_conda_hook in "$CONDA_PREFIX/etc/conda/$1.d"/*; do
    case $cjs_conda_hook in *.sh) . "$cjs_conda_hook" ;; esac
  done
  case $cjs_conda_options in *e*) set -e ;; esac
  case $cjs_conda_options in *u*) set -u ;; esac
}

cjs_conda_leave() {
  [ -n "${CONDA_PREFIX-}" ] || return 0
  cjs_conda_hooks deactivate
  PATH=:$PATH:
  case $PATH in *":$CONDA_PREFIX/bin:"*) PATH=${PATH%%":$CONDA_PREFIX/bin:"*}:${PATH#*":$CONDA_PREFIX/bin:"} ;; esac
  PATH=${PATH#:} && PATH=${PATH%:}
  unset CONDA_PREFIX CONDA_DEFAULT_ENV
}

# cjs_conda_enter PREFIX NAME. With no prefix it is a base environment of which the job uses nothing.
cjs_conda_enter() {
  [ -n "$1" ] || return 0
  export CONDA_PREFIX="$1" CONDA_DEFAULT_ENV="$2" PATH="$1/bin:$PATH"
  # What `conda env config vars` has set in a cluster's own.
  [ ! -s "$1/conda-meta/state" ] || eval "$("$1/bin/python" -c 'import json, shlex, sys
for pair in json.load(sys.stdin).get("env_vars", {}).items(): print("export", shlex.quote("=".join(pair)))' <"$1/conda-meta/state")"
  cjs_conda_hooks activate
}

cjs_conda_activate() {
  cjs_conda_name=base cjs_conda_stacks=
  for cjs_conda_word; do
    case $cjs_conda_word in --stack) cjs_conda_stacks=yes ;; -*) ;; *) cjs_conda_name=$cjs_conda_word ;; esac
  done
  case $cjs_conda_name in
    */*) cjs_conda_prefix=$cjs_conda_name ;;
    *) cjs_conda_prefix=$CJS_DIRECTORY/files/.cjs-part-software/envs/$cjs_conda_name ;;
  esac
  if [ -d "$cjs_conda_prefix/conda-meta" ]; then
    cjs_conda_prefix=$(CDPATH='' cd -P "$cjs_conda_prefix" && pwd)
  elif [ "$cjs_conda_name" = base ]; then
    cjs_conda_prefix=
  else
    echo "cjs: the conda environment $cjs_conda_name has not come with the job" >&2
    return 1
  fi
  eval "export CONDA_PREFIX_${CONDA_SHLVL:-0}=\"\${CONDA_PREFIX-}\" cjs_conda_name_${CONDA_SHLVL:-0}=\"\${CONDA_DEFAULT_ENV-}\""
  export CONDA_SHLVL=$((${CONDA_SHLVL:-0} + 1))
  [ -n "$cjs_conda_stacks" ] || cjs_conda_leave
  cjs_conda_enter "$cjs_conda_prefix" "$cjs_conda_name"
}

cjs_conda_deactivate() {
  [ "${CONDA_SHLVL:-0}" -gt 0 ] || return 0
  export CONDA_SHLVL=$((CONDA_SHLVL - 1))
  cjs_conda_leave
  eval "cjs_conda_enter \"\${CONDA_PREFIX_$CONDA_SHLVL-}\" \"\${cjs_conda_name_$CONDA_SHLVL-}\""
}

conda() {
  case ${1-} in
    activate) shift && cjs_conda_activate "$@" ;;
    deactivate) cjs_conda_deactivate ;;
    *) "$CJS_DIRECTORY/files/.cjs-part-software/bin/conda" "$@" ;;
  esac
}
mamba() { conda "$@"; }
micromamba() { conda "$@"; }
