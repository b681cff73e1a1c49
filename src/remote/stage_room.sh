# shellcheck shell=sh

# stage_free_kilobytes DIRECTORY: prints nothing if df does not tell.
stage_free_kilobytes() {
  df -Pk "$1" 2>/dev/null | sed -n '2s/.* [1-9][0-9]*  *[0-9][0-9]*  *\([0-9][0-9]*\)  *[0-9]*% .*/\1/p'
}

# stage_reserve KILOBYTES, in the copy's directory: fails unless a private copy of that size fits. A build announces
# itself as the link stage.room.KILOBYTES, so that those that begin together do not count the same free space. Beside
# other jobs' files, half as much again must stay free for their results.
stage_reserve() {
  for stage_try in 1 2 3 4 5 6 7 8; do
    ln -s yes "stage.room.$1" || return
    stage_own=$1 stage_others=-$1
    for stage_name in ../*/stage.room.*; do stage_others=$((stage_others + ${stage_name##*.})); done
    for stage_name in ../*/files; do [ ! -d "$stage_name" ] || stage_own=$(($1 * 3 / 2)); done
    [ "$stage_others" = 0 ] || stage_own=$(($1 * 3 / 2))
    stage_free=$(stage_free_kilobytes .)
    if [ -z "$stage_free" ] || [ "$stage_free" -ge $((stage_own + stage_others)) ]; then return 0; fi
    rm -f "stage.room.$1"
    [ "$stage_others" != 0 ] || break
    # All may have stepped back at once, so each waits for a time of its own.
    sleep "0.$(echo "$PWD $stage_try" | cksum | cut -c 3-4)" 2>/dev/null || sleep 1
  done
  stage_fail 1 "no room in the spool: the job's files need $stage_own kB, and $stage_free kB are free"
}
