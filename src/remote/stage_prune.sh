# shellcheck shell=sh
# prune_cache MINUTES, in the spool. Nothing is removed unless every copy's list of inputs could be read.
prune_cache() {
  [ ! -d moving ] || find moving/. ! -name . -prune -mmin "+$1" -exec rm -rf {} +
  [ -d cache/part ] || return 0
  find cache/part -type f -mmin "+$1" -exec rm -f {} +
  old=$(cd cache && find . ! -name . -prune ! -name part -mmin "+$1") && [ -n "$old" ] || return 0
  named=$([ ! -d copies ] || find copies -maxdepth 3 -name inputs.sh -exec sed -n 's/^stage_cached //p' {} +) || return
  printf '%s\n' "$named" "$old" | awk '
    !/^\.\// { for (i = 1; i <= NF; i++) named["./" $i] = 1; next }
    /^\.\/[-.a-z0-9]*$/ && !($0 in named) { print "cache/" $0 }' | xargs rm -rf
}
