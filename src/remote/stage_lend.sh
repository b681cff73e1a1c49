# shellcheck shell=sh
# Stage-in to a path that others can see, from the copy's directory. The directory USERS has a link for each job that
# needs the file, and USERS.made describes the file if one of them made it.

# stage_lend FROM TO USERS
stage_lend() {
  stage_above=${2%/*}
  while [ -n "$stage_above" ] && stage_is_absent "$stage_above"; do stage_above=${stage_above%/*}; done
  if [ -e "$stage_above/" ] && [ ! -w "$stage_above/" ] || [ -f "$stage_above" ]; then
    stage_fail 3 "cannot stage in $2: $stage_above/ is not a directory that can be written to"
  fi
  set -- "$1" "$2" "$3" "$3/${PWD##*/}"
  mkdir -p "$3" && { [ -L "$4" ] || ln -s yes "$4"; } || return
  if [ ! -e "$2" ]; then
    stage_remove "$4.new" && mv "$1" "$4.new" || return
    [ -e "$2" ] || { stage_rename "$4.new" "$2" && list_named "$2" >"$3.made"; return; }
    set -- "$4.new" "$2"
  fi
  diff -r "$1" "$2" >/dev/null
  stage_status=$?
  if { [ -d "$1" ] && [ -f "$2" ]; } || { [ -f "$1" ] && [ -d "$2" ]; }; then stage_status=1; fi
  stage_remove "$1"
  [ "$stage_status" != 1 ] || stage_fail 3 "cannot stage in $2: a different file is already there"
  [ "$stage_status" = 0 ]
}

# stage_return PATH USERS: the last job to use a staged-in file removes it, if a job put it there and none changed it.
stage_return() {
  stage_remove "$2/${PWD##*/}" "$2/${PWD##*/}.new"
  { [ -s "$2.made" ] && list_named "$1" 2>/dev/null | cmp -s - "$2.made"; } || set -- "" "$2"
  rmdir "$2" 2>/dev/null || return 0
  rm -rf ${1:+"$1"} "$2.made"
}
