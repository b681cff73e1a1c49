# shellcheck shell=sh
# stage_is_absent PATH: true only if the file system says so. `[ ! -e ]` is also true of a stale mount or a closed
# directory. The parent is opened first, since NFS remembers that a name was missing until then.
stage_is_absent() {
  true 2>/dev/null <"${1%/*}/."
  case $(LC_ALL=C ls -dL "$1" 2>&1 >/dev/null) in
    *'No such file or directory' | *'Not a directory' | *'does not exist'*) ;;
    *) return 1 ;;
  esac
}
