# shellcheck shell=sh
# list_named PATH: file_facts for all of a path that the user named, which may be a link, or absent.
list_named() {
  [ -e "$1" ] || return 0
  [ ! -L "$1" ] || set -- "$(readlink -f "$1")"
  file_facts "$1" && { [ ! -d "$1" ] || tree_facts "$1"; }
}

# As rm -rf, also where directories are read-only.
stage_remove() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" 2>/dev/null; rm -rf "$@"; }; }

# stage_rename FROM TO, which was free a moment ago. Unlike mv, ln fails if it no longer is.
stage_rename() {
  if [ -f "$1" ] && ln "$1" "$2" 2>/dev/null; then rm -f "$1"; else [ ! -e "$2" ] && mv -f "$1" "$2"; fi
}
