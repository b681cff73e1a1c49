# shellcheck shell=sh
# What a flow does with its files on a cluster.

# flow_digest PATH WORD...: of its content, through links, as flow/engine/digests.cpp makes it. A directory's starts
# with d, and the words have `find` pass over what does not count.
# shellcheck disable=SC2086  # $flow_sum is a command's words
flow_digest() (
  export LC_ALL=C
  flow_path=$1
  shift
  if command -v sha256sum >/dev/null; then
    flow_sum=sha256sum
  elif command -v shasum >/dev/null; then
    flow_sum='shasum -a 256'
  else
    flow_sum='cksum'
  fi
  [ -d "$flow_path" ] || { $flow_sum <"$flow_path"; exit; }
  cd "$flow_path" && printf d || exit
  { find -L . "$@" ! -type f -print; find -L . "$@" -type f -exec $flow_sum {} +; } 2>&1 |
    sed 's/^\([0-9a-f]\{32\}\)[0-9a-f]\{32\} /\1 /' | sort | $flow_sum
)

# flow_replace NEW PATH OLD: what was at PATH is then at OLD. It can be repeated.
flow_replace() {
  [ -e "$1" ] || { ls -d "$2" >/dev/null; return; }
  if [ -e "$2" ] || [ -L "$2" ]; then
    rm -rf "$3" && { { [ -f "$1" ] && [ -f "$2" ] && ln "$2" "$3" 2>/dev/null; } || mv "$2" "$3"; } || return
  fi
  mv -f "$1" "$2"
}
