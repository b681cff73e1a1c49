# shellcheck shell=sh
# Removes from the spool what is ours and is not needed.

# Prints "cache/NAME" for each input that a copy names. Fails if one that has yet to make its files may name more: a
# purge can remove or cut its list. A whole one defines build_files, which in earlier releases ends with stage_end.
named_inputs() {
  [ -d copies ] || { stage_is_absent ./copies; return; }
  copies=$(find copies -mindepth 2 -maxdepth 2 -type d ! -name '.*' ! -path 'copies/.*') || return
  printf '%s\n' "$copies" | while IFS= read -r copy; do
    [ -d "$copy/gate" ] || [ -e "$copy/inputs.sh" ] || continue
    if [ -L "$copy/gate/built" ] || [ -e "$copy/stage.built" ]; then echo "- $copy"; else echo "+ $copy"; fi
  done | awk '{
    list = substr($0, 3) "/inputs.sh"
    whole = 0
    while ((getline line <list) > 0) {
      if (line ~ /^stage_cached /) for (i = split(line, names, " "); i > 1; i--) print "cache/" names[i]
      if (line ~ /^build_files\(\) \{ .*; \}$/ || line == "stage_end") whole = 1
    }
    close(list)
    if ($1 == "+" && !whole) exit 1
  }'
}

# prune_spool SPOOL IN_USE [TEST...]: spares the paths in the lines of IN_USE, where a last * stands for all after a - or a
# dot, and those that fail find's tests.
prune_spool() {
  cd "$1" || return
  in_use=$2
  shift 2
  places=
  for place in moving cache/part; do [ ! -d "$place" ] || places="$places $place"; done
  if [ -d cache ] && named=$(named_inputs); then places="$places cache"; fi
  [ -n "$places" ] || return 0
  # shellcheck disable=SC2086  # a word each
  found=$(find $places -mindepth 1 -maxdepth 1 ! -path cache/part "$@") || return
  printf '%s\n' "$in_use" "${named-}" = "$found" | awk '
    $0 == "=" { listed = 1; next }
    !listed { spared[$0] = 1; next }
    { stem = $0; sub(/[-.].*/, "*", stem) }
    /^[a-z]*\/[-.\/a-z0-9]*$/ && !($0 in spared) && !(stem in spared)' |
    xargs -r sh -c 'rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@"; rm -rf "$@"; }' sh
}
