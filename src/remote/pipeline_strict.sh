# shellcheck shell=bash
# Comes before a segment's commands, in `bash -e`. A failure anywhere in a pipe fails them, except where a program was
# only cut short by one that had read enough, as in `sort | head`.

set -E -o pipefail
shopt -s inherit_errexit 2>/dev/null || :

# cjs_judge COMMAND STATUS... The shell looks at -e after this trap, so that is lifted until the next command.
cjs_judge() {
  local status was_cut='' failure=''
  for status in "${@:2}"; do
    case $status in 0) ;; 141) was_cut=yes ;; *) failure=$status ;; esac
  done
  if [[ -n $failure || -z $was_cut || ($# = 2 && $1 != *'|'*) ]]; then
    [[ -z ${cjs_is_lifted-} ]] || exit "${failure:-1}"
    return
  fi
  cjs_was_cut=yes
  [[ $- = *e* ]] || return 0
  set +e
  cjs_is_lifted=yes
  trap 'set -e; cjs_is_lifted=; trap - DEBUG' DEBUG
}
trap 'cjs_judge "$BASH_COMMAND" "${PIPESTATUS[@]}"' ERR

# cjs_finish STATUS: comes after the commands.
cjs_finish() { if [[ $1 = 141 && -n ${cjs_was_cut-} ]]; then exit 0; else exit "$1"; fi; }
