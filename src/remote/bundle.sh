# shellcheck shell=sh disable=SC2154,SC2016,SC2030,SC2031,SC2034,SC2317
# Runs the members of a bundle in turn. The copy's file `bundle` has this, limits.sh and packed.sh, and is read by the
# wrapper and by the login shell. That shell forks each member if it can; otherwise the wrapper logs in for each.
#
# A member's ticket is a name in bundle.tickets, and is only ever renamed:
#   INDEX                                   it waits
#   INDEX=lost                              it never begins here
#   INDEX=RUNS,PLACE[,PREVIOUS,EXIT...]     it has begun, as the PLACEth, after the member PREVIOUS had ended so
# So one rename both starts a member and records the end of the one before. The last one's end is the bundle's exit.

cjs_use_member() {
  cjs_member=$1 cjs_output_file=${cjs_output_file%.*}.$1 cjs_error_file=${cjs_error_file%.*}.$1
  cjs_describe_member "$1"
}

cjs_make_outputs() {
  umask "$cjs_umask"
  true >>"$cjs_directory/$cjs_output_file" && true >>"$cjs_directory/$cjs_error_file"
  set -- $?
  umask "$cjs_own_umask"
  return "$1"
}

# One process for all the renames costs less than a few of mv. It ends with this shell, which alone has descriptor 5.
cjs_start_renamer() {
  cjs_rest=$(command -pv perl) && command -p mkfifo "$cjs_given_tmpdir/.ask" "$cjs_given_tmpdir/.answer" || return 0
  (
    trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU
    cd "$cjs_tickets" && exec "$cjs_rest" -e '$| = 1; print "ready\n"; while (<STDIN>) { ($from, $to) = split; rename $from, $to; print "\n" }'
  ) <"$cjs_given_tmpdir/.ask" >"$cjs_given_tmpdir/.answer" &
  exec 5>"$cjs_given_tmpdir/.ask" 6<"$cjs_given_tmpdir/.answer"
  read -r cjs_renamer <&6
}

# cjs_take_member FROM TO. Only the new name counts, because NFS can report a failure for a rename that it has made.
cjs_take_member() {
  cjs_make_outputs || return
  if [ "$cjs_renamer" = ready ]; then
    echo "$1 $2" >&5
    # A signal may end the wait, but not the rename.
    read -r cjs_rest <&6 || read -r cjs_rest <&6
  else
    command -p mv -f "$cjs_tickets/$1" "$cjs_tickets/$2"
  fi
  [ -e "$cjs_tickets/$2" ]
}

# cjs_run_member FUNCTION. Fails if no more should follow. The slot keeps its end, in case this shell is killed.
cjs_run_member() {
  cjs_run_part $((cjs_place + 1)) "$cjs_member" "$cjs_walltime" "$1"
  cjs_judge_part
  echo "$cjs_task.$cjs_place $cjs_record" 1<>"$cjs_slot.last"
  cjs_previous=,$cjs_member,$cjs_record
  case $cjs_cause:$cjs_part_status in
    finished:0) cjs_failures=0 ;;
    cancelled:*) ;;
    finished:* | walltime:* | memory:*) [ $((cjs_failures += 1)) -lt 3 ] ;;
    *) return 1 ;;
  esac
}

# cjs_run_members FUNCTION INDEX...: those that still wait.
cjs_run_members() {
  cjs_starter=$1
  shift
  for cjs_next; do
    [ -e "$cjs_tickets/$cjs_next" ] || continue
    ! cjs_is_closed || return 0
    [ $((cjs_place == 0 || cjs_ends == 0 || cjs_now + cjs_walltime * 100 <= cjs_ends)) = 1 ] || return 0
    cjs_use_member "$cjs_next"
    if cjs_take_member "$cjs_next" "$cjs_next=1,$((cjs_place + 1))$cjs_previous"; then
      cjs_place=$((cjs_place + 1))
      cjs_run_member "$cjs_starter" || return 0
    elif [ -e "$cjs_tickets/$cjs_next" ]; then
      return 0
    fi
  done
}

