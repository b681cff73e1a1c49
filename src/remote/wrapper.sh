#!/bin/sh
# What a scheduler runs in place of the user's script. docs/architecture.md describes the gate.
# Every fact is a symbolic link in gate/: making one is atomic, also on NFS, carries a value, and needs no disk block.
# The script runs in the foreground, and signals reach it as they reach every process of the job; the wrapper only
# outlives them, to record the end.
# shellcheck disable=SC2154,SC2030,SC2031  # `job` sets the cjs_* variables; the script's are its own

cjs_directory=${0%/*}
gate=$cjs_directory/gate
if ! { cd "$cjs_directory" 2>/dev/null && [ -h "$gate/made" ] && [ -r job ]; }; then exit 0; fi
umask 077
unset CJS_AGENT
# shellcheck source=/dev/null
. ./job

# Paths into the gate are absolute, so that they lead nowhere once the directory is retired.
record() { ln -s "$2" "$gate/$1" 2>/dev/null; }
tell_core() { true 2>/dev/null >"$cjs_news"; }
is_retired() { [ ! -h "$gate/made" ]; }

# Sets `value` to what the record says.
look_up() {
  # shellcheck disable=SC2012  # POSIX has no readlink
  value=$(QUOTING_STYLE=literal LC_ALL=C ls -ldn "$gate/$1" 2>/dev/null)
  value=${value##* -> }
}
says() { [ -h "$gate/$1" ] && look_up "$1" && [ "$value" = "$2" ]; }

waited_ms=0
pause() {
  if [ "$waited_ms" -lt 3000 ] && sleep 0.02 2>/dev/null; then
    waited_ms=$((waited_ms + 20))
  else
    sleep 1
    waited_ms=$((waited_ms + 1000))
  fi
}

# Succeeds if this job of the scheduler is the one that may run the script.
pass_gate() {
  if [ ! -h "$gate/verdict" ]; then
    # shellcheck source=/dev/null
    if ! (. ./inputs.sh && inputs_present); then
      record lacking yes
      record verdict lose
    elif [ ! -h "$gate/holder" ]; then
      record claim "$cjs_remote_id"
      tell_core
    fi
  fi
  until [ -h "$gate/verdict" ]; do
    is_retired && return 1
    [ -h "$gate/holder" ] && record verdict go && break
    if [ "$waited_ms" -ge $((cjs_gate_seconds * 1000)) ]; then
      record verdict lose
      break
    fi
    pause
  done
  look_up verdict
  [ "$value" = go ] && { record taken "$cjs_remote_id" || says taken "$cjs_remote_id"; } || return 1
  # Retiring removes `job` first. Opening it proves that the verdict was not written into a half-removed directory.
  true 2>/dev/null <"$cjs_directory/job" && ! is_retired
}

# Sets `runs` to how often the script has begun.
count_runs() {
  runs=0
  while [ -h "$gate/start.$((runs + 1))" ]; do runs=$((runs + 1)); done
}

has_ended_for_good() { [ -h "$gate/exit.$runs" ] && look_up "exit.$runs" && [ "${value%%,*}" != interrupted ]; }

# record_exit CAUSE STATUS
record_exit() {
  cpu=
  if true 2>/dev/null >"$cjs_directory/times"; then
    times >"$cjs_directory/times"
    while read -r first second; do cpu=$cpu,$first,$second; done <"$cjs_directory/times"
  fi
  record "exit.$runs" "$1,$2,$(($(date +%s) - began))$cpu"
  tell_core
}

remove_own_tmpdir() { [ -z "$own_tmpdir" ] || rm -rf "$own_tmpdir"; }

run_on_this_node() {
  run_script "node-$1."
  record "node.$runs.$1" $?
}

# Where the scheduler starts the wrapper on every node, the others wait for node 0 to pass the gate.
follow_first_node() {
  while :; do
    if is_retired || says verdict lose; then return; fi
    if [ -h "$gate/taken" ]; then
      count_runs
      if ! says taken "$cjs_remote_id" || has_ended_for_good; then return; fi
      [ "$runs" != 0 ] && [ ! -h "$gate/exit.$runs" ] && record "joined.$runs.$cjs_node" yes && break
    fi
    pause
  done
  if [ -n "$cjs_nodes" ]; then
    run_on_this_node "$cjs_node"
  else
    until [ -h "$gate/exit.$runs" ] || is_retired; do sleep 1; done
  fi
}

run_once_per_node() {
  if [ -n "$cjs_starts_all" ]; then
    run_on_this_node 0
    until { set -- "$gate/node.$runs".* && [ $# -ge "$cjs_nodes" ]; } || [ -n "$terminated" ]; do pause; done
  else
    cjs_each_node /bin/sh "$cjs_directory/wrapper" --node 2>>"$cjs_error_file"
  fi
  (umask "$cjs_umask" && cat node-*.stdout >>stdout; cat node-*.stderr >>stderr) 2>/dev/null
  rm -f node-*
  for ended in "$gate/node.$runs".*; do
    look_up "${ended##*/}"
    [ "$value" = 0 ] || return "${value:-254}"
  done
}

