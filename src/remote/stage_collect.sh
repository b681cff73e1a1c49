# shellcheck shell=sh disable=SC2154
# Finds what a job has made. It runs in the copy's directory, and writes nothing until all is home: the quota may be full.

# Status 44 if the copy's directory is known to have gone.
enter_copy() {
  cd "$1" && return
  ! stage_is_absent "$1" || exit 44
  exit 1
}

# list_copy BEGAN SINCE: the changes, and the heading of the next section. BEGAN is empty unless the script has begun.
list_copy() {
  began=$1
  list_changes "$2" || exit 1
  echo 'outputs//'
}

list_nothing() { printf '%s//\n' 0.0.0.0.0.0.0 outputs; }

# Whether the job's files were ever whole. Only earlier releases make stage.begun, and build in `files` itself.
is_built() { [ -n "$began" ] || [ -e stage.built ] || { [ -d files ] && [ ! -e stage.begun ]; }; }

# list_changes SINCE
list_changes() {
  if [ ! -d files ]; then
    stage_is_absent ./files || echo 'failed//'
  elif is_built; then
    tree_facts ./files 2>/dev/null || echo 'failed//'
  fi | stage_compare "$1"
}

list_outputs() {
  for name in ./stdout ./stderr; do
    [ -e "$name" ] || stage_is_absent "$name" || echo 'failed//'
  done
  file_facts ./stdout ./stderr ./stdout.[0-9]* ./stderr.[0-9]* 2>/dev/null || echo 'failed//'
}

# What the script has written beside our own files.
list_strays() {
  echo 'strays//'
  for name in ./* ./.[!.]*; do
    case ${name#./} in
      ask | ask.* | batch | bin | bundle* | ended.* | env | files | gate | inputs.sh | job | launch | launch.*sh) ;;
      node-* | nodefile | pack* | pending) ;;
      reply.* | script | setup | stage.* | stderr* | stdout* | submit | times | wrapper | .nfs*) ;;
      *) [ ! -e "$name" ] || { file_facts "$name" && { [ ! -d "$name" ] || tree_facts "$name"; }; } || echo 'failed//' ;;
    esac
  done 2>/dev/null
}

# stage_cache_result PATH NAME: a result stays in the cache, so that it is never sent back.
stage_cache_result() { [ -e "$stage_cache/$2" ] || ln "$1" "$stage_cache/$2" 2>/dev/null; }

# stage_cache_results LABEL SUM FILE...: small ones, as an archive, if they are still as they were fetched. Prints the
# archive's cksum, or an empty line.
stage_cache_results() {
  label=$1 fetched=$2
  shift 2
  if tar cf "$stage_cache/part/$label" "$@" && [ "$(cksum "$@" | cksum)" = "$fetched" ] &&
    sum=$(cksum <"$stage_cache/part/$label") && mv -f "$stage_cache/part/$label" "$stage_cache/${sum#* }-$label"; then
    echo "$sum"
  else
    rm -f "$stage_cache/part/$label"
    echo
  fi 2>/dev/null
}

# stage_stay DIRECTORY FILE... They keep their old names too, for a collection that is repeated.
stage_stay() {
  mkdir -p "$1" && place=$1 && shift && { ln -f "$@" "$place" 2>/dev/null || cp -p "$@" "$place"; }
}

# list_stage_out N PATH: a record of one word, then the file's own. It is `new` only if our record says so.
list_stage_out() {
  if [ -L "stage.out.$1.done" ] || [ -e "stage.out.$1.done" ]; then
    echo 'done//'
  elif ! is_built || [ ! -e "$2" ]; then
    echo 'absent//'
    ! is_built || stage_is_absent "$2" || echo 'failed//'
  else
    if echo 'absent//' | cmp -s - "stage.out.$1.before"; then
      echo 'new//'
    elif list_named "$2" | cmp -s - "stage.out.$1.before"; then
      echo 'same//'
    else
      echo 'changed//'
    fi 2>/dev/null
    list_named "$2" 2>/dev/null || echo 'failed//'
  fi
}

# is_only_too_deep PATH...: prints a word if long paths are all that keeps these from being listed.
is_only_too_deep() {
  for path; do list_named "$path"; done 2>&1 >/dev/null |
    awk '/[Nn]ame too long$/ { deep++ } END { if (NR > 0 && deep == NR) print "yes" }'
}

# stage_mark N. A rename needs no inode.
stage_mark() { ln -s yes "stage.out.$1.done" || mv "stage.out.$1.before" "stage.out.$1.done"; } 2>/dev/null

# stage_keep FROM TO: an intermediate file stays in the spool.
stage_keep() {
  if [ -e "$1" ]; then
    seal=$(stage_tally "$1") && mkdir -p "${2%/*}" && stage_seal "$2" "$seal" && stage_remove "$2" && mv "$1" "$2"
  else
    ls -d "$2" >/dev/null
  fi
}

# stage_clear PATH CKSUM: as PBS does, removes a file that has been staged out; but only if it is still as it was
# listed. It is not if its destination was another name for it, or was inside it.
stage_clear() {
  [ "$(list_named "$1" | cksum)" != "$2" ] || rm -rf "$1"
}
