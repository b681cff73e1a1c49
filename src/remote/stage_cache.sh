# shellcheck shell=sh disable=SC2086  # lists of parcels are split and expanded; their names hold nothing special
# Fills the cache of inputs. A parcel grows in CACHE/part, and moves up into CACHE once its checksum is right.

# stage_cache_list CACHE WANTED OTHERS: file_facts for what matches either list of patterns. What is wanted is touched,
# so that pruning spares it.
stage_cache_list() {
  [ -d "$1/part" ] || mkdir -p "$1/part" || exit
  cd "$1" || exit
  wanted=$2 others=$3
  set --
  for n in $wanted; do [ ! -f "$n" ] || set -- "$@" "./$n"; done
  [ $# = 0 ] || touch -c "$@"
  for n in $others; do [ ! -f "$n" ] || set -- "$@" "./$n"; done
  [ $# = 0 ] || file_facts "$@" 2>/dev/null || :
}

# stage_cache_room CACHE KILOBYTES: fails if df shows that so much cannot fit. Parts that are there may count towards it.
stage_cache_room() {
  free=$(stage_free_kilobytes "$1")
  [ -n "$free" ] && [ "$free" -lt "$2" ] || return 0
  begun=$(du -sk "$1/part" 2>/dev/null | cut -f 1)
  [ $((free + ${begun:-0})) -lt "$2" ] || return 0
  echo "No space left for the job's inputs: they need $2 kB, and $free kB are free" >&2
  return 1
}

# stage_cache_receive CACHE: the payload is a tar archive of parts.
stage_cache_receive() { cd "$1/part" && with_payload tar xmf -; }

# stage_cache_commit CACHE PARTS SUMS PACKS [PART NAME]... If cksum of PARTS does not print SUMS, it removes the damaged
# parts and exits 3. Otherwise PACKS move up under their own names, and each other PART as NAME.
stage_cache_commit() {
  cd "$1/part" || exit
  got=$(cksum $2 2>/dev/null)
  if [ "$got" != "$3" ]; then
    printf '%s\n' "$3" "$got" | sort | uniq -u | while read -r _ _ n; do rm -f "$n"; done
    exit 3
  fi
  [ -z "$4" ] || mv -f $4 .. || exit
  shift 4
  while [ $# -gt 0 ]; do
    mv -f "$1" "../$2" || exit
    shift 2
  done
}

# stage_cache_drop CACHE PARTS
stage_cache_drop() { cd "$1/part" && echo "$2" | xargs rm -f; }

# stage_cache_reserve DIRECTORY, for another cluster's file.
stage_cache_reserve() { mkdir -p "$1" && touch "$1"; }
