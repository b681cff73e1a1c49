# shellcheck shell=sh
# Runs on a PC that is being enrolled, as its lines come from the master: let_in, and then keep_key if all went well.

umask 077
keys=$HOME/.ssh/authorized_keys
added=

let_in() {
  grep -qsxF "$1" "$keys" && return
  mkdir -p "${keys%/*}" || exit
  [ ! -s "$keys" ] || [ -z "$(tail -c 1 "$keys")" ] || echo >>"$keys"
  added=$1
  printf '%s\n' "$1" >>"$keys" || exit
}

# In place, since the file may be a link or have a label of SELinux's.
take_out() {
  [ -n "$added" ] || return 0
  others=$(grep -vxF "$added" "$keys")
  [ $? -le 1 ] && printf '%s' "${others:+$others
}" >"$keys"
}

keep_key() {
  trap - EXIT
  echo "The master's key is in $keys. Take its line out to withdraw this PC."
}

trap 'take_out; exit 1' EXIT
trap exit HUP INT TERM
