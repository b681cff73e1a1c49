# shellcheck shell=sh
# Jobs on a machine with no scheduler. A job is a session, led by its wrapper.
# Its id is PID.TOKEN, and counts only while that process has that token as its last argument: pids are used again.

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

# host_cancel ID...: sets $sessions. It exits if none is left for host_finish.
host_cancel() {
  sessions=$(host_sessions "$@") || exit
  { host_kill TERM "$sessions" too && host_kill CONT "$sessions" too; } || exit 0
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
