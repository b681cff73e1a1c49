# shellcheck shell=sh disable=SC1091,SC2317,SC3045
# Read by a Bourne-style login shell after its profile. It is one command, so nothing in it can read the rest.
{
  . "$CJS_DIRECTORY/env"
  . "$CJS_DIRECTORY/setup" </dev/null
  PATH=$CJS_DIRECTORY/bin:$PATH
  # A script that starts a login shell of its own may reset PATH.
  if [ -n "${BASH_VERSION-}" ]; then
    qsub() { "$CJS_DIRECTORY/bin/qsub" "$@"; }
    qstat() { "$CJS_DIRECTORY/bin/qstat" "$@"; }
    qdel() { "$CJS_DIRECTORY/bin/qdel" "$@"; }
    export -f qsub qstat qdel
  fi
  cd "$CJS_START" && exec "$CJS_DIRECTORY/script" </dev/null
}
