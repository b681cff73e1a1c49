# shellcheck shell=sh
# list_named PATH: file_facts for all of a path that the user named, which may be a link, or absent.
list_named() {
  [ -e "$1" ] || return 0
  [ ! -L "$1" ] || set -- "$(readlink -f "$1")"
  file_facts "$1" && { [ ! -d "$1" ] || tree_facts "$1"; }
}
