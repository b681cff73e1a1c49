# shellcheck shell=sh
# Asks a login node whether it has what a job's script needs.

# report_if MARK COMMAND...
report_if() {
  cjs_mark=$1
  shift
  if "$@"; then printf '\n%s\n' "$cjs_mark"; fi
}

has_processor() { if [ "$1" = ve ]; then test -d /opt/nec/ve; else test "$(uname -m)" = "$1"; fi; }

# Environment Modules 3 exits 0 when it fails.
module_works() {
  said=$(module "$@" 2>&1) || return
  case $said in *ERROR*) return 1 ;; esac
}

# Loading each in turn brings the modules of a hierarchy into view. `show` covers one that merely conflicts with what
# the login has loaded.
has_modules() {
  while [ $# -gt 0 ]; do
    module_works load "$1" || { module_works show "$1" && [ -n "$said" ]; } || return
    module load "$1" >/dev/null 2>&1
    shift
  done
}

load_modules() { [ $# = 0 ] || module load "$@" >/dev/null 2>&1; }

# Jobs start from the user's own login shell, whose profile bash has not read.
add_own_shells_paths() {
  case ${SHELL-} in */*csh | */zsh | */*ksh) ;; *) return ;; esac
  said=$(echo env | "$SHELL" -l 2>/dev/null)
  PATH=$PATH:$(printf '%s\n' "$said" | sed -n 's/^PATH=//p')
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}:$(printf '%s\n' "$said" | sed -n 's/^LD_LIBRARY_PATH=//p')
}

# has_command NAME [DIRECTORY...]
has_command() {
  wanted=$1
  shift
  for place; do [ ! -x "$place/$wanted" ] || return 0; done
  command -v "$wanted" >/dev/null 2>&1
}

# has_library NAME VERSION [DIRECTORY...]: a library holds the names of its versions as text.
has_library() {
  wanted=$1 version=$2
  shift 2
  {
    printf '%s\n' "$@" /lib64 /usr/lib64 /lib /usr/lib "/usr/lib/$(uname -m)-linux-gnu"
    printf '%s\n' "${LD_LIBRARY_PATH-}" | tr : '\n'
    PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | sed -n 's,.* => \(.*\)/.*,\1,p' | sort -u
  } | (
    while IFS= read -r place; do
      [ -r "${place:-/nowhere}/$wanted" ] || continue
      if [ -z "$version" ] || LC_ALL=C grep -qF -e "$version" "$place/$wanted"; then exit 0; fi
    done
    exit 1
  )
}

# has_glibc 2.N: or a later one.
has_glibc() {
  said=$(getconf GNU_LIBC_VERSION 2>/dev/null) || return
  said=${said#*2.} wanted=${1#2.}
  [ "${said%%[!0-9]*}" -ge "${wanted%%[!0-9]*}" ]
}

# in_login_shell SCRIPT: only there is `module` defined.
in_login_shell() { "$(command -v bash || echo sh)" -l -c "$1" </dev/null; }
