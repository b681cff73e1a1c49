# shellcheck shell=sh disable=SC2154,SC2034,SC3045
# Tells the processes of jobs apart that share an allocation, and runs a job under its slot's keeper (slots.sh).
# A login shell may read this after its profile, so it counts on no PATH.
#
# Jobs stay in the allocation's session, where the site can count, suspend and kill them. Each has a MARK instead: a
# number that its processes inherit as their limit on file locks. Linux shows that limit but has long stopped applying
# it, and it survives setsid and a cleared environment. Elsewhere the mark is a variable.
# A task's mark is $cjs_task and then 100. What it runs under a time limit is a PART, and has a higher ending.

# In hundredths of a second, with no process.
cjs_read_clock() {
  if [ -r /proc/uptime ] && read -r cjs_now cjs_rest </proc/uptime; then
    cjs_now=$((${cjs_now%.*} * 100 + 1${cjs_now#*.} - 100))
  else
    cjs_now=$(($(command -p date +%s) * 100))
  fi
}

cjs_choose_marks() {
  cjs_marks=limit
  (cjs_mark 12345678901234567 && grep -q 'locks  *12345678901234567 ' /proc/self/limits) || cjs_marks=variable
}

cjs_mark() {
  case $cjs_marks in
    limit) ulimit -S -x "$1" || ulimit -S -w "$1" ;;
    *) export CJS_MARK="$1" ;;
  esac 2>/dev/null
}

# cjs_list_marked PATTERN: prints "PID MARK" for each process whose whole mark matches.
cjs_list_marked() {
  if [ "$cjs_marks" = limit ]; then
    command -p grep "^Max file locks  *$1 " /dev/null /proc/[0-9]*/limits |
      while IFS='/: ' read -r cjs_rest cjs_rest cjs_pid cjs_rest cjs_rest cjs_rest cjs_rest cjs_found cjs_rest; do
        echo "$cjs_pid $cjs_found"
      done
  else
    command -p ps axeww -o pid= -o command= | command -p sed -n "s/\$/ /; s/^ *\([0-9]*\) .* CJS_MARK=\($1\) .*/\1 \2/p"
  fi
}

# cjs_signal_marked SIGNAL PATTERN: fails if there is no such process.
cjs_signal_marked() {
  cjs_marked=$(cjs_list_marked "$2" | while read -r cjs_pid cjs_rest; do kill -s "$1" "$cjs_pid" && echo "$cjs_pid"; done)
  [ -n "$cjs_marked" ]
}

# Until none has forked meanwhile. The dead are listed until they are reaped.
cjs_kill_marked() {
  cjs_killed=
  while cjs_signal_marked KILL "$1" && [ "$cjs_marked" != "$cjs_killed" ]; do cjs_killed=$cjs_marked; done
}

cjs_read_last_pid() { read -r cjs_rest cjs_rest cjs_rest cjs_rest cjs_last_pid </proc/loadavg || cjs_last_pid=0; }

# cjs_has_mark PID PATTERN
cjs_has_mark() {
  [ "$cjs_marks" = limit ] || return 0
  # shellcheck disable=SC2254  # a pattern
  while read -r cjs_rest cjs_rest cjs_name cjs_found cjs_rest; do
    case $cjs_name:$cjs_found in locks:$2) return 0 ;; esac
  done <"/proc/$1/limits"
  return 1
}

# cjs_may_have_left LAST_PID PATTERN: looks only at the processes that were made since, which spares a short job the
# search of all. One of ours is in our group, or in a new one.
cjs_may_have_left() {
  cjs_read_last_pid
  [ $((cjs_last_pid > $1 && cjs_last_pid < $1 + 500)) = 1 ] || return 0
  cjs_pid=$1
  while [ $((cjs_pid += 1)) -le "$cjs_last_pid" ]; do
    { [ -d "/proc/$cjs_pid" ] && read -r cjs_rest cjs_name cjs_rest cjs_rest cjs_found cjs_rest <"/proc/$cjs_pid/stat"; } ||
      continue
    case $cjs_name:$cjs_found in *'):'[0-9]*) ;; *) cjs_found=$cjs_group ;; esac
    [ $((cjs_found != cjs_group && (cjs_found <= $1 || cjs_found > cjs_last_pid))) = 1 ] ||
      ! cjs_has_mark "$cjs_pid" "$2" || return 0
  done
  return 1
}

