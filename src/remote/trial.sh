# shellcheck shell=sh disable=SC2154
# The job of `cjs doctor`, after hazards.sh.
cd "$PBS_O_WORKDIR" || exit
[ -x "$0" ] || printf '%s\n' "$cjs_noexec_cause" "$cjs_noexec_cure" >programs
if cjs_logout_kills; then printf '%s\n' "$cjs_logout_cause" "$cjs_logout_cure" >logout; fi
cp question answer
