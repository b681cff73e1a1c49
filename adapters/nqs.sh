# shellcheck shell=sh
# NQSV, NQSII and classic NQS.

# nqs_cancel OPTIONS ID... One request at a time, since qdel may stop at one that is gone. A refusal counts only if the
# request is still listed.
nqs_cancel() {
  qdel_options=$1 left=
  shift
  # shellcheck disable=SC2086  # one word each
  for id; do site_qdel $qdel_options "$id" || left="$left ${id%%.*}"; done
  [ -z "$left" ] || listing=$(site_qstat) || return
  for id in $left; do ! printf '%s\n' "$listing" | grep -Eq "(^| )${id}[.]" || return; done
}

# nqs_signal SIGNAL ID. Classic qdel takes a signal by its number on that machine.
nqs_signal() {
  n=1
  until [ $n = "$1" ] || [ "$(kill -l $n)" = "$1" ]; do
    [ $((n += 1)) -lt 65 ] || { echo 'no such signal' && return 1; }
  done 2>/dev/null
  site_qdel -$n "$2"
}

nqsv_ask() { with_errors_last site_qstat -f "$@" || :; }

# The long form of every request, since the listing cuts names, and ids too.
nqsv_describe_all() {
  listing=$(site_qstat) || return
  ids=$(printf '%s\n' "$listing" | sed -n 's/^ *\([0-9][0-9]*\)[.].*/\1/p')
  # shellcheck disable=SC2086  # one word each
  [ -z "$ids" ] || site_qstat -f $ids
}

# PBS_JOBID is "NODE:ID". Shell arithmetic would read a leading zero as octal.
nqsv_node_number() {
  # shellcheck disable=SC2003
  case $PBS_JOBID in *:*) expr "${PBS_JOBID%%:*}" + 0 ;; *) echo 0 ;; esac
}

# nqsv_node_file RANKS. NQSV's own has a line per node.
nqsv_node_file() { { cat "${cjs_nqsv_nodes-}" 2>/dev/null || uname -n; } | repeat_lines "$1"; }

# nqsv_on_node HOST COMMAND...: NQSV has no launcher of its own. Sites let a job's nodes log in to each other for MPI.
nqsv_on_node() {
  host=$1
  shift
  ssh -n -o BatchMode=yes "$host" "$(printf '%s\n' "$@" | sed "s/'/'\\\\''/g; s/.*/'&'/" | paste -s -d ' ' -)"
}

nqsv_time_limit() { :; }

nqs_on_node() { shift && "$@"; }

nqs_time_limit() { :; }
