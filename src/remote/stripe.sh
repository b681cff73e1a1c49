# shellcheck shell=sh disable=SC2154
# `cjs` inside a job. The program that came with the job runs wherever the processor and the C library suit it. On any
# other node it is built from the sources beside it, once for the job.
set +aeuvx
if [ "${1-}" != stripe ]; then
  echo "cjs: inside a job on a cluster there is only \`cjs stripe\`" >&2
  exit 2
fi
shift

cjs_build() (
  cd "$cjs_directory/bin" || exit
  for source in stripe/*.cpp; do echo "#include \"$source\""; done >"$1.$$.cc"
  # shellcheck disable=SC2086 # CXX may have flags
  ${CXX:-$(command -v c++ || command -v g++ || command -v clang++ || echo c++)} -std=c++17 -O2 -ftree-vectorize -pthread \
    -I. "$1.$$.cc" -o "$1.$$" && mv -f "$1.$$" "$1"
)

cjs_program=$cjs_directory/bin/stripe/sent
if ! ("$cjs_program" --help) </dev/null >/dev/null 2>&1; then
  cjs_program=$cjs_directory/bin/stripe/built.$(uname -n)
  if [ ! -x "$cjs_program" ] && ! cjs_build "$cjs_program" </dev/null >&2; then
    echo "cjs: the program from home does not run on $(uname -n), and building it takes a C++17 compiler; set CXX" >&2
    exit 127
  fi
fi
exec "$cjs_program" "$@"
