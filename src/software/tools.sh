# shellcheck shell=sh disable=SC2154
# Runs uv and micromamba on this machine, where the user's indexes and credentials are. $workshop is where what they
# make is kept, and $scratch is an empty directory that goes afterwards. What is printed is the answer.

fail() {
  echo "$1" >&2
  exit 1
}

# pip_setting KEY: from pip's files, which uv does not read. The last one that has it decides.
pip_setting() {
  for file in /etc/pip.conf "$HOME/.pip/pip.conf" "${XDG_CONFIG_HOME:-$HOME/.config}/pip/pip.conf" \
    "${pip_settings-}" "${PIP_CONFIG_FILE-}"; do
    [ ! -r "$file" ] || { cat "$file" && echo; }
  done | tr -d '\r' | awk -v key="$1" '
    /^[ \t]*[#;]/ { next }
    /^\[/ { wanted = /^\[(global|install)\]/; inside = 0; next }
    /^[^ \t]/ {
      name = $0
      sub(/[ \t]*[=:].*/, "", name)
      gsub(/_/, "-", name)
      inside = wanted && tolower(name) == key
      if (inside) { value = ""; sub(/^[^=:]*[=:]/, "") }
    }
    inside { for (i = 1; i <= NF; i++) value = value (value == "" ? "" : " ") $i }
    END { print value }'
}

# Otherwise a private package would be looked for in the public index.
use_indexes_of_pip() {
  index=${PIP_INDEX_URL:-$(pip_setting index-url)}
  [ -z "$index" ] || [ -n "${UV_DEFAULT_INDEX-}${UV_INDEX_URL-}" ] || export UV_INDEX_URL="$index"
  index=${PIP_EXTRA_INDEX_URL:-$(pip_setting extra-index-url)}
  [ -z "$index" ] || [ -n "${UV_INDEX-}${UV_EXTRA_INDEX_URL-}" ] || export UV_EXTRA_INDEX_URL="$index"
  index=$(printf %s "${PIP_FIND_LINKS:-$(pip_setting find-links)}" | tr -s ' ' ,)
  [ -z "$index" ] || [ -n "${UV_FIND_LINKS-}" ] || [ ! -e "${index%%,*}" ] || export UV_FIND_LINKS="$index"
  index=${PIP_CERT:-$(pip_setting cert)}
  [ -z "$index" ] || [ -n "${SSL_CERT_FILE-}" ] || export SSL_CERT_FILE="$index"
}

# first_program NAME PATH...: the first that exists, on PATH or of these.
first_program() {
  command -v "$1" && return
  shift
  for program; do [ ! -x "$program" ] || { echo "$program" && return; }; done
  return 1
}

# keep NAME: $scratch/NAME becomes the workshop's, unless another has been quicker.
keep() { [ -e "$workshop/$1" ] || mv "$scratch/$1" "$workshop/$1"; }

install_uv() {
  set -- -m pip install --quiet --only-binary :all: --target "$scratch/uv" uv
  python3 "$@" || { python3 -m venv "$scratch/pip" && "$scratch/pip/bin/python" "$@"; }
}

# Sets $uv. Without one, pip fetches it.
find_uv() {
  unset VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT UV_NO_SYNC
  export UV_NO_PROGRESS=1 NO_COLOR=1
  touch -c "$workshop/uv"
  uv=$(first_program uv "$HOME/.local/bin/uv" "$HOME/.cargo/bin/uv" "$workshop/uv/bin/uv") && return
  install_uv >&2 && keep uv && uv=$workshop/uv/bin/uv && return
  fail "error: uv is needed on this machine, and pip could not fetch it; install uv"
}

# fetch_micromamba PROGRAM PLATFORM: by any conda. It needs nothing beside itself.
fetch_micromamba() {
  CONDA_SUBDIR=$2 CONDA_OVERRIDE_GLIBC=2.17 CONDA_REGISTER_ENVS=false MAMBA_REGISTER_ENVS=false \
    "$1" create --yes --quiet --no-deps --override-channels -c conda-forge -p "$scratch/micromamba-$2" micromamba >&2 &&
    keep "micromamba-$2"
}

# find_micromamba PLATFORM, this machine's. Sets $micromamba. Without one, conda or mamba fetches it.
find_micromamba() {
  touch -c "$workshop/micromamba-$1"
  micromamba=$(first_program micromamba "${MAMBA_EXE-}" "$HOME/.local/bin/micromamba" "$HOME/bin/micromamba" \
    "$workshop/micromamba-$1/bin/micromamba") && [ "${micromamba##*/}" = micromamba ] && return
  conda=$(first_program conda "${CONDA_EXE-}" "${conda_root-}/bin/conda" "$HOME"/*conda*/bin/conda \
    "$HOME"/m*forge*/bin/conda) || conda=$(first_program mamba) || return
  fetch_micromamba "$conda" "$1" && micromamba=$workshop/micromamba-$1/bin/micromamba
}

need_micromamba() {
  find_micromamba "$1" || fail "error: micromamba is needed on this machine, and no conda could fetch it; install micromamba"
}

# Its downloads are kept with ours, so that the user's own cache does not grow.
run_micromamba() {
  mkdir -p "$workshop/channels"
  MAMBA_ROOT_PREFIX=$scratch/root CONDA_PKGS_DIRS=${packages:-$workshop/channels} NO_COLOR=1 \
    "$micromamba" create --yes -p "$scratch/environment" "$@"
}

# These two print the path of a program for a cluster: this machine's, or with a platform that one's newest.
uv_for() {
  find_uv
  [ -n "${1-}" ] || { echo "$uv" && return; }
  if [ ! -e "$workshop/uv-$1" ]; then
    use_indexes_of_pip
    "$uv" pip install --system --only-binary :all: --python-platform "$1" --target "$scratch/uv-$1" uv >&2 && keep "uv-$1" || exit
  fi
  touch "$workshop/uv-$1" && echo "$workshop/uv-$1/bin/uv"
}

micromamba_for() {
  need_micromamba "$1"
  [ -n "${2-}" ] || { echo "$micromamba" && return; }
  [ -e "$workshop/micromamba-$2" ] || CONDA_PKGS_DIRS=$scratch/packages fetch_micromamba "$micromamba" "$2" || exit
  touch "$workshop/micromamba-$2" && echo "$workshop/micromamba-$2/bin/micromamba"
}

# fetch_package PREFIX PYTHON PLATFORM NAME==VERSION: installs it under $scratch/prefix. It is never compiled.
fetch_package() {
  pip_settings=$1/pip.conf
  find_uv
  use_indexes_of_pip
  case $3 in *-*) ;; *) fail "error: no wheels are made for that machine" ;; esac
  "$uv" pip install --system --no-deps --only-binary :all: --link-mode copy --python-version "$2" --python-platform "$3" \
    --prefix "$scratch/prefix" "$4" >&2
}

