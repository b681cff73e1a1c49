# shellcheck shell=sh disable=SC2154,SC2034,SC2016,SC1091
# What the commands in a job's bin/ share, and those of Slurm's that go to the core. cluster/job_commands.cpp puts
# together the one file that has all their names, and sets the cjs_* variables that nothing here does.

# cjs_exec_site PROGRAM ARGUMENT...: the cluster's own, and never one of ours.
cjs_exec_site() {
  cjs_rest=$PATH:$cjs_site_path:
  while [ -n "$cjs_rest" ]; do
    cjs_place=${cjs_rest%%:*} cjs_rest=${cjs_rest#*:}
    if [ -f "$cjs_place/$1" ] && [ -x "$cjs_place/$1" ] && [ ! -e "$cjs_place/cjs-task" ]; then
      cjs_place=$cjs_place/$1
      shift
      exec "$cjs_place" "$@"
    fi
  done
  echo "$1: command not found" >&2
  exit 127
}

# cjs_insert_word COUNT SH TOTAL: sets cjs_words to sh for all TOTAL positional parameters, with SH after the first COUNT.
cjs_insert_word() {
  cjs_words='' cjs_at=0
  while [ "$cjs_at" -le "$3" ]; do
    [ "$cjs_at" = 0 ] || cjs_words="$cjs_words \"\${$cjs_at}\""
    [ "$cjs_at" != "$1" ] || cjs_words="$cjs_words $2"
    cjs_at=$((cjs_at + 1))
  done
}

# cjs_find_option NAME TABLE: sets cjs_option and cjs_entry. An entry is "NAME:LETTER:TAKES:PORTABLE", and a long name may
# be cut short. One that the table lacks is taken to need a value.
cjs_find_option() {
  case $2 in
    *" $1:"*) cjs_entry=$1:${2#*" $1:"} ;;
    *" $1"*) cjs_entry=$1${2#*" $1"} ;;
    *) cjs_entry=$1::value: ;;
  esac
  cjs_entry=${cjs_entry%% *} cjs_option=${cjs_entry%%:*}
}

# cjs_read_options TABLE FUNCTION ARGUMENT...: calls FUNCTION with cjs_option, cjs_entry and cjs_value set for each, as
# getopt_long reads them. Sets cjs_count to the number of arguments before the first operand.
cjs_read_options() {
  cjs_table=$1 cjs_taker=$2 cjs_letters=''
  shift 2
  cjs_count=$#
  while [ $# -gt 0 ] || [ -n "$cjs_letters" ]; do
    cjs_value='' cjs_attached=''
    if [ -z "$cjs_letters" ]; then
      case $1 in
        --) shift && break ;;
        --*=*) cjs_option=${1%%=*} cjs_value=${1#*=} cjs_attached=yes ;;
        --*) cjs_option=$1 ;;
        -?*) cjs_letters=${1#-} ;;
        *) break ;;
      esac
      shift
    fi
    if [ -n "$cjs_letters" ]; then
      cjs_value=${cjs_letters#?}
      cjs_option=${cjs_letters%"$cjs_value"} cjs_letters=''
      case $cjs_table in
        *":$cjs_option:"*) cjs_option=${cjs_table%%":$cjs_option:"*} && cjs_option=${cjs_option##* } ;;
        *) cjs_option=-$cjs_option ;;
      esac
      cjs_find_option "$cjs_option" "$cjs_table"
      case $cjs_entry in *:flag:*) cjs_letters=$cjs_value cjs_value='' ;; esac
      cjs_attached=$cjs_value
    else
      cjs_option=${cjs_option#--}
      case $cjs_option in cpu_bind | mem_bind) cjs_option=${cjs_option%_*}-bind ;; esac
      cjs_find_option "$cjs_option" "$cjs_table"
    fi
    case $cjs_attached:$#:$cjs_entry in :0:*) ;; :*:value:*) cjs_value=$1 && shift ;; esac
    "$cjs_taker"
  done
  cjs_count=$((cjs_count - $#))
}

cjs_note_wrap() { case $cjs_option in wrap | help | usage | version) cjs_has_no_script=yes ;; esac; }