# cjs_end_leftovers LAST_PID PATTERN. One that only passes on the job's output, as tee does, gets a moment for that.
cjs_end_leftovers() {
  cjs_may_have_left "$1" "$2" && cjs_signal_marked 0 "$2" || return 0
  command -p sleep 0.2
  cjs_kill_marked "$2"
}

# The slot's files are one line each, written in place: that is quick, and works on a full disk.
# cjs_announce MARK DEADLINE PART
cjs_announce() { echo "$1 $2 $3 $cjs_task_name" 1<>"$cjs_slot"; }

# Sets cjs_closed to why no more may start, if so.
cjs_is_closed() {
  read -r cjs_closed <"${cjs_slot%/*}/closed" || cjs_closed=broken
  [ "$cjs_closed" != no ]
}

# Sets cjs_cpu to the hundredths of a second that a file from `times` gives for the children.
cjs_read_cpu() {
  cjs_cpu=0
  { read -r cjs_rest && read -r cjs_user cjs_system; } <"$1" || return 0
  for cjs_rest in "$cjs_user" "$cjs_system"; do
    case $cjs_rest in [0-9]*m[0-9]*[.,][0-9][0-9]*s) ;; *) continue ;; esac
    cjs_found=${cjs_rest#*m}
    cjs_name=${cjs_found%[.,]*} cjs_found=${cjs_found#*[.,]}
    [ "$cjs_name" = 0 ] || cjs_name=${cjs_name#0}
    cjs_cpu=$((cjs_cpu + ${cjs_rest%%m*} * 6000 + cjs_name * 100 + 1${cjs_found%"${cjs_found#??}"} - 100))
  done
}

# Sets cjs_cause: what the keeper has ended the part for; or `terminated`, if the allocation has had a SIGTERM.
# A job may send that to its own group, so the keeper must have had it too.
cjs_find_cause() {
  read -r cjs_found cjs_cause <"$cjs_slot.why" && [ "$cjs_found" = "$cjs_part_mark" ] && return
  cjs_cause=finished
  # The script may have had its SIGTERM a moment before we get ours.
  case $cjs_part_status-${cjs_terminated-} in 137- | 143-) command -p sleep 0.1 ;; esac
  [ -n "${cjs_terminated-}" ] || return 0
  for cjs_rest in 1 2 3 4 5 6 7 8 9 10; do
    cjs_is_closed && [ "$cjs_closed" = terminated ] && cjs_cause=terminated && return
    command -p sleep 0.1
  done
  cjs_terminated=''
}

# cjs_run_part NUMBER PART SECONDS COMMAND...: NUMBER is from 1 to 899, and 0 SECONDS is no limit. The command must give
# $cjs_part_mark to what it starts. Sets cjs_cause, cjs_part_status, and cjs_usage to "SECONDS,CPU_TIME".
cjs_run_part() {
  cjs_part_mark=$cjs_task$((100 + $1))
  cjs_read_clock
  cjs_part_began=$cjs_now
  cjs_announce "$cjs_part_mark" $(($3 == 0 ? 0 : cjs_now + $3 * 100 + 50)) "$2"
  shift 3
  times 1<>"$cjs_slot.before"
  cjs_read_last_pid
  cjs_part_pid=$cjs_last_pid
  "$@"
  cjs_part_status=$?
  # ksh counts signals from 256.
  [ "$cjs_part_status" -le 256 ] || cjs_part_status=$((cjs_part_status - 128))
  cjs_read_clock
  cjs_cpu=0 cjs_usage=0
  if [ $((cjs_now - cjs_part_began)) -ge 20 ]; then
    times 1<>"$cjs_slot.after"
    cjs_read_cpu "$cjs_slot.before"
    cjs_usage=$cjs_cpu
    cjs_read_cpu "$cjs_slot.after"
  fi
  # The seconds that the clock has ticked add up rightly over many short jobs, as rounded ones would not.
  cjs_usage=$((cjs_now / 100 - cjs_part_began / 100)),0m$(((cjs_cpu - cjs_usage) / 100))s
  cjs_announce "${cjs_task}100" 0 -
  cjs_end_leftovers "$cjs_part_pid" "$cjs_part_mark"
  cjs_find_cause
}
