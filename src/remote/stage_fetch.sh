# shellcheck shell=sh
# Reads a job's results. Nothing is written.

# stage_batch COPY DIRECTORY FUNCTION NAME...: the names are from DIRECTORY, which is from COPY. If DIRECTORY has gone,
# the function gets no names.
stage_batch() {
  cd "$1" || exit
  action=$3
  if cd "$2" 2>/dev/null; then shift 3; else set --; fi
  "$action" "$@" 2>/dev/null
}

stage_link_targets() {
  for f; do
    readlink "$f"
    printf '\0'
  done
}

# A line from cksum for each file, an empty line, and then all their contents.
stage_small_files() {
  cksum "$@"
  echo
  gather "$@"
}

# A line for each file, which is empty if it cannot be read.
stage_checksums() { for f; do { [ -f "$f" ] && cksum <"$f"; } || echo; done; }

# stage_read_in COPY PATH BLOCK COUNT
stage_read_in() { cd "$1" && shift && stage_read "$@"; }
