# shellcheck shell=sh disable=SC2154,SC1091,SC2034,SC2016
# A step is one command, run as tasks on the job's nodes. Our srun, pbsdsh and pbs_tmrsh make them.
#
# The scheduler only starts a shell on another node. All else goes through the step's directory, which only the user can
# read: `task` has the variables and the command, and `plan` a line "RANK NODE HOST STEP_NODE LOCAL_RANK" for each task.
# Appending is not atomic between NFS clients, so each node has files of its own for output and for its tasks' ends.
# Every name here starts with cjs_, since the user's variables pass through these shells.

# Prints "NODE HOST LINES" for each of the job's nodes.
cjs_node_table() {
  awk '!lines[$1]++ { host[n++] = $1 } END { for (i = 0; i < n; i++) print i, host[i], lines[host[i]] }' "$cjs_site_ranks"
}

# cjs_print_task all|none SETTING=VALUE... -- COMMAND...: sh that restores these, and defines cjs_restore_variables.
cjs_print_task() {
  env cjs_locale="${LC_ALL-}" LC_ALL=C awk '
    function quoted(text) { gsub(/\047/, "\047\"\047\"\047", text); return "\047" text "\047" }
    BEGIN {
      for (i = 2; ARGV[i] != "--"; i++) {
        at = index(ARGV[i], "=")
        print substr(ARGV[i], 1, at) quoted(substr(ARGV[i], at + 1))
      }
      for (i++; i < ARGC; i++) words = words " " quoted(ARGV[i])
      print "set --" words
      for (name in ENVIRON) if (name ~ /^cjs_site_/) print "export " name "=" quoted(ENVIRON[name])
      print "cjs_restore_variables() {\n:"
      own = "^(cjs_.*|_|LC_ALL|PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|E?UID|PPID|HOSTNAME|[A-Z]*_VISIBLE_DEVICES|" \
        "PBS_(NODENUM|TASKNUM|VNODENUM|MOMPORT)|PMIX?_(RANK|FD|SIZE|NAMESPACE|SERVER_.*)|OMPI_COMM_.*)$"
      if (ARGV[1] == "all") for (name in ENVIRON) {
        if (name ~ /^BASH_FUNC_[A-Za-z_][A-Za-z_0-9]*(%%|[(][)])$/) {
          short = substr(name, 11, length(name) - 12)
          print "[ -z \"${BASH_VERSION-}\" ] || { eval " quoted(short ENVIRON[name]) " && export -f " short "; }"
        } else if (name ~ /^[A-Za-z_][A-Za-z_0-9]*$/ && name !~ own) print "export " name "=" quoted(ENVIRON[name])
      }
      if (ARGV[1] == "all" && ENVIRON["cjs_locale"] != "") print "export LC_ALL=" quoted(ENVIRON["cjs_locale"])
      print "}"
    }' "$@"
}

cjs_new_step() {
  # MPICH starts its launcher with no standard input at all.
  { true 3<&0; } 2>/dev/null || exec </dev/null
  cjs_step=$cjs_directory/steps/$$.$(uname -n)
  trap 'rm -rf "$cjs_step"' EXIT
  (umask 077 && mkdir -p "$cjs_step") || exit 1
}

# cjs_save_task all|none SETTING=VALUE... -- COMMAND... A shell leaves SIGINT and SIGQUIT ignored in what it starts with &.
cjs_save_task() {
  cjs_carried=$1
  shift
  cjs_print_task "$cjs_carried" "cjs_carried=$cjs_carried" "cjs_task_umask=$(umask)" "cjs_tmpdir=${TMPDIR-}" \
    "cjs_with_signals=$(env --default-signal=INT true 2>/dev/null && echo env --default-signal=INT,QUIT)" \
    "$@" >"$cjs_step/task" || exit 1
}

cjs_outlive_signals() { trap cjs_interrupted=yes HUP INT QUIT TERM USR1 USR2; }

# cjs_wait PID...: through any signals. Sets cjs_waited to the last one's status.
cjs_wait() {
  for cjs_pid; do
    while cjs_interrupted='' && { wait "$cjs_pid"; cjs_waited=$?; } 2>/dev/null && [ -n "$cjs_interrupted" ]; do :; done
  done
}

