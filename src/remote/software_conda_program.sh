#!/bin/sh
# shellcheck disable=SC1091,SC2016
# What a job's script runs as conda, mamba or micromamba: see software_conda.sh.
root=$CJS_DIRECTORY/files/.cjs-part-software

run() {
  name=${CONDA_PREFIX:-base}
  while :; do
    case ${1-} in
      -n | --name | -p | --prefix) name=$2 && shift ;;
      --name=* | --prefix=*) name=${1#*=} ;;
      --cwd) cd "$2" && shift || exit ;;
      -r | --root-prefix | -a | --attach) shift ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  . "$root/etc/profile.d/conda.sh"
  conda activate "$name" && exec "$@"
}

list() {
  echo "# packages in environment at ${CONDA_PREFIX-}:"
  for record in "${CONDA_PREFIX-}"/conda-meta/*.json; do
    [ ! -e "$record" ] || echo "${record##*/}"
  done | sed 's/\(.*\)-\(.*\)-\(.*\)\.json/\1 \2 \3/'
}

case "${1-} ${2-}" in
  'shell.'*' hook' | 'shell hook') echo '. "$CJS_DIRECTORY/files/.cjs-part-software/etc/profile.d/conda.sh"' ;;
  'info --base') echo "$root" ;;
  'info --envs' | 'info -e' | 'env list') ls "$root/envs" ;;
  'info '* | '--version '* | '-V '*) echo "conda, as far as cjs stands in for it; active: ${CONDA_PREFIX:-none}" ;;
  'list '*) list ;;
  'run '*) shift && run "$@" ;;
  # A csh script's environment is active from its start.
  'activate '* | 'deactivate '* | 'init '* | 'shell init' | 'config '*) ;;
  *) echo "cjs: conda $*: a job's environment can only be activated, run in and listed" >&2 && exit 2 ;;
esac
