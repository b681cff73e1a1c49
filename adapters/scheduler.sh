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

# enter_spool DIRECTORY: the copy's own directory may be gone by the time that the job starts. complaints.cpp knows
# these words.
enter_spool() {
  [ -r "$1/batch" ] && cd "$1/.." && return
  echo 'cjs: not submitted yet: its directory is missing'
  exit 1
}

# Runs a command with, as its last arguments, all the variables that a job takes along. Its login shell sets the rest.
with_job_variables() {
  account=$(id -un)
  "$@" "HOME=$HOME" "USER=$account" "LOGNAME=$account" "SHELL=${SHELL:-/bin/sh}" "PATH=$PATH"
}

repeat_lines() { awk -v times="$1" '{ for (i = 0; i < times + 0; i++) print }'; }

# one_node_file RANKS
one_node_file() { if [ "$1" = 1 ]; then uname -n; else uname -n | repeat_lines "$1"; fi; }
