#!/bin/sh
# Builds cjs-matsum for this machine, and runs it with the arguments given.
# CXX, CXXFLAGS, NVCC and NVCCFLAGS choose the compilers; NVCC=none leaves the GPU path out.
set -eu

# A job is told the configuration's `storage`. With none, two directories here come home with it.
case " $* " in
  *" --server"* | *" --help "*) ;;
  *)
    [ -n "${CJS_STORAGE-}" ] || CJS_STORAGE=$(cjs stripe servers 2>/dev/null) ||
      { mkdir -p server0 server1 && CJS_STORAGE=$(printf 'server0\nserver1'); }
    export CJS_STORAGE
    ;;
esac
# A job that has asked for a GPU uses it, even where the CPU would be faster.
[ "${PBS_NGPUS:-0}" = 0 ] || set -- --device gpu "$@"

# Not in the job's directory, because whatever a job leaves there is copied home.
build=$(mktemp -d "${TMPDIR:-/tmp}/matsum.XXXXXX")
trap 'rm -rf "$build"' EXIT
trap 'exit 143' HUP INT TERM
cp -R "$(dirname "$0")"/src/* "$build"

# shellcheck disable=SC2086 # the flags are lists of words
(
  cd "$build"
  cxx="${CXX:-$(command -v c++ || command -v g++ || command -v clang++ || echo c++)} -std=c++17 -I. -pthread ${CXXFLAGS:--O3}"
  nvcc=${NVCC:-nvcc}
  # As one unit the sources compile several times sooner.
  for source in *.cpp stripe/*.cpp; do echo "#include \"$source\""; done >all.cc
  if command -v "$nvcc" >/dev/null; then
    # Without a flag the driver compiles the kernels again, which one older than nvcc cannot do.
    native=
    if nvidia-smi -L >/dev/null 2>&1 && "$nvcc" --help | grep -q "'native'"; then native=-arch=native; fi
    $cxx -DMATSUM_WITH_CUDA -c all.cc
    "$nvcc" -std=c++17 -I. -O2 ${NVCCFLAGS:-$native} -Xcompiler=-pthread gpu.cu all.o -o cjs-matsum && exit
    echo "run.sh: nvcc failed, so building for the CPU alone" >&2
  fi
  $cxx all.cc -o cjs-matsum
)

"$build/cjs-matsum" "$@"
