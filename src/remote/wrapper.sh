#!/bin/sh
# What a scheduler runs in place of the user's script. docs/architecture.md describes the gate.
# The script runs in the foreground, and signals reach it as they reach every process of the job; the wrapper only
# outlives them, to record the end. All is read before the script begins, since a site may purge our files meanwhile.
# cluster/copy_files.cpp adds the functions read_job and read_inputs, and the call of main.
# shellcheck disable=SC2154,SC2030,SC2031  # read_job sets the cjs_* variables; the script's are its own

# Paths into the gate are absolute, so that they lead nowhere once the directory is retired.
record() { ln -s "$2" "$gate/$1"; }
tell_core() { true >"$cjs_news"; }

# Sets `value` to what the record says, or fails.
look_up() {
  for value in "$gate/$1"=*; do
    [ -e "$value" ] && value=${value##*=} && return
  done
  # shellcheck disable=SC2012  # POSIX has no readlink
  [ -h "$gate/$1" ] && value=$(QUOTING_STYLE=literal LC_ALL=C ls -ldn "$gate/$1") && value=${value##* -> }
}

# Sets `ticket` to the ticket's name, and `runs` to how often the script has begun. The directory is read each time,
# because NFS remembers that a name was missing; and more than once, because a rename can hide a name from one reading.
find_ticket() {
  ticket='' runs=0
  for _ in 1 2 3; do
    for name in "$gate"/*; do
      name=${name##*/}
      case $name in ticket.* | holder.* | go | taken=* | lost=* | run.*) ticket=$name ;; esac
    done
    case $ticket in run.*) runs=${ticket%%=*} && runs=${runs#run.} ;; esac
    [ -z "$ticket" ] || return 0
  done
}

# NFS can report a failure for a rename that it has made.
move_ticket() { { mv -f "$gate/$ticket" "$gate/$1" || [ -h "$gate/$1" ]; } && ticket=$1; }

# give_up STATUS WORDS: the script will never begin here. STATUS is as inputs.sh gives it.
give_up() {
  [ -z "$2" ] || record why "$(printf '%.200s' "${2%%"$newline"*}")"
  case $1 in
    3) move_ticket lost=impossible ;;
    4) move_ticket lost=inputs ;;
    stopped | timeout) move_ticket "lost=$1" ;;
    *) move_ticket lost=room ;;
  esac
  tell_core
  exit 0
}

waited_ms=0
pause() {
  if [ "$waited_ms" -lt 3000 ] && sleep 0.02; then
    waited_ms=$((waited_ms + 20))
  else
    sleep 1
    waited_ms=$((waited_ms + 1000))
  fi
}

has_own_files() {
  for name in $cjs_needed_files; do [ -r "$name" ] || return 1; done
}

require_own_files() { has_own_files || give_up 4 "files of cjs have gone from $cjs_directory"; }

claim() {
  record claim "$cjs_remote_id" || [ -h "$gate/claim" ] || give_up 1 "cannot write to $gate"
  claimed=yes
  tell_core
}

# Succeeds if this job of the scheduler is the one that may run the script.
pass_gate() {
  find_ticket
  case $ticket in ticket.* | holder.* | go)
    require_own_files
    words=$(inputs_present 2>&1) || give_up $? "$words"
    ;;
  esac
  while :; do
    case $ticket in
      holder.* | go) move_ticket "taken=$cjs_remote_id" && return ;;
      "taken=$cjs_remote_id" | run.*"=$cjs_remote_id,"*) return 0 ;;
      ticket.*) [ -n "$claimed" ] || claim ;;
      *) return 1 ;;
    esac
    if [ "$waited_ms" -ge $((cjs_gate_seconds * 1000)) ]; then
      # If the core has renamed the ticket at the last moment, this fails and there is another turn.
      case $ticket in ticket.*) move_ticket lost=timeout ;; esac
      timeouts=$((timeouts + 1))
      [ "$timeouts" -lt 3 ] || return 1
    else
      pause
    fi
    find_ticket
  done
}

