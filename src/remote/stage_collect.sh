# shellcheck shell=sh
# Finds what a job has made. It runs in the copy's directory, and writes nothing until all is home: the quota may be full.

# The records that are not in stage.listing. A name may span lines.
list_changes() {
  [ -e stage.built ] && [ -d files ] || return 0
  { tree_facts ./files 2>/dev/null || echo 'failed//'; } | awk '
    { record = record $0 }
    !/\/\/$/ { record = record "\n"; next }
    FILENAME == "stage.listing" { before[record] = 1 }
    !(record in before) { print record }
    { record = "" }' stage.listing -
}

# The script has ended, so what it closed to its owner can be opened.
open_up() {
  find "$@" -type d ! -perm -500 -exec chmod u+rx {} \; -o -type f ! -perm -400 -exec chmod u+r {} \;
}

list_outputs() {
  set --
  [ ! -f stdout ] || set -- ./stdout
  [ ! -f stderr ] || set -- "$@" ./stderr
  [ $# = 0 ] || file_facts "$@" 2>/dev/null || echo 'failed//'
}

# list_stage_out N PATH: a record of one word, then the file's own.
list_stage_out() {
  if [ -L "stage.out.$1.done" ]; then
    echo 'done//'
  elif [ ! -e stage.built ] || [ ! -e "$2" ]; then
    echo 'absent//'
  else
    if list_named "$2" 2>/dev/null | cmp -s - "stage.out.$1.before"; then echo 'same//'; else echo 'made//'; fi
    list_named "$2" 2>/dev/null || echo 'failed//'
  fi
}

# stage_keep FROM TO: an intermediate file stays in the spool.
stage_keep() {
  [ ! -e "$1" ] || { mkdir -p "${2%/*}" && rm -rf "$2" && mv "$1" "$2"; }
}

# stage_clear N PATH CKSUM: as PBS does, removes a file that has been staged out; but only one that the job made, and
# that is still as it was listed. It is not if its destination was another name for it, or was inside it.
stage_clear() {
  [ -s "stage.out.$1.before" ] || [ "$(list_named "$2" | cksum)" != "$3" ] || rm -rf "$2"
}

# stage_return PATH USERS: the last job to use a staged-in file removes it, if a job put it there and none changed it.
stage_return() {
  rm -f "$2/${PWD##*/}"
  list_named "$1" 2>/dev/null | cmp -s - "$2.made" || set -- "" "$2"
  rmdir "$2" 2>/dev/null || return 0
  rm -rf ${1:+"$1"} "$2.made"
}

# stage_deliver FROM TO JOB SUBMITTED: renames FROM and prints +, or finds its equal and prints =. Then prints what
# had to be added to the name TO.
stage_deliver() {
  if [ -f "$1" ]; then sync "$1"; else sync -f "$1"; fi 2>/dev/null
  suffix=
  count=1
  while [ -e "$2$suffix" ] || [ -L "$2$suffix" ]; do
    if [ -z "$suffix" ] && [ -f "$1" ] && [ -f "$2" ] && [ "$(stat -c %Z "$2")" -le "$4" ]; then break; fi
    if diff -r "$1" "$2$suffix" >/dev/null 2>&1; then
      printf '=%s' "$suffix"
      rm -rf "$1"
      return
    fi
    if [ "$count" = 1 ]; then suffix=.$3; else suffix=.$3.$count; fi
    count=$((count + 1))
  done
  mv -f "$1" "$2$suffix" && printf '+%s' "$suffix"
}
