# shellcheck shell=sh
# Copies between clusters. A block is 64 KiB, as kBlockBytes. Status 5 means that trying again cannot help.
# Each COMMAND must end in exec, so that stage_stop kills the process that does the copying.

# stage_read PATH BLOCK [COUNT]
stage_read() { exec dd if="$1" bs=65536 skip="$2" ${3:+"count=$3"} 2>/dev/null; }

# stage_write PATH BLOCK COMMAND...: what the command prints goes into the file, from that block on.
stage_write() {
  { { [ "$2" = 0 ] || dd bs=65536 seek="$2" conv=notrunc </dev/null 2>/dev/null; } && shift 2 && "$@"; } 1<>"$1"
}

# stage_feed PATH BLOCK COMMAND...: the command reads the file, from that block on.
stage_feed() { { dd bs=65536 skip="$2" count=0 2>/dev/null && shift 2 && "$@"; } <"$1"; }

# stage_supervise PID_FILE COMMAND...
stage_supervise() {
  pid_file=$1
  shift
  mkdir -p "${pid_file%/*}"
  "$@" &
  echo $! >"$pid_file"
  wait $!
  status=$?
  rm -f "$pid_file"
  exit $status
}

stage_stop() { kill "$(cat "$1")"; }

stage_checksum() { cksum <"$1"; }

stage_check_source() {
  [ -e "$1" ] || ! stage_is_absent "$1" || { echo No such file or directory && exit 5; }
  [ -e "$1" ] || ls -dL "$1" >/dev/null || exit 1
  { [ -r "$1" ] && { [ -f "$1" ] || [ -d "$1" ]; }; } || { echo It cannot be read && exit 5; }
  [ ! -L "$1" ] || set -- "$(readlink -f "$1")"
  file_facts "$1"
}

# stage_prepare_destination PARENT PATH
stage_prepare_destination() {
  d=$1
  while [ ! -e "$d" ] && [ -n "$d" ]; do
    stage_is_absent "$d" || [ ! -x "${d%/*}/" ] || ls -dL "$d" || exit 1
    d=${d%/*}
  done
  { [ -d "$d/" ] && [ -w "$d/" ]; } || { echo "$d/ is not a directory that can be written to" && exit 5; }
  [ ! -d "$2" ] || { echo It is a directory && exit 5; }
  mkdir -p "$1"
}

# stage_archive DIRECTORY ARCHIVE: prints the archive's size.
stage_archive() {
  mkdir -p "${2%/*}" && cd "$1" && tar cf "$2" . && wc -c <"$2" && return
  rm -f "$2"
  exit 1
}

# stage_place_file PART PATH TIME MODE
stage_place_file() { TZ=UTC0 touch -t "$3" "$1" && chmod "$4" "$1" && mv -f "$1" "$2"; }

# stage_place_directory ARCHIVE PATH
stage_place_directory() {
  rm -rf "$1.d" && mkdir "$1.d" && (cd "$1.d" && umask 0 && tar xpof "$1") && rm -f "$1" "$2" && mv "$1.d" "$2"
}

# stage_save_payload PATH BYTES
stage_save_payload() { mkdir -p "${1%/*}" && take "$2" >"$1"; }
