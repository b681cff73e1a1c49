# shellcheck shell=sh
# Looks at a job's files and at the spool for the user. Of the PATHs that a function is given, the first that exists counts.

# browse_list DEPTH PATH...: its own file_facts, links followed, and then those of what it holds: `all` or `near`.
browse_list() {
  depth=$1
  shift
  for path; do
    [ -e "$path" ] || continue
    path=$(readlink -f "$path" && echo .) && path=${path%?.} && file_facts "$path" || return
    [ -d "$path" ] || return 0
    echo 'below//'
    {
      cd "$path" && [ -r . ] && if [ "$depth" = all ]; then tree_facts .; else file_facts ./* ./.[!.]* ./..?*; fi
    } 2>/dev/null || echo 'failed//'
    return 0
  done
}

# browse_read BLOCK COUNT PATH...: a line with its size, and those blocks of 4 KiB. Nothing if there is no such file.
browse_read() {
  block=$1 count=$2
  shift 2
  for path; do
    [ -e "$path" ] || continue
    [ -f "$path" ] || { echo 'it is not a regular file'; return 1; }
    [ -r "$path" ] || { echo 'Permission denied'; return 1; }
    {
      # shellcheck disable=SC2012  # only the size is taken
      BLOCK_SIZE=1 LS_BLOCK_SIZE=1 ls -dLln "$path" | { read -r _ _ _ _ size _ && echo "$size"; } &&
        dd bs=4096 skip="$block" count="$count" <"$path"
    } 2>/dev/null
    return 0
  done
}

# browse_usage SPOOL CLUSTER: "KILOBYTES INODES PATH" for each copy's directory and each job's outputs that stayed, and
# for the other parts of the spool. A file with several names counts once, for the first of the places.
browse_usage() {
  cd "$1" || return
  du -ak stayed cache/d-* "copies/$2" flows pipelines cache moving 2>/dev/null | awk '
    {
      size = $1
      sub(/^[0-9]*[ \t]*/, "")
      levels = split($0, name, "/")
      depth = name[1] == "copies" ? 3 : 2
      if (levels < depth) next
      part = name[1]
      if (part == "stayed" || part == "copies") part = part "/" name[depth]
      if (part == "cache" && name[2] ~ /^d-/) part = "cache/d-"
      inodes[part]++
      if (levels == depth) sizes[part] += size
    }
    END { for (part in inodes) printf "%.0f %.0f %s\n", sizes[part], inodes[part], part }'
}

# browse_remove SPOOL PATH
browse_remove() { cd "$1" && { rm -rf "$2" 2>/dev/null || { chmod -R u+rwx "$2"; rm -rf "$2"; }; }; }
