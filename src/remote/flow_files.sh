# shellcheck shell=sh
# What a flow does with its files on a cluster.

# flow_digest PATH: of its content, through links, as flow/engine/digests.cpp makes it. A directory's starts with d.
flow_digest() (
  export LC_ALL=C
  flow_path=$1
  if command -v sha256sum >/dev/null; then
    set -- sha256sum
  elif command -v shasum >/dev/null; then
    set -- shasum -a 256
  else
    set -- cksum
  fi
  [ -d "$flow_path" ] || { "$@" <"$flow_path"; exit; }
  cd "$flow_path" && printf d || exit
  { find -L . ! -type f; find -L . -type f -exec "$@" {} +; } 2>&1 |
    sed 's/^\([0-9a-f]\{32\}\)[0-9a-f]\{32\} /\1 /' | sort | "$@"
)

# flow_replace NEW PATH OLD: what was at PATH is then at OLD. It can be repeated.
flow_replace() {
  [ -e "$1" ] || { ls -d "$2" >/dev/null; return; }
  if [ -e "$2" ] || [ -L "$2" ]; then
    rm -rf "$3" && { { [ -f "$1" ] && [ -f "$2" ] && ln "$2" "$3" 2>/dev/null; } || mv "$2" "$3"; } || return
  fi
  mv -f "$1" "$2"
}