# A loser may be sent to another copy's gate: see engine/passing.cpp. Its wait comes out of that job's walltime.
# Where every node has a wrapper, they could not agree on whether to go.
go_to_heir() {
  case $ticket in lost=passed,*) heir=${cjs_directory%/*}/${ticket#*,} ;; *) return ;; esac
  [ "$waited_ms" -le 3000 ] && [ -z "$cjs_starts_all" ] && [ -r "$heir/wrapper" ] || return
  look_up claim && [ "$value" = "$cjs_remote_id" ] && exec /bin/sh "$heir/wrapper" --from "${cjs_directory##*/}"
}

# The site goes on printing to the files that it was given for the loser. Our own names are left to the job of the
# scheduler that was to run this copy, which may yet start and be cancelled.
inherit_site_output() {
  for stream in out err; do
    ln -f "${cjs_directory%/*}/.site/$1.$stream" "${cjs_directory%/*}/.site/${cjs_directory##*/}.$stream.passed"
  done
}

has_ended_for_good() { look_up "exit.$runs" && [ "${value%%,*}" != interrupted ]; }

# record_exit CAUSE STATUS
record_exit() {
  value=$1,$2,$(($(date +%s) - began))
  if true >"$cjs_directory/times"; then
    times >"$cjs_directory/times"
    while read -r first second; do value=$value,$first,$second; done <"$cjs_directory/times"
  fi
  write_exit "$value"
}

# With no inode left, the pulse is renamed to hold the record. A purge may have taken an empty gate; if it has taken
# the directory, the end is not to pass for a success.
write_exit() {
  [ -z "$cjs_is_direct" ] || cjs_end_direct_output
  value=$1,w$(witness)
  record "exit.$runs" "$value" || [ -h "$gate/exit.$runs" ] || mv -f "$gate/pulse" "$gate/exit.$runs=$value" ||
    { mkdir gate && record "exit.$runs" "$value"; }
  tell_core
}

# The wrapper's sign of life, and the job's peak memory. Each is the size of an empty file in the gate, which takes no
# disk block to change and shows in the listing that the core reads anyway.

set_size() { dd if=/dev/null of="$gate/$1" bs=1 seek="$2"; }

# Of all the wrapper's descendants now, or of one of them at its largest.
memory_mebibytes() {
  cat /proc/[0-9]*/status | awk -v root=$$ '
    $1 == "Pid:" { pid = $2 }
    $1 == "PPid:" { parent[pid] = $2 }
    $1 == "VmHWM:" { peak[pid] = $2 }
    $1 == "VmRSS:" { resident[pid] = $2 }
    END {
      for (pid in resident) {
        for (up = pid; up != root && up in parent && steps[pid]++ < 99;) up = parent[up]
        if (up != root) continue
        sum += resident[pid]
        if (peak[pid] > most) most = peak[pid]
      }
      printf "%d", ((sum > most ? sum : most) + 1023) / 1024
    }'
}

# It beats at least every five seconds: see race::kSilentSeconds. Memory is read less often after the first minute.
beat() {
  trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU XFSZ
  trap 'kill -s KILL $!; exit' VTALRM
  beats=0 most=0 told=0
  while kill -0 $$; do
    sleep $((beats < 5 ? 1 : 5)) &
    wait $!
    beats=$((beats + 1))
    set_size pulse "$beats"
    [ -z "$cjs_is_runner" ] || continue
    [ "$beats" -lt 16 ] || [ $((beats % 6)) = 0 ] || continue
    used=$(memory_mebibytes)
    [ "${used:-0}" -gt "$most" ] || continue
    most=$used
    set_size memory "$most"
    # The core does not read the gate of a job that just runs, and each hint costs it processes.
    [ "$most" -le $((told + told / 20)) ] || [ ! -d "$gate" ] || { told=$most && tell_core; }
  done
}

start_pulse() {
  beat &
  # shellcheck disable=SC2064  # the pid is wanted now
  trap "kill -s VTALRM $!" EXIT
}

remove_own_tmpdir() { [ -z "$own_tmpdir" ] || rm -rf "$own_tmpdir"; }

# Slurm makes it on each node where a task runs, and so do our own steps.
remove_tmpdir_on_other_nodes() {
  [ -n "$own_tmpdir" ] && [ -n "$cjs_has_other_nodes" ] || return 0
  (cd / && unset TMPDIR && export SLURM_OVERLAP=1 && cjs_each_node rm -rf "$own_tmpdir")
}

