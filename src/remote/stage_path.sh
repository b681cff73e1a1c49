# shellcheck shell=sh
# Questions about one path.

# Status 7 if it is known not to exist. Any other failure means that the file system cannot say.
stage_exists() {
  [ ! -e "$1" ] || return 0
  ! stage_is_absent "$1" || return 7
  ls -dL "$1"
}

# Fails if it cannot be seen, and prints "closed" if it cannot be read.
stage_check_access() { [ -e "$1" ] && { [ -r "$1" ] || echo closed; }; }