# cjs_at_node NODE HOST VERB ARGUMENT...: runs cjs-task there, with the step and the node as its first arguments.
cjs_at_node() {
  cjs_node=$1 cjs_host=$2 cjs_verb=$3
  shift 3
  set -- "$cjs_directory/bin/cjs-task" "$cjs_verb" "$cjs_step" "$cjs_node" "$@"
  # shellcheck disable=SC2086  # it may have an option
  set -- $cjs_interpreter "$@"
  if [ "$cjs_node" = "${cjs_this_node:-0}" ]; then
    exec "$@"
  elif [ -n "${cjs_site_serves-}" ]; then
    cjs_order=$cjs_step/order.$cjs_node.$cjs_verb
    cjs_outlive_signals
    cjs_print_task none -- "$@" >"$cjs_order" && mv "$cjs_order" "$cjs_order.new" || exit
    while true <"$cjs_step" && [ ! -e "$cjs_order.done" ]; do sleep 1; done
    rm -f "$cjs_order.done"
  else
    trap '' USR1 USR2
    trap : HUP INT TERM
    PATH=$cjs_site_path
    cjs_said=$(cjs_on_node "$cjs_host" "$@" </dev/null 2>&1)
    set -- "$cjs_step/tasks.$cjs_node".*
    [ -e "$1" ] || printf '%s\n' "$cjs_said" >&2
  fi
}

cjs_step_nodes() { awk '!seen[$2]++ { print $2 ":" $3 }' "$cjs_step/plan"; }

# cjs_follow FILE: prints it as it grows. Opening it again makes NFS look at its size.
cjs_follow() {
  trap '' HUP INT QUIT TERM USR1 USR2
  exec 2>/dev/null
  cjs_turns=0 cjs_sleeper=''
  trap 'kill -s KILL $cjs_sleeper 2>/dev/null' VTALRM
  while [ ! -e "$cjs_step/over" ] && [ -e "$1" ]; do
    sleep $(((cjs_turns += 1) < 30 ? 1 : 10)) >/dev/null &
    cjs_sleeper=$!
    wait $!
    cjs_sleeper=''
    true <"$1" && [ -s "$1" ] && cat
  done
  true <"$1" && cat
}

# cjs_signal_step SIGNAL: to all the processes of its tasks.
cjs_signal_step() (
  for cjs_place in $(cjs_step_nodes); do
    cjs_at_node "${cjs_place%%:*}" "${cjs_place#*:}" signal "$1" >/dev/null 2>&1 &
  done
  wait
)

cjs_pass_signals_on() {
  for cjs_signal in HUP:TERM INT:TERM TERM:TERM USR1:USR1 USR2:USR2; do
    # shellcheck disable=SC2064  # the name is wanted now
    trap "cjs_signal_step ${cjs_signal#*:}; cjs_interrupted=yes" "${cjs_signal%:*}"
  done
}

# Runs the plan through the scheduler. The tasks' output becomes ours.
cjs_run_step() {
  cjs_runners='' cjs_followers=''
  cjs_places=$(cjs_step_nodes)
  trap '' VTALRM
  for cjs_place in $cjs_places; do
    cjs_output=$cjs_step/output.${cjs_place%%:*}
    [ "${cjs_place%%:*}" != "${cjs_this_node:-0}" ] || continue
    true >"$cjs_output.1" && true >"$cjs_output.2" || exit 1
    # shellcheck disable=SC2094  # it only reads
    cjs_follow "$cjs_output.1" <"$cjs_output.1" &
    cjs_followers="$cjs_followers $!"
    # shellcheck disable=SC2094
    cjs_follow "$cjs_output.2" <"$cjs_output.2" >&2 &
    cjs_followers="$cjs_followers $!"
  done
  trap - VTALRM
  cjs_pass_signals_on
  for cjs_place in $cjs_places; do
    { cjs_at_node "${cjs_place%%:*}" "${cjs_place#*:}" node <&3 3<&- & } 3<&0
    cjs_runners="$cjs_runners $!"
  done
  # shellcheck disable=SC2086  # a word per process
  cjs_wait $cjs_runners
  true >"$cjs_step/over"
  for cjs_follower in $cjs_followers; do
    kill -s VTALRM "$cjs_follower" 2>/dev/null
    cjs_wait "$cjs_follower"
  done
}

# Prints "RANK HOST STATUS" for each task. One that left no record has the status "lost".
cjs_task_ends() {
  cat "$cjs_step"/tasks.* 2>/dev/null |
    awk '!plan { if ($2 == "ended") status[$1] = $3; next } { print $1, $3, ($1 in status ? status[$1] : "lost") }' \
      - plan=1 "$cjs_step/plan"
}

# What follows runs on the tasks' nodes, as the verbs of cjs-task.

# cjs_run_node NODE
cjs_run_node() {
  cjs_outlive_signals
  [ ! -e "$cjs_step/output.$1.1" ] || exec >>"$cjs_step/output.$1.1" 2>>"$cjs_step/output.$1.2"
  cjs_tasks=''
  # shellcheck disable=SC2013  # a word per rank
  for cjs_rank in $(awk -v node="$1" '$2 == node { print $1 }' "$cjs_step/plan"); do
    { cjs_run_task "$1" "$cjs_rank" <&3 3<&- & } 3<&0
    cjs_tasks="$cjs_tasks $!"
  done
  # shellcheck disable=SC2086  # a word per process
  cjs_wait $cjs_tasks
}