# On a host the wrapper leads the job's session. Programs such as mpirun make process groups of their own in it.
signal_session() {
  # shellcheck disable=SC2046  # a word per process
  kill -s "$1" -- $(ps -A -o pid= -o pgid= -o sid= | awk -v s=$$ '$3 == s && $2 != s { print $1 }') "-$$" 2>/dev/null
}

# A host has no scheduler to enforce the walltime and the window, and the core may be out of reach.
# keep_time DEADLINE CAUSE
keep_time() {
  trap '' HUP INT QUIT TERM USR1 USR2 ALRM
  while left=$(($1 - $(date +%s))) && [ "$left" -gt 0 ]; do sleep $((left > 30 ? 30 : left)); done
  record stop "$2"
  signal_session TERM
  sleep 10
  record_exit "$2" 137
  remove_own_tmpdir
  signal_session KILL
}

start_timekeeper() {
  if [ "$cjs_walltime" != 0 ] && { [ "$cjs_closes" = 0 ] || [ $((began + cjs_walltime)) -lt "$cjs_closes" ]; }; then
    keep_time $((began + cjs_walltime + 1)) walltime &
  elif [ "$cjs_closes" != 0 ]; then
    keep_time "$cjs_closes" evicted &
  fi
}

# finish STATUS
finish() {
  # The script may have had its SIGTERM a moment before we get ours.
  case $1-$terminated in 137- | 143-) sleep 0.1 2>/dev/null ;; esac
  if [ -h "$gate/stop" ]; then
    look_up stop
  elif [ -z "$terminated" ]; then
    value=finished
    case $1 in 13[245679]) echo "Killed by signal $(kill -l "$1")" >>"$cjs_error_file" ;; esac
  elif [ -n "$cjs_requeueable" ]; then
    value=interrupted
  else
    value=terminated
  fi
  record_exit "$value" "$1"
  remove_own_tmpdir
  # As a scheduler would, end what the script left running.
  [ -z "$cjs_is_host" ] || signal_session KILL
  exit "$1"
}

terminated=
own_tmpdir=
if [ "${1-}" = --node ]; then
  count_runs
  run_on_this_node "$(uname -n).$$"
  exit 0
elif [ "$cjs_node" != 0 ]; then
  follow_first_node
  exit 0
fi

if ! pass_gate; then
  is_retired || tell_core
  exit 0
fi
trap 'terminated=yes' TERM
trap : HUP INT QUIT USR1 USR2 ALRM XCPU
count_runs
if is_retired || has_ended_for_good || { [ "$runs" != 0 ] && [ -z "$cjs_requeueable" ]; }; then exit 0; fi
# Beside the rest of the set-up, since it may have to ask the scheduler.
{ [ -n "${PBS_NODEFILE-}" ] || cjs_nodefile >nodefile; } &
began=$(date +%s)

if [ "$runs" = 0 ] && [ ! -h "$gate/built" ]; then
  tell_core
  # shellcheck source=/dev/null
  if ! { (. ./inputs.sh && build_files) 2>>stderr && record built yes && [ -z "$terminated" ]; }; then
    record_exit unstarted 254
    exit 0
  fi
  [ "$cjs_umask" = 077 ] || [ -s stderr ] || rm -f stderr
fi
if [ "${TMPDIR:-/tmp}" = /tmp ] && mkdir "/tmp/${cjs_directory##*/}.$$" 2>/dev/null; then
  own_tmpdir=/tmp/${cjs_directory##*/}.$$
  export TMPDIR="$own_tmpdir"
fi

wait
record "start.$((runs + 1))" "$(uname -n)" || exit 0
runs=$((runs + 1))
tell_core
[ -z "$cjs_is_host" ] || start_timekeeper
[ -z "$terminated" ] || finish 143
if [ -n "$cjs_nodes" ]; then
  run_once_per_node
else
  run_script ""
fi
finish $?
