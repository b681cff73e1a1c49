# shellcheck shell=sh
# A purge may take single files from what we keep on a cluster. Its seal says what it held: "FILES-BYTES", then perhaps
# ".CRC". That is stored as a link beside it, which purges of regular files spare.

stage_tally() {
  stage_listed=$(list_named "$1") || return
  printf '%s\n' "$stage_listed" | awk '
    !inside && /^[8a]/ { files++; if (/^8/) bytes += $2 }
    { inside = !/\/\/$/ }
    END { printf "%.0f-%.0f\n", files, bytes }'
}

stage_crc() (
  cd "${1%/*}" && stage_sums=$(find "./${1##*/}" -type f -exec cksum {} +) || exit
  printf '%s\n' "$stage_sums" | LC_ALL=C sort | cksum | sed 's/ .*//'
)

# stage_seal PATH SEAL
stage_seal() { rm -f "$1.cjs-seal" && ln -s "$2" "$1.cjs-seal"; }

# Prints "absent", or the tally of what is there and then its seal, if it has one.
stage_inspect() {
  if [ -e "$1" ]; then
    stage_tally "$1" && { [ ! -L "$1.cjs-seal" ] || readlink "$1.cjs-seal"; }
  elif stage_is_absent "$1"; then
    echo absent
  else
    ls -dL "$1" >/dev/null
    return 1
  fi
}

# stage_seal_now PATH [WITH_CRC]: seals what is there, and then prints as stage_inspect.
stage_seal_now() {
  stage_word=$(stage_tally "$1") || return
  [ -z "${2-}" ] || stage_word=$stage_word.$(stage_crc "$1") || return
  stage_seal "$1" "$stage_word" && stage_inspect "$1"
}