run_on_this_node() {
  run_script "node-$1."
  record "node.$runs.$1" $?
}

# Where the scheduler starts the wrapper on every node, the others wait for node 0 to pass the gate.
follow_first_node() {
  while find_ticket; do
    case $ticket in
      run.*"=$cjs_remote_id,"*)
        ! has_ended_for_good || return 0
        ! look_up "exit.$runs" && record "joined.$runs.$cjs_node" yes && break
        ;;
      ticket.* | holder.* | go | "taken=$cjs_remote_id") ;;
      *) return 0 ;;
    esac
    pause
  done
  if [ -n "$cjs_nodes" ]; then
    run_on_this_node "$cjs_node"
  else
    until look_up "exit.$runs" || [ ! -d "$gate" ]; do ${cjs_while_idle:-:}; sleep 1; done
  fi
}

run_once_per_node() {
  if [ -n "$cjs_starts_all" ]; then
    run_on_this_node 0
    until { set -- "$gate/node.$runs".* && [ $# -ge "$cjs_nodes" ]; } || [ -n "$terminated" ]; do pause; done
  else
    cjs_each_node /bin/sh "$cjs_directory/wrapper" --node 2>>"$cjs_error_file"
  fi
  (umask "$cjs_umask" && cat node-*.stdout >>stdout; cat node-*.stderr >>stderr)
  rm -f node-*
  for ended in "$gate/node.$runs".*; do
    look_up "${ended##*/}" || return 254
    [ "$value" = 0 ] || return "$value"
  done
}

# On a host the wrapper leads the job's session. Programs such as mpirun make process groups of their own in it.
signal_session() {
  # shellcheck disable=SC2046  # a word per process
  kill -s "$1" -- $(ps -A -o pid= -o pgid= -o sid= | awk -v s=$$ '$3 == s && $2 != s { print $1 }') "-$$"
}

# A host has no scheduler to enforce the walltime and the window, and the core may be out of reach.
# keep_time DEADLINE CAUSE
keep_time() {
  trap '' HUP INT QUIT TERM USR1 USR2 ALRM
  while left=$(($1 - $(date +%s))) && [ "$left" -gt 0 ]; do sleep $((left > 30 ? 30 : left)); done
  record stop "$2"
  signal_session TERM
  sleep 10
  record_exit "$2" 137
  remove_own_tmpdir
  signal_session KILL
}

start_timekeeper() {
  if [ "$cjs_walltime" != 0 ] && { [ "$cjs_closes" = 0 ] || [ $((began + cjs_walltime)) -lt "$cjs_closes" ]; }; then
    keep_time $((began + cjs_walltime + 1)) walltime &
  elif [ "$cjs_closes" != 0 ]; then
    keep_time "$cjs_closes" evicted &
  fi
}

# A broken cluster would start subjob after subjob faster than the core can withdraw them. So one that fails at once
# keeps its place until the core has seen to it, or for five seconds.
keep_node_after_quick_failure() {
  case $1-$terminated$cjs_is_host-$cjs_jobid in [1-9]*--*\[*) ;; *) return ;; esac
  [ $(($(date +%s) - began)) -le 60 ] || return
  for _ in 1 2 3 4 5; do [ ! -d "$gate" ] || sleep 1; done
}

# finish STATUS
finish() {
  # The script may have had its SIGTERM a moment before we get ours.
  case $1-$terminated in 137- | 143-) sleep 0.1 ;; esac
  if look_up stop; then
    :
  elif [ -z "$terminated" ]; then
    value=finished
    case $1 in 13[245679]) echo "Killed by signal $(kill -l "$1")" >>"$cjs_error_file" ;; esac
  elif [ -n "$cjs_requeueable" ]; then
    value=interrupted
  else
    value=terminated
  fi
  cjs_after_script
  record_exit "$value" "$1"
  remove_own_tmpdir
  [ -n "$terminated" ] || remove_tmpdir_on_other_nodes
  # As a scheduler would, end what the script left running.
  [ -z "$cjs_is_host" ] || signal_session KILL
  keep_node_after_quick_failure "$1"
  exit "$1"
}

