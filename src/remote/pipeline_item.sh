# shellcheck shell=sh disable=SC2154  # `job` sets item, segment, title, code, start, mask, cpus and pc
# One try of one item at one segment, in its step's directory. It makes out.tar from in.tar, which it leaves as it is,
# so that the next try starts from the same. pipeline/engine/bundle.hpp describes both.

read_job() {
  # shellcheck source=/dev/null
  . ./job
  step=$PWD
  code=${step%/*}/$code given=$step/$segment made=$step/$((segment + 1))
}

is_there() { [ -e "$1" ] || [ -h "$1" ]; }

# Items run side by side, and one may leave files in its working directory. So each has a copy of the code to itself,
# which goes on to another item only if it is unchanged.
take_code() {
  for spare in "$code"/spare.*; do
    [ -d "$spare" ] && mv "$spare" code 2>/dev/null && return
  done
  cp -Rp "$code/tree" code || return
  [ ! -d "$code/large" ] || cp -Rpl "$code/large/." code
}

return_code() { [ -n "$(find code -newer "$code/ready" 2>&1 || echo unreadable)" ] || mv code "$code/spare.${step##*.}"; }

unpack_item() { tar xpof in.tar && mkdir "$made" tmp && take_code; } >said 2>&1

# Sets `name`, which may have several lines.
read_name() {
  IFS= read -r name || return
  while IFS= read -r line; do
    name="$name
$line"
  done
}

# What came beside $IN goes on beside $OUT. No name has a slash, so that parts them.
note_side_files() {
  side_files=
  [ -z "$name" ] || for path in "$given"/* "$given"/.[!.]* "$given"/..?*; do
    [ "$path" = "$given/$name" ] || ! is_there "$path" || side_files=$side_files${path##*/}/
  done
}

run_commands() {
  commands=
  while IFS= read -r line || [ -n "$line" ]; do
    commands="$commands$line
"
  done <"$code/segment$segment"
  unset CJS_AGENT LC_ALL
  export IN="$given${name:+/$name}" OUT="$made/${name:-$item}" OUTDIR="$made" TMPDIR="$step/tmp"
  export CJS_ITEM="$item" NCPUS="$cpus" OMP_NUM_THREADS="${OMP_NUM_THREADS:-$cpus}"
  # If memory runs out, these go before anything of a person's.
  echo 1000 2>/dev/null >/proc/self/oom_score_adj
  umask "$mask"
  # shellcheck disable=SC2016  # bash expands them
  cd "code/$start" && exec nice -n 19 bash -ec '. "$1"; set --; '"$commands"'
cjs_finish $?' "$title" "${step%/*}/programs/strict"
} >said 2>&1

# The next segment's $IN is $OUT, or else the only thing that was made, or else the directory that has them all.
choose_name() {
  name=${name:-$item}
  is_there "$made/$name" && return
  count=0
  for path in "$made"/* "$made"/.[!.]* "$made"/..?*; do
    is_there "$path" && count=$((count + 1)) name=${path##*/}
  done
  [ "$count" -le 1 ] || name=
  [ "$count" -gt 0 ]
}

# Links are followed, since they would lead to what is about to be removed.
pack_item() {
  while [ -n "$side_files" ]; do
    path=${side_files%%/*} side_files=${side_files#*/}
    ! is_there "$given/$path" || is_there "$made/$path" || cp -Rp "$given/$path" "$made" 2>>said || return
  done
  [ ! -s said ] || { show_said . >>log && true >said; } || return
  printf '%s\n' "$name" >name && tar chf out.tar name source log "${made##*/}" 2>said && cksum <out.tar >out.sum
}
