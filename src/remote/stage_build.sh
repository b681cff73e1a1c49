# shellcheck shell=sh disable=SC2154
# What a winner needs to make its files. It runs in the copy's directory, $stage_home, with $stage_cache set.

stage_cached() {
  for stage_name; do
    [ -e "$stage_cache/$stage_name" ] || stage_fail "an input has gone from $stage_cache"
  done
}

stage_fail() {
  printf 'cjs: %s\n' "$1" >&2
  exit 1
}

# A build that was cut short left only copies of inputs.
stage_begin() {
  [ ! -e stage.built ] || exit 0
  stage_home=$PWD
  [ ! -e stage.begun ] || rm -rf files stage.in.*
  : >stage.begun
}

# stage_unpack DIRECTORY PACK... Both halves must succeed, and a full disk must not be able to hide a failure.
stage_unpack() (
  cd "$1" && shift || exit
  # BusyBox's tar applies it in spite of -p.
  umask 0
  stage_failed=$({ { cd "$stage_cache" && cat "$@" || echo yes >&3; } | tar xpf -; } 3>&1) && [ -z "$stage_failed" ]
)

# stage_await PID...
stage_await() {
  stage_status=0
  for stage_pid; do wait "$stage_pid" || stage_status=1; done
  return $stage_status
}

# stage_copy OBJECT PATH MODE TIME. Never a hard link, through which the job could write to the cache.
stage_copy() {
  cp "$stage_cache/$1" "$2" && chmod "$3" "$2" && TZ=UTC0 touch -t "$4" "$2"
}

# stage_move FROM TO, among the job's private files.
stage_move() {
  mkdir -p "${2%/*}" && rm -rf "$2" && mv "$1" "$2"
}

# stage_lend FROM TO USERS: as stage_move, to a path that others can see. The directory USERS has an entry for each
# job that needs the file, and USERS.made describes the file if one of them made it: see stage_return.
stage_lend() {
  mkdir -p "$3" && : >"$3/${stage_home##*/}" || return
  if [ ! -e "$2" ]; then
    mv "$1" "$3/${stage_home##*/}.new" || return
    [ -e "$2" ] || { mv "$3/${stage_home##*/}.new" "$2" && list_named "$2" >"$3.made"; return; }
    set -- "$3/${stage_home##*/}.new" "$2"
  fi
  diff -r "$1" "$2" >/dev/null 2>&1
  set -- "$1" "$2" $?
  rm -rf "$1"
  [ "$3" = 0 ] || stage_fail "cannot stage in $2: a different file is already there"
}

# Where times are in whole seconds, a change in this same second would not show.
stage_end() {
  if [ -d files ]; then tree_facts ./files; fi >stage.listing || return
  for stage_name in stage.listing stage.out.*.before; do
    stage_time=
    [ ! -s "$stage_name" ] || read -r _ _ _ stage_time _ <"$stage_name"
    case $stage_time in *.000000000) sleep 1 && break ;; esac
  done
  : >stage.built
}