# Whatever the script needs a file for is made while the job can still go elsewhere.
set_up_files() {
  true >"$gate/pulse" && true >pending && umask "$cjs_umask" && true >>"$cjs_output_file" && true >>"$cjs_error_file" &&
    umask 077 && { [ -n "${PBS_NODEFILE-}" ] || true >>nodefile; } && ${cjs_more_files:-:} && build_files
}

prepare_first_run() {
  tell_core
  words=$(set_up_files 2>&1)
  status=$?
  [ -z "$terminated" ] || give_up stopped ""
  [ "$status" = 0 ] || { rm -f stdout stderr pending "$gate/pulse" && give_up "$status" "$words"; }
}

begin_run() {
  [ "$runs" != 0 ] || require_own_files
  move_ticket "run.$((runs + 1))=$cjs_remote_id,$node" || exit 0
  runs=$((runs + 1))
  [ -z "$cjs_is_direct" ] || cjs_begin_direct_output
  tell_core
}

run_job() {
  trap 'terminated=yes' TERM
  trap : HUP INT QUIT USR1 USR2 ALRM XCPU
  if [ "$runs" != 0 ]; then
    [ -n "$cjs_requeueable" ] && ! has_ended_for_good && has_own_files || exit 0
  fi
  # Beside the rest of the set-up, since it may have to ask the scheduler. Purges go by age, so our files are made new.
  {
    # shellcheck disable=SC2086  # a word per file
    touch -c wrapper job inputs.sh $cjs_needed_files
    [ -n "${PBS_NODEFILE-}" ] || cjs_nodefile >nodefile
  } &
  nodefile_writer=$!
  began=$(date +%s)
  start_pulse
  [ "$runs" != 0 ] || prepare_first_run
  wait "$nodefile_writer"
  node=$(uname -n)
  begin_run
  if [ -z "$cjs_is_runner" ] && [ "${TMPDIR:-/tmp}" = /tmp ] && mkdir "/tmp/${cjs_directory##*/}.$$"; then
    own_tmpdir=/tmp/${cjs_directory##*/}.$$
    export TMPDIR="$own_tmpdir"
  fi
  [ -z "$cjs_is_host" ] || start_timekeeper
  [ -z "$terminated" ] || finish 143
  if [ -n "$cjs_is_runner" ]; then
    cjs_runner_id=$cjs_remote_id cjs_runner_node=$node cjs_runner_run=$runs cjs_runner_requeueable=$cjs_requeueable \
      /bin/sh "$cjs_directory/runner"
  elif [ -n "$cjs_nodes" ]; then
    run_once_per_node
  else
    run_script ""
  fi
  finish $?
}

# Once, and not in each subshell that lists files.
choose_facts() { ! command -v cjs_choose_facts || cjs_choose_facts; }

main() {
  set +efuC
  cjs_directory=${0%/*}
  gate=$cjs_directory/gate
  newline='
'
  terminated='' own_tmpdir='' claimed='' timeouts=0 cjs_is_runner=''
  # What the site has printed so far belongs before the script's output: see cluster/site_output.hpp.
  [ "${1-}" = --node ] || [ ! -s /dev/fd/1 ] || echo 'cjs: the script begins here'
  [ "${1-}" = --node ] || [ ! -s /dev/fd/2 ] || echo 'cjs: the script begins here' >&2
  exec >/dev/null 2>&1
  cd "$cjs_directory" && [ -r job ] || exit 0
  umask 077
  unset CJS_AGENT
  read_job "$@"
  if [ "${1-}" = --node ]; then
    find_ticket
    run_on_this_node "$(uname -n).$$"
  elif [ "$cjs_node" != 0 ]; then
    follow_first_node
  else
    read_inputs
    case ${1-} in --packed | --lost) run_packed "$@" ;; esac
    choose_facts
    if pass_gate; then
      [ "${1-}" != --from ] || inherit_site_output "$2"
      run_job
    fi
    [ ! -d "$gate" ] || tell_core
    go_to_heir
  fi
  exit 0
}
