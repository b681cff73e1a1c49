# shellcheck shell=sh disable=SC2154  # programs/settings sets idle_seconds
# Notices a person at a PC, with no more rights than any user has. In the PC's directory:
#   last_person  "BOOT CLOCK HOW": when one was last active
#   load         "CLOCK STRIKES TICKS PID...": what others_load gave at the last look
#   agent        the session of the core's login

# Sets `ago`. A terminal's time of access is that of its last input, to within 8 seconds. A new one has had none.
sense_typing() {
  ago=$({ date +%s && stat -c '%X %Z' /dev/pts/[0-9]* /dev/tty[0-9]*; } 2>/dev/null | awk '
    NR == 1 { now = $1 }
    NR > 1 && $1 > $2 && $1 > last { last = $1 }
    END { if (last) print (now > last ? now - last : 0) }')
  [ -n "$ago" ]
}

# A desktop that never reports being idle counts as in use until it is locked.
sense_desktop() {
  [ -d /run/systemd/seats ] && session=$(timeout 2 loginctl show-seat seat0 -p ActiveSession) && [ -n "${session#*=}" ] || return
  timeout 2 loginctl show-session "${session#*=}" -p Class -p Type -p IdleHint -p LockedHint | awk '
    /^(Class=user|Type=(x11|wayland|mir)|IdleHint=no|LockedHint=no)$/ { signs++ }
    END { exit signs != 4 }'
}

# Prints the CPU time of all programs, and of their children that have ended, but for cjs's sessions, the system's own
# and those that are nice. Then the pids of those that want a CPU now.
others_load() {
  read -r login <agent
  {
    grep -lsa -e CJS_AGENT= -e PBS_JOBID= -e CJS_ITEM= /proc/[0-9]*/environ
    cat /proc/[0-9]*/stat
  } | awk -v agent="$login" '
    /^\/proc/ { split($0, path, "/"); marked[path[3]]; next }
    { pid = $1; is_system = pid == 1 || $2 ~ /^\((sshd|systemd\)|cjs-core)/; sub(/.*\) /, "") }
    pid in marked || pid == agent { ours[$4] }
    !is_system && $17 <= 0 && $21 > 0 { ticks[$4] += $12 + $13 + $14 + $15; if ($1 == "R") ready[$4] = ready[$4] " " pid }
    END {
      for (session in ticks) if (!(session in ours)) { sum += ticks[session]; pids = pids ready[session] }
      printf "%.0f%s\n", sum, pids
    }'
}

# Half a CPU, or a program that still wants one, at two looks in a row: a session that comes or goes makes the sum jump
# once. A tick is the clock's unit.
sense_load() {
  read -r since strikes before were_ready <load || since=0 strikes=0 before=0 were_ready=
  span=$((cjs_now - since))
  if [ "$span" -ge 150 ] || [ "$span" -lt 0 ]; then
    sample=$(others_load)
    # shellcheck disable=SC2086  # numbers
    set -- ${sample:-0}
    is_busy=$((2 * ($1 - before) > span))
    shift
    for ready; do
      case " $were_ready " in *" $ready "*) is_busy=1 ;; esac
    done
    strikes=$((is_busy && span > 0 && span < 1000 ? strikes + 1 : 0))
    echo "$cjs_now $strikes ${sample:-0}" >load
  fi
  [ "$strikes" -ge 2 ]
}

# Sets `person`, to how one was noticed, and `idle_in`. Fails if the PC is idle.
recall_person() {
  cjs_read_clock
  read -r boot </proc/sys/kernel/random/boot_id
  { read -r its_boot active person <last_person && [ "$its_boot" = "$boot" ]; } 2>/dev/null || person='' active=0
  idle_in=$((idle_seconds - (cjs_now - active) / 100))
  [ -n "$person" ] && [ "$idle_in" -gt 0 ] && return
  person='' idle_in=0
  return 1
}

note_person() { echo "$boot $1 $2" >"person.$$" && mv -f "person.$$" last_person; }

# As recall_person, after a look.
sense_person() {
  recall_person
  [ "$idle_seconds" -gt 0 ] || return
  if sense_load; then
    note_person "$cjs_now" "other programs are busy"
  elif sense_desktop; then
    note_person "$cjs_now" "its desktop is in use"
  elif sense_typing && [ $((idle_seconds - ago)) -gt "$idle_in" ]; then
    note_person $((cjs_now - ago * 100)) "typing at a terminal"
  fi 2>/dev/null
  recall_person
}
