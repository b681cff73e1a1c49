# shellcheck shell=sh
# A PC's side of pipelines. Everything runs in its directory in the spool, which holds:
#   code.RUN/                     tree/ (the user's code), step.sh, and `ready` with the id of the boot that made them
#   step.RUN.ITEM.SEGMENT.SERIAL/ job, in/NAME, out/NAME, their checksums, log, pid, begun, ended
#   lock                          held by the step that computes; the others sleep on it
# Times are hundredths of a second since boot: that clock counts a suspend, and need not agree with the core's.

read_clock() {
  read -r clock _ </proc/uptime
  clock=${clock%.*}${clock#*.}
}

# The leader's own group goes last, because the caller may be in it.
end_session() {
  # shellcheck disable=SC2046  # one word each
  kill -s KILL -- $(ps -A -o pid= -o pgid= -o sid= | awk -v s="$1" '$3 == s && $2 != s { print $1 }') "-$1"
}

# Sets `pid`. Pids are used again, above all after a reboot.
is_running() { read -r pid <"$1/pid" && grep -qF "$1" "/proc/$pid/cmdline"; }

stop_steps() {
  for step; do
    if [ ! -s "$step/ended" ] && is_running "$step"; then
      echo closed 0 0 >"$step/ended"
      end_session "$pid"
      kill -s KILL "$pid"
    fi
  done 2>/dev/null
}

remove() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }; }

# start_step STEP CODE
start_step() {
  [ -s "$2/ready" ] || { echo "the code has gone from $PWD/$2" && return 1; }
  setsid sh "$2/step.sh" "$1" </dev/null >"$1/log" 2>&1 9<&- &
  echo $! >"$1/pid"
}

# Prints the clock, then for each step: "queued", "begun 0 CLOCK", "gone" or "OUTCOME DURATION CLOCK".
look_at_steps() {
  read_clock
  echo "$clock"
  for step; do
    state=gone
    if read -r pid <"$step/pid" && kill -0 "$pid"; then
      state=queued
      read -r line <"$step/begun" && state="begun 0 $line"
    fi
    read -r line <"$step/ended" && state=$line
    echo "$state"
  done 2>/dev/null
}

# is_intact STEP in|out. A power cut may have kept the record of a file and lost its content.
is_intact() (
  # shellcheck source=/dev/null disable=SC2154
  cd "$1" && . ./job && read -r sum <"$2.sum" && [ "$(cksum <"$2/$name")" = "$sum" ]
)

# Prints "NAME STATE" for all that is here.
take_stock() {
  for entry in code.* step.*; do
    if [ ! -d "$entry" ]; then
      continue
    elif is_running "$entry"; then
      echo "$entry running"
    elif grep -q "^ok " "$entry/ended" && is_intact "$entry" out; then
      echo "$entry computed"
    elif is_intact "$entry" in; then
      echo "$entry stopped"
    else
      echo "$entry other"
    fi
  done 2>/dev/null
}
