# shellcheck shell=sh
# Looks at a cluster's software, and builds an environment on its login node from ENTRY/kit, with no network.

# Prints "MACHINE GLIBC".
software_platform() {
  glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc=$(ldd --version 2>&1 | sed -n '1s/.* \(2\.[0-9]*\)$/\1/p')
  echo "$(uname -m) ${glibc##*2.}"
}

# software_python VERSION: prints the path of a complete CPython of that minor version that runs without any module,
# or an empty line.
software_python() {
  for python in "/usr/bin/python$1" "$(command -v "python$1")" "$(command -v python3)"; do
    env -i "$python" -I -S -c 'import bz2, ctypes, lzma, os, sqlite3, ssl, sys, zlib
assert sys.implementation.name == "cpython" and "%d.%d" % sys.version_info[:2] + sys.abiflags.replace("m", "") == sys.argv[1]
print(os.path.realpath(sys.executable))' "$1" 2>/dev/null && return
  done
  echo
}

# software_own PATH...: prints the first that is an environment, or an empty line.
software_own() {
  for prefix; do
    if [ -d "$prefix/conda-meta" ] || { [ -f "$prefix/pyvenv.cfg" ] && [ -x "$prefix/bin/python" ]; }; then
      printf '%s\n' "$prefix"
      return
    fi
  done
  echo
}

# software_own_conda NAME PATH...: the same, and then wherever conda keeps one of that name.
software_own_conda() {
  name=$1
  shift
  [ ! -r "$HOME/.conda/environments.txt" ] || while IFS= read -r prefix; do
    [ "${prefix##*/}" != "$name" ] || set -- "$@" "$prefix"
  done <"$HOME/.conda/environments.txt"
  software_own "$@" "$HOME/.conda/envs/$name" "$HOME"/*conda*/envs/"$name" "$HOME"/m*forge*/envs/"$name" \
    "${MAMBA_ROOT_PREFIX:-$HOME/micromamba}/envs/$name"
}

# software_use ENTRY...: whether all are whole. They are touched, so that pruning spares them.
software_use() {
  for entry; do software_is_whole "$entry" && touch "$entry" || return; done
}

software_remove() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1" 2>/dev/null; rm -rf "$1"; }; }

# software_make_room ENTRY FILES. The spare files keep the last of a quota of inodes for the jobs themselves.
software_make_room() {
  software_remove "$1" && mkdir -p "$1/work/spare" && cd "$1/work/spare" || exit
  free=$(df -Pi . 2>/dev/null | sed -n '2s/.* [1-9][0-9]*  *[0-9][0-9]*  *\([0-9][0-9]*\)  *[0-9]*% .*/\1/p')
  if [ -n "$free" ] && [ "$free" -lt $(($2 + 200)) ]; then
    echo "No space left for more than $free files"
    exit 1
  fi
  awk 'BEGIN { while (n++ < 200) print n }' | xargs touch
}

# The tools see none of the account's settings, leave nothing in its home, and are sparing with a shared node.
software_tool() {
  env -i HOME="$PWD/work" TMPDIR="$PWD/work" PATH="$PATH" NO_COLOR=1 UV_CACHE_DIR="$PWD/work/uv" UV_NO_CONFIG=1 \
    UV_OFFLINE=1 UV_CONCURRENT_INSTALLS=4 RAYON_NUM_THREADS=4 TOKIO_WORKER_THREADS=4 MAMBA_EXTRACT_THREADS=4 "$@"
}

# Status 5 says that something from the user's machine does not run here.
software_try_tools() {
  for tool in uv micromamba; do
    [ ! -e "kit/$tool" ] || said=$(software_tool "kit/$tool" --version 2>&1) || { echo "error: $tool does not run there: $said" && exit 5; }
  done
}

# These run in the entry. software_conda ARCHIVE...
software_conda() {
  for name; do printf '%s\n' "$PWD/kit/$name"; done | { echo @EXPLICIT && cat; } >work/list.txt &&
    software_tool kit/micromamba create --yes --quiet --no-rc --offline --no-pyc -r "$PWD/work/root" -p "$PWD/env" \
      --file work/list.txt
}

software_venv() { software_tool kit/uv venv --quiet --no-project --python "$1" "$PWD/env"; }

software_unpack_python() { mkdir env && (cd env && gzip -dc ../kit/python.tar.gz | tar xf -); }

# software_wheels NAME==VERSION...
software_wheels() {
  software_tool kit/uv pip install --quiet --no-index --no-deps --reinstall --break-system-packages --find-links kit \
    --python env/bin/python "$@"
}

software_try_python() { software_tool env/bin/python -B -S -c pass; }

software_keep_uv() { mkdir -p env/libexec && { ln kit/uv env/libexec/uv 2>/dev/null || cp kit/uv env/libexec/uv; }; }

# software_write PATH TEXT
software_write() { mkdir -p "env/${1%/*}" && rm -f "env/$1" && printf %s "$2" >"env/$1"; }

# software_try_libraries SITE INFO: of a package that was compiled on the user's machine. A library that another package
# has is loaded by that one.
software_try_libraries() {
  command -v ldd >/dev/null || return 0
  lack=$(sed -n 's/^\([^,]*\.so[.0-9]*\),.*/\1/p' "env/$1/$2/RECORD" | while IFS= read -r file; do
    software_tool ldd "env/$1/$file" 2>&1
  done | sed -n -e 's/^[[:space:]]*\([^ ]*\) => not found.*/\1/p' -e "s/.* version .\([^']*\)' not found.*/\1/p" |
    sort -u | while read -r name; do [ -n "$(find env -name "$name")" ] || printf ' %s' "$name"; done)
  [ -z "$lack" ] || { echo "error: ${2%.dist-info} was compiled here, and needs$lack" && exit 5; }
}

# Jobs share it, so none may change it. Python may still keep the bytecode of what is imported, and only of that.
# Packages keep the times of their making, by which a purge would take them at once.
software_finish() {
  # shellcheck disable=SC2016
  software_remove kit && find env -name __pycache__ -prune -exec rm -rf {} + &&
    find env -name '*.py' -type f | sed 's,[^/]*$,__pycache__,' | sort -u | tr '\n' '\0' | xargs -0 mkdir -p work &&
    find env -type f -exec touch -c {} + && chmod -R a-w env && find env -name __pycache__ -exec chmod u+w {} + &&
    software_remove work && ln -s "$(software_count .)" whole
}
