# shellcheck shell=sh disable=SC2154  # `job` sets name, command, directory, mask, open_seconds and timeout_seconds
# One step, in a session of its own, after pipeline_pc.sh. It needs the core for nothing, not even to stop in time.

step=$PWD/$1
exec 9>>lock
cd "$step" || exit
# shellcheck source=/dev/null
. ./job

# end_step OUTCOME. The first one recorded stands.
end_step() {
  read_clock
  read -r since 2>/dev/null <begun || since=$clock
  [ -s ended ] || echo "$1 $((${finished:-$clock} - since)) ${finished:-$clock}" >ended
  end_session $$
}

# end_after SECONDS OUTCOME
end_after() {
  read_clock
  deadline=$((clock + $1 * 100))
  while left=$(((deadline - clock + 99) / 100)) && [ "$left" -gt 0 ]; do
    sleep $((left > 5 ? 5 : left))
    read_clock
  done
  end_step "$2"
}

[ -z "$open_seconds" ] || end_after "$open_seconds" closed 9>&- &
cksum <"in/$name" >in.sum
flock 9 || end_step unlocked
read_clock
echo "$clock" >begun
[ "$timeout_seconds" = 0 ] || end_after "$timeout_seconds" timeout 9>&- &
(
  unset CJS_AGENT LC_ALL
  export IN="$step/in/$name" OUT="$step/out/$name" TMPDIR="$step/tmp" CJS_ITEM="$name"
  umask "$mask"
  cd "$directory" && exec /bin/sh -ec "$command"
) 9>&-
status=$?
read_clock
finished=$clock
exec 9>&-
[ "$status" = 0 ] || end_step "exit.$status"
[ -f "out/$name" ] || end_step nothing
# A link would lead to what is about to be removed.
[ ! -h "out/$name" ] || { cp -L "out/$name" linked && mv -f linked "out/$name"; } || end_step unreadable
cksum <"out/$name" >out.sum || end_step unreadable
end_step ok
