# shellcheck shell=sh
# The core's side of the gate, on the login node. Each function takes a copy's directory.

look() {
  echo "copy ${1##*/}"
  if [ -h "$1/gate/made" ] || [ -h "$1/gate/taken" ]; then
    QUOTING_STYLE=literal ls -ln "$1/gate/" && echo seen
  # A file system that is only unmounted or failing must not pass for a purged one.
  elif mkdir -p "${1%/*}/.trash" && mkdir "${1%/*}/.trash/probe.$$" && rmdir "${1%/*}/.trash/probe.$$"; then
    [ -h "$1/gate/made" ] || echo missing
  fi
}

# A purge by age takes `made` before any later record. Without it, the lack of a verdict proves nothing.
put() { [ ! -h "$1/gate/made" ] || ln -s "$3" "$1/gate/$2" 2>/dev/null; }

entrust() { put "$1" holder yes; look "$1"; }
grant() { put "$1" verdict go; look "$1"; }
revoke() { put "$1" verdict lose; look "$1"; }
seal() { put "$1" verdict lose || put "$1" taken sealed; look "$1"; }

retire() {
  echo "copy ${1##*/}"
  if [ -d "$1" ]; then
    rm -f "$1/job" "$1/gate/made"
    [ -d "${1%/*}/.trash" ] || mkdir "${1%/*}/.trash"
    mv "$1" "${1%/*}/.trash/" || rm -rf "$1"
  fi
  [ -d "$1" ] || echo retired
}
