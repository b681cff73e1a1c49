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

# in_login_shell SCRIPT: only there is `module` defined.
in_login_shell() { "$(command -v bash || echo sh)" -l -c "$1" </dev/null; }