# solve_conda HERE PLATFORM GLIBC ARGUMENT...: prints micromamba's plan.
solve_conda() {
  need_micromamba "$1"
  platform=$2
  export CONDA_OVERRIDE_GLIBC="$3"
  shift 3
  run_micromamba --dry-run --json --platform "$platform" --override-channels "$@" && return
  run_micromamba --dry-run --platform "$platform" --override-channels "$@" >&2
  exit 1
}

# download_conda HERE URL...: into $scratch/packages.
download_conda() {
  need_micromamba "$1"
  shift
  printf '%s\n' @EXPLICIT "$@" >"$scratch/list.txt"
  packages=$scratch/packages
  mkdir "$packages" && run_micromamba --quiet --download-only --file "$scratch/list.txt" >&2
}

# pack_python NAME REQUEST: one of uv's own Pythons, as NAME/python.tar.gz in the workshop.
pack_python() {
  find_uv
  "$uv" python install --no-bin --install-dir "$scratch/pythons" "$2" >&2 ||
    fail "error: uv could not fetch it; with micromamba on this machine, it would come from conda-forge"
  for python in "$scratch"/pythons/cpython-*; do [ -h "$python" ] || break; done
  mkdir "$scratch/$1" && cd "$python" && tar czf "$scratch/$1/python.tar.gz" . && keep "$1"
}

# sync_project_in MADE OPTION..., in the project: gives that environment what the lock says, and prints it.
sync_project_in() {
  made=$1
  shift
  find_uv
  UV_PROJECT_ENVIRONMENT=$made "$uv" sync "$@" >&2 && echo "$made"
}

# The same, unless the project's own .venv will do.
sync_project() {
  find_uv
  if [ -e .venv/pyvenv.cfg ] && (shift && "$uv" sync --check --inexact "$@") >/dev/null 2>&1; then
    echo "$PWD/.venv"
  else
    sync_project_in "$@"
  fi
}

# make_venv MADE PYTHON, which is a command, or a version for uv to find.
make_venv() {
  find_uv
  python=$(command -v "$2") || python=$2
  [ -x "$1/bin/python" ] || "$uv" venv --allow-existing --no-project --python "$python" "$1" >&2
}

# install_in PREFIX ARGUMENT...
install_in() {
  pip_settings=$1/pip.conf
  find_uv
  use_indexes_of_pip
  python=$1/bin/python
  shift
  "$uv" pip install --python "$python" "$@" >&2
}

# The same: succeeds if it would change nothing.
is_installed_in() { install_in "$@" --dry-run --offline 2>&1 | grep -q 'Would make no changes'; }