cjs_prepare_members() {
  cjs_tickets=$cjs_directory/bundle.tickets cjs_place=0 cjs_previous='' cjs_failures=0
  cjs_own_umask=$(umask) cjs_renamer=''
}

# In the login shell, after its profile and the cluster's `setup`.

cjs_show_member_to_slurm() {
  export cjs_site_shown_id="$cjs_slurm_id" SLURM_JOB_ID="$cjs_slurm_id" SLURM_JOBID="$cjs_slurm_id"
  [ -z "${SLURM_JOB_START_TIME-}" ] || SLURM_JOB_START_TIME=$((cjs_epoch + cjs_now / 100))
  [ -z "${SLURM_JOB_END_TIME-}" ] || SLURM_JOB_END_TIME=$((cjs_epoch + cjs_now / 100 + cjs_walltime))
}

cjs_fork_member() {
  (
    cjs_mark "$cjs_part_mark"
    exec >>"$cjs_directory/$cjs_output_file" 2>>"$cjs_directory/$cjs_error_file" 5>&- 6<&-
    cjs_export_member
    [ -z "${cjs_site_shown_id-}" ] || cjs_show_member_to_slurm
    [ -z "$cjs_tmpdirs" ] || TMPDIR=$cjs_tmpdirs/$cjs_number-$cjs_member
    cd "$CJS_START" || exit 254
    cjs_exec_script
  )
  set -- $?
  cjs_after_member
  [ -z "$cjs_tmpdirs" ] || cjs_empty_tmpdir "$cjs_tmpdirs/$cjs_number-$cjs_member"
  return "$1"
}

cjs_empty_tmpdir() {
  for cjs_rest in "$1"/* "$1"/.[!.]*; do
    [ ! -e "$cjs_rest" ] || { command -p rm -rf "$1"; return; }
  done
}

# Not if the profile has made a variable read-only, or has built one from this first member's id or TMPDIR.
cjs_can_fork_members() {
  [ -z "$cjs_forced" ] || return
  (
    cjs_rest=${CJS_JOBID%%.*}
    cjs_export() { unset "$1"; }
    cjs_export_member
    [ "${TMPDIR-}" != "$cjs_tmpdirs" ] || unset TMPDIR
    case $(export -p) in *"$cjs_rest"* | *"$cjs_given_tmpdir"*) exit 1 ;; esac
  )
}

cjs_fork_members() {
  exec </dev/null >/dev/null 2>&1
  cjs_terminated=
  trap 'cjs_terminated=yes' TERM
  trap : HUP INT QUIT USR1 USR2 ALRM XCPU
  cjs_task_name=${cjs_directory##*/} cjs_prefix=''
  cjs_export() { export "$1=$2"; }
  cjs_prepare_members
  cjs_read_clock
  eval "set -- $cjs_members"
  # shellcheck disable=SC2164
  [ -z "$cjs_tmpdirs" ] || (cd "$cjs_tmpdirs" && eval "command -p mkdir -m 700 $cjs_tmpdir_names") || exit 254
  [ $# -lt 6 ] || cjs_start_renamer
  cjs_run_members cjs_fork_member "$@"
  [ "$cjs_renamer" != ready ] || { exec 5>&- && wait $!; }
  exit 0
}

# In the wrapper.

# Sets cjs_place, and cjs_last to the ticket of the member that began last.
cjs_find_last_member() {
  cjs_place=0 cjs_last=''
  for cjs_name in "$cjs_directory"/bundle.tickets/*=*,*; do
    cjs_rest=${cjs_name##*=}
    cjs_rest=${cjs_rest#*,}
    [ ! -e "$cjs_name" ] || [ "${cjs_rest%%,*}" -le "$cjs_place" ] || cjs_place=${cjs_rest%%,*} cjs_last=${cjs_name##*/}
  done
}

