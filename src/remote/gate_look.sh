# shellcheck shell=sh
# Reads gates. cluster/gate_protocol.cpp parses what it prints.

# look DIRECTORY. Opening the pulse makes NFS ask its server for the size.
look() {
  echo "copy ${1##*/}"
  [ ! -s "${1%/*}/.site/${1##*/}.out" ] && [ ! -s "${1%/*}/.site/${1##*/}.err" ] || echo 'site output'
  [ ! -e "$1/stdout" ] && [ ! -e "$1/stderr" ] && [ ! -e "$1/files" ] || echo 'job files'
  [ -e "$1/job" ] || echo 'no job'
  true 2>/dev/null <"$1/gate/pulse"
  if [ -d "$1/gate" ]; then
    QUOTING_STYLE=literal ls -ln "$1/gate/" && echo seen
  # A file system that is failing must not pass for a purged one.
  elif mkdir -p "${1%/*}/.trash" && mkdir "${1%/*}/.trash/probe.$$" && rmdir "${1%/*}/.trash/probe.$$"; then
    [ -d "$1/gate" ] || echo seen
  fi
}

# news DIRECTORY: looks at the copies there that have left a hint. This is all that runs, several times a second,
# while nothing happens, and it then starts no process. A hint is removed before the look, so that none is lost.
news() {
  cd "$1/.news" 2>/dev/null || { mkdir -p "$1/.news"; return; }
  copies=$1
  set -- cjs-*
  [ -e "$1" ] || return 0
  rm -f "$@"
  for token; do look "$copies/$token"; done
}
