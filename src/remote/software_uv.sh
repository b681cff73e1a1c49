#!/bin/sh
# What a job's script runs as uv. The project has been synced on the user's machine, and supply.cpp fills in @PREFIX@.
# The job's copy need not hold pyproject.toml, of which uv would warn.
case ${1-} in
  sync | lock) exit 0 ;;
  run) set -- --quiet "$@" ;;
esac
export VIRTUAL_ENV=@PREFIX@
export UV_PROJECT_ENVIRONMENT="$VIRTUAL_ENV" UV_PYTHON="$VIRTUAL_ENV/bin/python" UV_NO_SYNC=1 UV_NO_CACHE=1
exec "$VIRTUAL_ENV/libexec/uv" "$@"
