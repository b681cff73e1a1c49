# shellcheck shell=sh
# Reads gates, and starts no process while nothing changes. cluster/gate_protocol.cpp parses what it prints.
# The agent's own shell runs these functions: see Link::peek_then().

# look DIRECTORY. Opening the pulse makes NFS ask its server for the size.
look() {
  echo "copy ${1##*/}"
  for cjs_ending in out err out.passed err.passed; do
    [ ! -s "${1%/*}/.site/${1##*/}.$cjs_ending" ] || echo 'site output'
  done
  [ ! -e "$1/stdout" ] && [ ! -e "$1/stderr" ] && [ ! -e "$1/files" ] || echo 'job files'
  [ -e "$1/job" ] || echo 'no job'
  true 2>/dev/null <"$1/gate/pulse"
  if tell_by_names "$1"/gate/*; then
    echo seen
  elif [ -d "$1/gate" ]; then
    QUOTING_STYLE=literal ls -ln "$1/gate/" && echo seen
  # A file system that is failing must not pass for a purged one.
  elif mkdir -p "${1%/*}/.trash" && mkdir "${1%/*}/.trash/probe.$$" && rmdir "${1%/*}/.trash/probe.$$"; then
    [ -d "$1/gate" ] || echo seen
  fi
  [ ! -d "$1/bundle.tickets" ] || list_members "$1"
}

# A ticket's one rename can hide it from one reading, but not from two.
list_members() {
  cd "$1/bundle.tickets" || return
  set -- *
  cjs_first_reading=$*
  set -- *
  [ "$*" != "$cjs_first_reading" ] || set --
  echo "members $cjs_first_reading $*"
  cd "$OLDPWD" || :
}

# tell_by_names RECORD...: prints them if they are a ticket, and perhaps a pulse that has yet to beat. That takes no ls.
tell_by_names() {
  cjs_pulse=
  if [ "${1##*/}" = pulse ] && [ -f "$1" ] && [ ! -s "$1" ]; then cjs_pulse='empty pulse' && shift; fi
  [ $# = 1 ] && [ -h "$1" ] || return
  case ${1##*/} in ticket.* | holder.* | go | lost=* | taken=* | run.*) ;; *) return 1 ;; esac
  printf '%s\n' "ticket ${1##*/}" ${cjs_pulse:+"$cjs_pulse"}
}

# glance DIRECTORY RUN: looks, unless that run just goes on.
glance() {
  cjs_goes_on=
  for cjs_record in "$1"/gate/*; do
    case ${cjs_record##*/} in
      "run.$2="*) cjs_goes_on=yes ;;
      "exit.$2" | "exit.$2="* | ask.*) cjs_goes_on= && break ;;
    esac
  done
  [ -n "$cjs_goes_on" ] || look "$1"
}

# news DIRECTORY: looks at the copies there that have left a hint. A hint is removed first, so that none is lost.
news() {
  [ -d "$1/.news" ] || { mkdir -p "$1/.news"; return; }
  set -- "$1" "$1"/.news/cjs-*
  [ -e "$2" ] || return 0
  (
    copies=$1
    cd "$copies/.news" && set -- cjs-* && [ -e "$1" ] || exit 0
    rm -f "$@"
    for token; do look "$copies/$token"; done
  )
}
