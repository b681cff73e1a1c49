# shellcheck shell=sh
# The core's work in a spool, apart from gates and files. COPIES is the directory of one cluster's copies.

# open_spool CLUSTER SPOOL: prints what the core needs to know of the account, and then each core's mark.
open_spool() {
  cd && mkdir -p "$2/copies/$1/.news" "$2/copies/$1/.site" "$2/marks" && cd "$2" || exit
  printf 'found\n%s\n%s\n%s\n%s\n%s\n' "$(pwd -P)" "$HOME" "${SHELL:-/bin/sh}" "$(id -un)" \
    "$(getconf _NPROCESSORS_ONLN)"
  for mark in marks/*; do
    [ -f "$mark" ] || continue
    read -r text <"$mark"
    echo "mark ${mark#*/} $text"
  done
}

# leave_mark FILE TEXT: in place, and of a fixed width, so that a full disk cannot empty it.
leave_mark() { { echo "$2" 1<>"$1"; } 2>/dev/null || :; }

# make_copy DIRECTORY TICKET SITE_OUTPUT...: from the archive in the payload. The ticket comes last: without it nothing
# starts. Its target is the gate's format.
make_copy() {
  directory=$1 ticket=$2
  shift 2
  [ -d "${directory%/*}/.site" ] || mkdir -p "${directory%/*}/.site" || return
  mkdir "$directory" "$directory/gate" && cd "$directory" && with_payload tar xmf - || return
  for file; do true >"$file" || return; done
  ln -s 2 "gate/$ticket"
}

# may_submit DIRECTORY. A copy that has been to its gate was submitted, whether or not the scheduler still lists it.
may_submit() {
  cd "$1" && [ -r submit ] && [ ! -h gate/claim ] || return
  for ticket in gate/ticket.* gate/holder.*; do [ ! -h "$ticket" ] || return 0; done
  [ -h gate/made ] && [ ! -h gate/verdict ]
}

# submit_copy DIRECTORY
submit_copy() {
  may_submit "$1" || exit 117
  # shellcheck source=/dev/null
  . ./submit
}

# list_copies COPIES
list_copies() {
  cd "$1" || return
  for name in cjs-*; do [ ! -d "$name" ] || echo "$name"; done
}

# list_site_output COPIES: "NAME full" or "NAME empty".
list_site_output() {
  cd "$1/.site" || return 0
  for name in cjs-*; do
    if [ -s "$name" ]; then echo "$name full"; elif [ -e "$name" ]; then echo "$name empty"; fi
  done
}

# empty_trash COPIES
empty_trash() {
  cd "$1/.trash" && set -- cjs-* && [ -e "$1" ] || return 0
  rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }
}

# remove_marks SPOOL OWN OLDER...: only once this core's own mark stands in their place.
remove_marks() { cd "$1/marks" && [ -s "$2" ] && shift 2 && rm -f -- "$@"; }

# remove_site_output COPIES, with the copies' names as the payload.
remove_site_output() { cd "$1/.site" && with_payload xargs rm -f; }

# read_piece FILE FIRST_BLOCK BLOCKS
read_piece() { [ ! -e "$1" ] || dd if="$1" bs=65536 skip="$2" count="$3" 2>/dev/null; }

# The same, but of what the copy has inherited from a loser, if it has: see inherit_site_output in wrapper.sh.
read_site_piece() { if [ -e "$1.passed" ]; then read_piece "$1.passed" "$2" "$3"; else read_piece "$@"; fi; }

# Requests from inside a job: see ask.sh. Each takes the copy's directory.
list_requests() {
  cd "$1/gate" 2>/dev/null || return 0
  for name in ask.*; do [ ! -h "$name" ] || echo "${name#ask.}"; done
}

# read_request DIRECTORY NAME BLOCKS
read_request() { [ -f "$1/ask.$2" ] && read_piece "$1/ask.$2" 0 "$3"; }

# reply DIRECTORY NAME OUT_BYTES ERR_BYTES STATUS. The request goes first, so that a full quota cannot leave it to be
# answered for ever.
reply() {
  cd "$1" && rm -f "gate/ask.$2" "ask.$2" && mkdir "reply.$2" && cd "reply.$2" &&
    take "$3" >out && take "$4" >err && echo "$5" >status
}
