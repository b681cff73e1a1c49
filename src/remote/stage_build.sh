# shellcheck shell=sh disable=SC2154
# What a winner needs to make its files. It runs in the copy's directory, with $stage_cache set, and with the job's own
# steps defined (stage/recipe.cpp). The files grow in stage.new, so a directory `files` is always a whole one.

# stage_fail STATUS CAUSE
stage_fail() {
  printf 'cjs: %s\n' "$2" >&2
  exit "$1"
}

# stage_cached NAME...: a parcel's name starts with its size. What else is cached has checks of its own.
stage_cached() {
  for stage_name; do
    shift
    case $stage_name in [der]-*) ;; *) set -- "$@" "./$stage_name" ;; esac
  done
  [ $# != 0 ] || return 0
  stage_facts=$(cd "$stage_cache" && file_facts "$@" 2>/dev/null) stage_right=0
  # shellcheck disable=SC2086  # five words for each
  set -- $# $stage_facts
  stage_count=$1
  shift
  while [ $# -ge 5 ]; do
    case $5 in "./$2-"*) stage_right=$((stage_right + 1)) ;; esac
    shift 5
  done
  [ "$stage_right" = "$stage_count" ] || stage_fail 4 "an input in $stage_cache has gone or is cut short"
}

# stage_whole PATH [TALLY]
stage_whole() {
  [ -e "$1" ] || stage_fail 4 "$1 has gone"
  [ $# = 1 ] || [ "$(stage_tally "$1" 2>/dev/null)" = "$2" ] || stage_fail 4 "part of $1 has gone"
}

# stage_intact CRC.NAME... What is damaged is removed, so that it is sent again.
stage_intact() {
  stage_wanted=" $* "
  for stage_name; do
    shift
    set -- "$@" "${stage_name#*.}"
  done
  stage_sums=$(cd "$stage_cache" && cksum "$@") || exit 1
  stage_damaged=
  # shellcheck disable=SC2086  # three words for each
  set -- $stage_sums
  while [ $# -ge 3 ]; do
    case $stage_wanted in *" $1.$3 "*) ;; *) stage_damaged=yes && rm -f "$stage_cache/$3" ;; esac
    shift 3
  done
  [ -z "$stage_damaged" ] || stage_fail 4 "an input in $stage_cache was damaged"
}

# stage_intact_copy PATH SEAL: likewise.
stage_intact_copy() {
  stage_sum=$(stage_crc "$1") || exit 1
  [ "$stage_sum" != "${2#*.}" ] || return 0
  stage_remove "$1"
  stage_fail 4 "$1 was damaged"
}

# stage_unpack DIRECTORY PACK... Both halves must succeed, and a full disk must not be able to hide a failure.
stage_unpack() (
  cd "$1" && shift || exit
  # BusyBox's tar applies it in spite of -p.
  umask 0
  [ $# != 1 ] || exec tar xpf - <"$stage_cache/$1"
  stage_failed=$({ { cd "$stage_cache" && cat "$@" || echo yes >&3; } | tar xpf -; } 3>&1) && [ -z "$stage_failed" ]
)

# The same for packs of directories. Where a site has new files inherit its group, tar has just undone that.
stage_unpack_directories() {
  stage_unpack "$@" && { [ ! -g "$1" ] || find "$1" -type d -exec chmod g+s {} +; }
}

# stage_await PID...
stage_await() {
  stage_status=0
  for stage_pid; do wait "$stage_pid" || stage_status=1; done
  return $stage_status
}

# stage_copy OBJECT PATH MODE TIME. Never a hard link, through which the job could write to the cache.
stage_copy() {
  cp "$stage_cache/$1" "$2" && chmod "$3" "$2" && TZ=UTC0 touch -m -t "$4" "$2"
}

# stage_link TARGET PATH
stage_link() {
  [ -d "${2%/*}" ] || mkdir -p "${2%/*}" || return
  if [ -e "$2" ] || [ -L "$2" ]; then rm -rf "$2"; fi
  ln -s "$1" "$2"
}

# stage_bait DIRECTORY FILES_TIME DIRECTORIES_TIME SIZE. The large file is one hole, and may be over a limit.
stage_bait() {
  true >"$1/small" || return
  [ "$4" = 0 ] || (trap '' XFSZ && dd if=/dev/null of="$1/large" bs=1 seek="$4") 2>/dev/null
  TZ=UTC0 touch -c -m -t "$2" "$1/small" "$1/large" && TZ=UTC0 touch -m -t "$3" "$1/empty"
}

# A data set grows in DIRECTORY.new, on the login node.
# stage_begin_data_set DIRECTORY PARENT...
stage_begin_data_set() { stage_remove "$1" "$1.new" "$1.cjs-seal" && shift && mkdir -p "$@"; }

# stage_share OBJECT PATH MODE: as stage_copy, but it takes no room, and keeps the time that a purge goes by.
stage_share() { { ln "$stage_cache/$1" "$2" 2>/dev/null || cp "$stage_cache/$1" "$2"; } && chmod "$3" "$2"; }

stage_end_data_set() { chmod -R a-w "$1.new" && chmod u+w "$1.new" && mv "$1.new" "$1"; }

# stage_move FROM TO, among the job's private files.
stage_move() {
  mkdir -p "${2%/*}" && rm -rf "$2" && mv "$1" "$2"
}

# stage_note N PATH: what is at a stage-out file's path before the script. An empty record vouches for nothing.
stage_note() {
  if stage_is_absent "$2"; then echo 'absent//'; else list_named "$2" 2>/dev/null || :; fi >"stage.out.$1.before"
}

# Where times are in whole seconds, a change in this same second would not show.
stage_end() {
  { [ ! -d files ] || tree_facts ./files; } >stage.listing && echo 'end//' >>stage.listing || return
  for stage_name in stage.listing stage.out.*.before; do
    stage_time=
    [ ! -s "$stage_name" ] || read -r _ _ _ stage_time _ <"$stage_name"
    case $stage_time in *.000000000) sleep 1 && break ;; esac
  done
  true >stage.built
}

# The cache is checked while it is copied, and nothing is shown to others until it has passed.
stage_attempt() {
  if [ -e stage.new ] || [ -e stage.in.0 ]; then stage_remove stage.new stage.in.*; fi
  [ "$1" = 0 ] || { rm -f stage.room.* && stage_reserve "$1"; } || exit 1
  (stage_check) &
  stage_checker=$!
  (stage_make)
  stage_made=$?
  wait "$stage_checker" || exit
  [ "$stage_made" = 0 ] && stage_lend_all && { [ ! -d stage.new ] || mv stage.new files; } || exit 1
  stage_note_all && stage_end || exit 1
  [ "$1" = 0 ] || rm -f stage.room.*
}

# stage_build KILOBYTES; with 0, the free space is not asked.
stage_build() (
  [ ! -e stage.built ] && [ ! -d files ] || exit 0
  export LC_ALL=C
  stage_said=$(stage_attempt "$1" 2>&1) && exit 0
  stage_status=$?
  { stage_return_all; stage_remove files stage.*; } 2>/dev/null
  case $stage_status in
    3 | 4) ;;
    *) stage_lack=$(inputs_present 2>&1) || { stage_status=4 && stage_said=$stage_lack; } ;;
  esac
  stage_said=$(printf '%s\n' "${stage_said##*cjs: }" | sed 1q)
  stage_fail "$stage_status" "${stage_said:-the files of the job cannot be made}"
)