cjs_print_sbatch_script() {
  cjs_has_no_script='' cjs_sbatch_options=' wrap::value:'
  for cjs_entry in contiguous: help:h hold:H ignore-pbs: no-requeue: overcommit:O oversubscribe:s parsable: quiet:Q reboot: \
    requeue: spread-job: test-only: usage: use-min-nodes: verbose:v version:V wait:W; do
    cjs_sbatch_options="$cjs_sbatch_options $cjs_entry:flag:"
  done
  for cjs_entry in exclusive: get-user-env: nice: no-kill:k propagate:; do
    cjs_sbatch_options="$cjs_sbatch_options $cjs_entry:optional:"
  done
  cjs_read_options "$cjs_sbatch_options" cjs_note_wrap "$@"
  shift "$cjs_count"
  [ -z "$cjs_has_no_script" ] || return 0
  [ $# = 0 ] || [ -r "$1" ] || { echo "sbatch: error: Unable to open file $1" >&2 && return 1; }
  cat -- "${1:--}"
}

# cjs_with_site_id PROGRAM ARGUMENT...: runs one of the site's Slurm commands, which knows this job by another number.
# Our own programs of the same names step aside.
cjs_with_site_id() {
  for cjs_word; do
    shift
    case $cjs_word in
      "$cjs_slurm_id" | "$cjs_slurm_id".*) cjs_word=$cjs_site_jobid${cjs_word#"$cjs_slurm_id"} ;;
      -j"$cjs_slurm_id" | *[Jj]ob*="$cjs_slurm_id") cjs_word=${cjs_word%"$cjs_slurm_id"}$cjs_site_jobid ;;
    esac
    set -- "$@" "$cjs_word"
  done
  export SLURM_JOB_ID="$cjs_site_jobid" SLURM_JOBID="$cjs_site_jobid" CJS_AGENT=1
  cjs_exec_site "$@"
}

# ask.sh calls it. A change is left for the core to make when it is back.
cjs_slurm_out_of_reach() {
  case $cjs_program:${cjs_scontrol_verb:-show} in squeue:* | sacct:* | sinfo:* | scontrol:show) ;; *) return ;; esac
  [ -z "$cjs_is_slurm" ] || cjs_with_site_id "$cjs_program" "$@"
  echo "$cjs_program: error: Unable to contact slurm controller (cjs is out of reach)" >&2
  exit 1
}

# What is not about jobs is the site's to answer. Scripts and MPI ask for host names, which must not wait for the core.
cjs_scontrol() {
  cjs_scontrol_verb='' cjs_entity='' cjs_list=${SLURM_JOB_NODELIST-} cjs_at=0
  for cjs_word; do
    case $cjs_word:$cjs_at in
      -*) continue ;;
      *:0) cjs_scontrol_verb=$cjs_word ;;
      *:1) cjs_entity=$cjs_word ;;
      *:2) cjs_list=$cjs_word ;;
    esac
    cjs_at=$((cjs_at + 1))
  done
  case $cjs_scontrol_verb:$cjs_entity in show:[Jj]ob* | hold:* | release:* | requeue:*) return ;; esac
  [ -z "$cjs_is_slurm" ] || cjs_with_site_id scontrol "$@"
  case $cjs_scontrol_verb:$cjs_entity:$cjs_list in
    *\[*) ;;
    show:hostn*) printf '%s\n' "$cjs_list" | tr -s ', ' '\n' && exit ;;
  esac
}

# sbatch --signal. The parent of this shell is about to become the script.
cjs_warn() {
  trap '' HUP INT QUIT USR1 USR2
  cjs_limit=$cjs_walltime
  [ "$cjs_limit" != 0 ] || cjs_limit=$(PATH=$cjs_site_path && cjs_time_limit |
    awk -F '[-:]' '/^[0-9][-0-9:]*$/ {
      print $NF + 60 * $(NF - 1) + (NF > 2 ? 3600 * $(NF - 2) : 0) + (NF > 3 ? 86400 * $1 : 0)
    }')
  cjs_due=$((${cjs_limit:-0} == 0 ? cjs_closes : cjs_site_began + ${cjs_limit:-0}))
  [ "$cjs_due" != 0 ] || return 0
  [ "$cjs_closes" = 0 ] || [ "$cjs_due" -le "$cjs_closes" ] || cjs_due=$cjs_closes
  # The script needs a moment to set its trap.
  cjs_left=2
  while [ "$cjs_left" -gt 0 ]; do
    sleep $((cjs_left > 30 ? 30 : cjs_left))
    kill -0 "$PPID" || return 0
    cjs_left=$((cjs_due - cjs_warning_seconds - $(date +%s)))
  done
  [ -z "$cjs_warns_script" ] || { kill -s "$cjs_warning" "$PPID"; return; }
  for cjs_step in "$cjs_directory"/steps/*; do
    [ ! -e "$cjs_step/uses" ] || cjs_signal_step "$cjs_warning"
  done
}
