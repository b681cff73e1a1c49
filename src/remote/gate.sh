# shellcheck shell=sh
# The core's side of the gate, on the login node; docs/architecture.md describes it. It uses gate_look.sh.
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
pass_on() { move "$1" "lost=passed,$2" 'ticket.*'; look "$1"; }
seal() { shut "$1"; look "$1"; }

# offer DIRECTORY PACK.RANK.SECONDS: see runner.sh. It is only a hint; whoever renames the ticket runs the job.
offer() {
  [ -d "${1%/*}/.offers" ] || mkdir "${1%/*}/.offers"
  if [ ! -h "$1/gate/holder.0" ] || true >"${1%/*}/.offers/$2.${1##*/}"; then echo obeyed; fi
  look "$1"
}

# tell_outlook DIRECTORY WORD: see runner.sh. It starts no process.
tell_outlook() { { echo "$2" 1<>"$1/outlook"; } 2>/dev/null || :; }

# order DIRECTORY NAME...: for the runner that has the job. A second name for a file takes no inode.
order() {
  gate=$1/gate
  shift
  for name; do
    [ ! -d "$gate" ] || [ -e "$gate/$name" ] || true 2>/dev/null >"$gate/$name" || ln "${gate%/*}/job" "$gate/$name" || return
  done
}

# cancel DIRECTORY NAME...
cancel() { ! order "$@" || echo obeyed; look "$1"; }

# lose_members DIRECTORY INDEX...: see bundle.sh.
lose_members() {
  tickets=$1/bundle.tickets
  shift
  for index; do [ ! -e "$tickets/$index" ] || mv -f "$tickets/$index" "$tickets/$index=lost"; done
}

# If that leaves none, and no runner has the bundle yet, one rename does for all.
revoke_members() {
  for ticket in "$1"/bundle.tickets/*; do
    case ${ticket##*/} in *=lost) ;; *) case " $* " in *" ${ticket##*/} "*) ;; *) ticket= && break ;; esac ;; esac
  done
  [ -z "$ticket" ] || move "$1" lost=revoked 'holder.*'
  [ -h "$1/gate/lost=revoked" ] || lose_members "$@"
  look "$1"
}

seal_members() {
  shut "$1"
  [ -h "$1/gate/lost=sealed" ] || lose_members "$@"
  look "$1"
}

# Fails if none of its members has begun, and then none can.
shut_bundle() {
  for ticket in "$1"/bundle.tickets/*; do
    case ${ticket##*/} in *=*) ;; *) lose_members "$1" "${ticket##*/}" ;; esac
  done
  for ticket in "$1"/bundle.tickets/*; do
    case ${ticket##*/} in *=lost) ;; *) return 0 ;; esac
  done
  return 1
}

# Removes what a wrapper or a runner goes by, from each directory.
disarm() {
  for directory; do
    shift
    set -- "$@" "$directory/job" "$directory/gate/made" "${directory%/*}"/.offers/*."${directory##*/}"
  done
  rm -f "$@"
}

# discard DIRECTORY...: removes them, whatever they hold. They have one parent.
discard() {
  disarm "$@"
  { [ -d "${1%/*}/.trash" ] || mkdir "${1%/*}/.trash"; } && mv "$@" "${1%/*}/.trash/" 2>/dev/null
  for directory; do
    echo "copy ${directory##*/}"
    [ ! -d "$directory" ] || rm -rf "$directory"
    [ -d "$directory" ] || echo retired
  done
}

may_have_run() {
  for record in "$1"/gate/lost=*; do [ ! -h "$record" ] || return 1; done
  [ ! -h "$1/gate/made" ] || [ -h "$1/gate/start.1" ] || return 1
  [ ! -d "$1/bundle.tickets" ] || { shut_bundle "$1"; return; }
  [ -e "$1/stdout" ] || [ -e "$1/stderr" ] || [ -e "$1/files" ]
}

# Removes a loser's directory. The gate has the last word on whether it lost.
retire() {
  shut "$1"
  if may_have_run "$1"; then
    printf 'copy %s\nkept\n' "${1##*/}"
  else
    site=${1%/*}/.site/${1##*/}
    rm -f "$site.out" "$site.err" "$site.out.passed" "$site.err.passed"
    discard "$1"
  fi
}
