# shellcheck shell=sh
# The core's side of the gate, on the login node; docs/architecture.md describes it. It is sent after gate_look.sh.
# Each function takes a copy's directory, and some the number of its ticket.

# move DIRECTORY TO FROM...: renames the ticket, which can have only one of those names. They are tried in the order in
# which it takes them, so that it cannot slip past.
move() {
  gate=$1/gate to=$2
  shift 2
  for from; do
    for ticket in "$gate"/$from; do
      [ ! -h "$ticket" ] || ! mv -f "$ticket" "$gate/$to" || return 0
    done
  done
}

# A gate of format 1 has no ticket, but links that are each written once. Without `made`, they prove nothing.
put() { [ ! -h "$1/gate/made" ] || ln -s "$3" "$1/gate/$2" 2>/dev/null; }

shut() {
  move "$1" lost=sealed 'ticket.*' 'holder.*' go 'taken=*'
  put "$1" verdict lose || put "$1" taken sealed
}

entrust() { move "$1" "holder.$2" "ticket.$2"; put "$1" holder yes; look "$1"; }
demote() { move "$1" "ticket.$(($2 + 1))" "ticket.$2" "holder.$2"; put "$1" verdict lose; look "$1"; }
grant() { move "$1" go "ticket.$2" "holder.$2"; put "$1" verdict go; look "$1"; }
revoke() { move "$1" lost=revoked 'ticket.*' 'holder.*'; put "$1" verdict lose; look "$1"; }
seal() { shut "$1"; look "$1"; }

# Removes the directory, whatever it holds.
discard() {
  echo "copy ${1##*/}"
  if [ -d "$1" ]; then
    rm -f "$1/job" "$1/gate/made"
    [ -d "${1%/*}/.trash" ] || mkdir "${1%/*}/.trash"
    mv "$1" "${1%/*}/.trash/" || rm -rf "$1"
  fi
  [ -d "$1" ] || echo retired
}

may_have_run() {
  for record in "$1"/gate/lost=*; do [ ! -h "$record" ] || return 1; done
  [ ! -h "$1/gate/made" ] || [ -h "$1/gate/start.1" ] || return 1
  [ -e "$1/stdout" ] || [ -e "$1/stderr" ] || [ -e "$1/files" ]
}

# Removes a loser's directory. The gate has the last word on whether it lost.
retire() {
  shut "$1"
  if may_have_run "$1"; then
    printf 'copy %s\nkept\n' "${1##*/}"
  else
    rm -f "${1%/*}/.site/${1##*/}.out" "${1%/*}/.site/${1##*/}.err"
    discard "$1"
  fi
}
