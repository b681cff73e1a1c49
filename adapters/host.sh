# shellcheck shell=sh
# Jobs on a machine with no scheduler. A job is a session, led by its wrapper.
# Its id is PID.TOKEN, and counts only while that process has that token as its last argument: pids are used again.

# Runs a command in a session of its own, with nothing of the link left open. host.cpp defines exec_setsid.
host_detach() { (exec_setsid "$@" </dev/null 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &); }

# host_start VARIABLE=VALUE... The pid is printed from inside the new session, so the job is out of the link's reach
# once we have it. A shell leaves SIGINT and SIGQUIT ignored in what it starts with &; only a recent env can undo that.
# shellcheck disable=SC2016,SC2086  # for the new shell to expand; no word if it is empty
host_start() {
  defaults=$(env --default-signal true 2>/dev/null && echo --default-signal)
  host_detach env $defaults -i "$@" /bin/sh -c 'echo "$$.$1"; exec /bin/sh "$0" "$1" >/dev/null 2>&1' "$batch" "$token"
}

# host_submit BATCH TOKEN. The id comes through a pipe, because ksh's $(...) would wait for the job.
host_submit() {
  batch=$1 token=$2
  with_job_variables host_start 2>&1 | awk '{ print } /^[0-9]+[.]cjs-/ { started = 1 } END { exit !started }'
}

# Prints "ID running" or "ID stopped" for each job, then "end". qsig stops all of a job's processes but its wrapper.
host_jobs() {
  all=$(unset COLUMNS && ps -A -o pid= -o sid= -o stat= -o args=) || return
  printf '%s\n' "$all" |
    awk '$1 == $2 && $NF ~ /^cjs-[0-9a-z_-]+$/ && $(NF - 1) ~ /\/(batch|wrapper)$/ { id[$1] = $1 "." $NF }
         $3 ~ /^T/ { stopped[$2] = 1 }
         $3 !~ /^[TZ]/ && $1 != $2 { awake[$2] = 1 }
         END { for (s in id) print id[s], (stopped[s] && !awake[s] ? "stopped" : "running"); print "end" }'
}

# host_sessions ID...: prints the pids of those that are running.
host_sessions() {
  running=$(host_jobs) || return
  printf '%s\n' "$running" | awk -v ids=" $* " 'index(ids, " " $1 " ") { sub(/[.].*/, ""); printf "%s ", $0 }'
}

# host_kill SIGNAL SESSIONS [LEADERS]: fails if there was no process to signal.
host_kill() {
  pids=$(ps -A -o pid= -o sid= | awk -v sessions=" $2 " -v leaders="${3-}" \
    'index(sessions, " " $2 " ") && (leaders || $1 != $2) { print $1 }')
  [ -n "$pids" ] || return
  # shellcheck disable=SC2086  # one word each
  kill -s "$1" $pids 2>/dev/null
  return 0
}

# host_finish SESSIONS: the wrappers are killed last, so that they can record the end.
host_finish() {
  for step in 0 0 0 0 0 0 0 0 0 0 KILL 0; do
    sleep 1
    host_kill 0 "$1" too || return 0
    [ "$step" = 0 ] || host_kill KILL "$1"
  done
  host_kill KILL "$1" too
}

# host_cancel FINISH ID... FINISH is a script that calls host_finish, and outlives the link.
host_cancel() {
  finish=$1
  shift
  sessions=$(host_sessions "$@") || return
  { host_kill TERM "$sessions" too && host_kill CONT "$sessions" too; } || return 0
  host_detach /bin/sh -c "$finish" cjs-cancel "$sessions" >/dev/null 2>&1
}

# host_signal SIGNAL ID
host_signal() { host_kill "$1" "$(host_sessions "$2")" || { echo 'it is not running' && return 1; }; }

# Prints "host NAME CPUS GPUS MEMORY".
host_survey() {
  gpus=0
  for device in /dev/nvidia[0-9]*; do [ ! -e "$device" ] || gpus=$((gpus + 1)); done
  echo host "$(uname -n)" "$(getconf _NPROCESSORS_ONLN || nproc)" $gpus \
    "$(awk '/^MemTotal:/ { print $2 "kb" }' /proc/meminfo)"
}

host_on_node() { shift && "$@"; }

host_time_limit() { :; }