# cjs_judge_bundle CAUSE: for a member whose end nobody saw. The count lets the core tell a listing that lags.
cjs_judge_bundle() {
  cjs_find_last_member
  read -r cjs_rest cjs_record <"$cjs_slot.last" && [ "$cjs_rest" = "$cjs_task.$cjs_place" ] || cjs_record=$1,137,0
  cjs_part_status=${cjs_record#*,}
  cjs_part_status=${cjs_part_status%%,*} cjs_record=$cjs_record,n$cjs_place
}

# While the bundle can still go elsewhere.
cjs_make_first_outputs() {
  cjs_own_umask=077
  cjs_use_member "${cjs_members%% *}"
  cjs_make_outputs && cjs_tell_launch ''
}

cjs_more_files=cjs_make_first_outputs

cjs_judge_lost_run() { cjs_judge_bundle "$1"; }

# cjs_tell_launch FORKS: in a file, because a profile may unset any variable.
cjs_tell_launch() {
  echo "cjs_member=$cjs_member cjs_forks=$1 cjs_task=$cjs_task cjs_marks=$cjs_marks cjs_group=$cjs_group" \
    "cjs_ends=$cjs_ends cjs_epoch=$cjs_epoch cjs_requeueable=$cjs_requeueable" >bundle.now
}

cjs_log_in_for_member() {
  terminated=$cjs_terminated
  cjs_tell_launch '' || return 254
  cjs_read_clock
  began=$((cjs_epoch + cjs_now / 100))
  export TMPDIR="$cjs_tmpdirs/$cjs_number-$cjs_member"
  mkdir -p "$TMPDIR"
  export cjs_kept_tmpdir="$TMPDIR"
  cjs_log_in_as_part
  set -- $?
  rm -rf "$TMPDIR"
  return "$1"
}

cjs_log_in_for_all() {
  cjs_show_own_id
  run_script ""
}

# cjs_has_all_tickets COUNT. After a purge, one that has ended could pass for the last to begin.
cjs_has_all_tickets() {
  set -- "$1" "$cjs_tickets"/[0-9]*
  [ $(($# - 1)) = "$1" ]
}

# After a requeue, the member that began last begins again, unless it was cancelled.
cjs_rerun_last_member() {
  cjs_use_member "${cjs_last%%=*}"
  [ ! -e "$gate/cancel.$cjs_member" ] || return
  cjs_rest=${cjs_last#*=}
  cjs_take_member "$cjs_last" "$cjs_member=$((${cjs_rest%%,*} + 1)),${cjs_last#*,}" && cjs_run_member cjs_log_in_for_member
}

# What the one login prints goes to `stdout` and `stderr`, and at home before each member's own output.
cjs_run_packed_script() {
  cjs_tmpdirs=$TMPDIR cjs_cause=finished
  eval "set -- $cjs_members"
  if [ -n "$cjs_may_fork" ] && [ "$runs" = 1 ] && cjs_member=$1 && cjs_describe_member "$1" && cjs_tell_launch yes; then
    export cjs_kept_slot="$cjs_slot"
    cjs_run_part 1 login "$cjs_walltime" cjs_log_in_for_all
    unset cjs_kept_slot
  fi
  cjs_prepare_members
  cjs_find_last_member
  cjs_read_clock
  if [ "$cjs_place" = 0 ]; then
    true >"$cjs_output_file"
    true >"$cjs_error_file"
    cjs_run_members cjs_log_in_for_member "$@"
  elif [ "$runs" != 1 ] && cjs_has_all_tickets $#; then
    ! cjs_rerun_last_member || cjs_run_members cjs_log_in_for_member "$@"
  fi
  [ "$cjs_cause" != terminated ] || [ -z "$cjs_requeueable" ] || cjs_cause=interrupted
  cjs_judge_bundle "$cjs_cause"
}