# cjs_by_lines LABEL: keeps the lines of tasks that write to one stream from cutting into each other.
cjs_by_lines() {
  trap '' HUP INT QUIT TERM USR1 USR2
  export LC_ALL=C
  [ -z "$1" ] || { while IFS= read -r cjs_line || [ -n "$cjs_line" ]; do printf '%s%s\n' "$1" "$cjs_line"; done && exit; }
  # shellcheck disable=SC2086  # a command and its options
  exec $cjs_line_filter
}

cjs_find_line_filter() { echo | grep -a --line-buffered ^ >/dev/null 2>&1 && echo 'grep -a --line-buffered ^' || echo cat; }

cjs_run_and_record() {
  cjs_outlive_signals
  # The shell's own word on a task that a signal has ended is not wanted.
  # shellcheck disable=SC2086  # commands and their options
  {
    (exec $cjs_with_signals $cjs_interpreter "$cjs_directory/bin/cjs-task" exec "$cjs_step" "$1" "$2" 2>&4 4>&- 5>&-)
  } 4>&2 2>/dev/null
  cjs_status=$?
  echo "$2 ended $cjs_status" >>"$cjs_step/tasks.$1.$cjs_machine"
  return "$cjs_status"
}

# cjs_run_task NODE RANK. What the task leaves running may hold its output open, so the filters get two seconds.
cjs_run_task() {
  cjs_outlive_signals
  [ -n "$cjs_line_filter" ] || { cjs_run_and_record "$@"; return; }
  [ -z "$cjs_label" ] || cjs_label=$(printf "%${cjs_label}d: " "$2")
  exec 3>&1
  {
    {
      cjs_outlive_signals
      { { cjs_run_and_record "$@" <&4 4<&- 3>&-; echo $? >&5; } 2>&1 >&6 6>&- | cjs_by_lines "$cjs_label" >&2 6>&-; } 6>&1 |
        cjs_by_lines "$cjs_label" >&3
    } 5>&1 &
  } 4<&0 | {
    trap '' HUP INT QUIT TERM USR1 USR2
    exec >/dev/null 2>&1 3>&-
    read -r cjs_status
    { cat <&3 & } 3<&0
    cjs_drain=$!
    (sleep 2 && kill -s KILL "$cjs_drain") &
    wait "$cjs_drain"
    kill -s KILL $!
    exit "${cjs_status:-1}"
  }
}

# cjs_exec_task NODE RANK COMMAND...
cjs_exec_task() {
  echo "$2 pid $$" >>"$cjs_step/tasks.$1.$cjs_machine"
  cjs_rank=$2
  shift 2
  while read -r cjs_line cjs_this_node cjs_host cjs_step_node cjs_local_rank; do
    [ "$cjs_line" != "$cjs_rank" ] || break
  done <"$cjs_step/plan"
  [ -z "$cjs_tmpdir" ] || [ -d "$cjs_tmpdir" ] || mkdir -m 700 "$cjs_tmpdir" 2>/dev/null
  umask "$cjs_task_umask"
  "$cjs_prepare"
  command -v -- "$1" >/dev/null || [ -e "$1" ] ||
    { echo "$cjs_not_found$1: No such file or directory" >&2 && exit "$cjs_not_found_status"; }
  export cjs_this_node cjs_in_step=yes
  exec "$@"
}

# cjs_signal_tasks NODE SIGNAL
cjs_signal_tasks() {
  # shellcheck disable=SC2046  # a word per process
  kill -s "$2" $(ps -A -o pid= -o ppid= | awk '
    !listing { if ($2 == "pid") task[$3] = $1; else ended[$1] = 1; next }
    { parent[$1] = $2 }
    END {
      for (pid in parent) {
        for (up = pid; !(up in task) && up in parent && steps[pid]++ < 99;) up = parent[up]
        if (up in task && !(task[up] in ended)) print pid
      }
    }' "$cjs_step/tasks.$1.$cjs_machine" listing=1 -) 2>/dev/null
}

# cjs_task VERB STEP NODE ARGUMENT
cjs_task() {
  cjs_verb=$1 cjs_step=$2 cjs_node=${3-} cjs_argument=${4-}
  cjs_machine=$(uname -n)
  . "$cjs_step/task"
  case $cjs_verb in
    node) cjs_run_node "$cjs_node" ;;
    exec) cjs_exec_task "$cjs_node" "$cjs_argument" "$@" ;;
    signal) cjs_signal_tasks "$cjs_node" "$cjs_argument" ;;
    rank) "$cjs_rank_runner" ;;
  esac
}
