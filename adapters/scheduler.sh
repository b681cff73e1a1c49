# shellcheck shell=sh
# What several adapters share. In all their files, site_NAME is the scheduler's command NAME as the cluster's entry
# spells it: Scheduler::script() defines it.

# Runs a command and prints its errors after its output, where they cannot land in the middle of a line. They stay in
# $errors, and its status in $code.
with_errors_last() {
  { errors=$("$@" 2>&1 >&3); code=$?; } 3>&1
  printf '\n%s\n' "$errors"
  return $code
}

repeat_lines() { awk -v times="$1" '{ for (i = 0; i < times + 0; i++) print }'; }

# one_node_file RANKS
one_node_file() { uname -n | repeat_lines "$1"; }
