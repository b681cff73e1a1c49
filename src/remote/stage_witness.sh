# shellcheck shell=sh
# What has changed in a copy's directory, for compute and login nodes alike. stage/witness.hpp describes the tally.

# stage_compare SINCE reads file_facts. It prints the records that stage.listing lacks, then the tally of the others from
# that time on, and then the records of what has gone. With no time it prints only a tally: of all that is as new as the oldest change.
# A name may span lines, and the listing may be missing or cut anywhere.
stage_compare() {
  if [ -f stage.listing ] && [ -r stage.listing ]; then set -- "$1" stage.listing; else set -- "$1" /dev/null; fi
  LC_ALL=C awk -v since="$1" '
    function base36(n, text) {
      do { text = substr(letters, n % 36 + 1, 1) text; n = (n - n % 36) / 36 } while (n > 0)
      return text
    }
    function hash(name, h, i) {
      name = substr(name, 1, length(name) - 2)
      sub(/.*\//, "", name)
      h = length(name)
      for (i = h > 24 ? h - 23 : 1; i <= length(name); i++) h = (h * 8191 + index(letters, substr(name, i, 1))) % prime
      return h * 48271 % prime
    }
    function key(record) { return substr(record, 1, 1) substr(record, index(record, " ./")) }
    BEGIN {
      letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
      prime = 2147483647
      on_node = since == ""
    }
    FNR == 1 || ended { record = ""; kind = substr($1, 1, 1); size = $2; time = $3 }
    { record = record $0; ended = /\/\/$/ }
    !ended { record = record "\n"; next }
    old { before[record] = 1; next }
    {
      changed = !(record in before)
      if (changed) renewed[key(record)] = 1; else before[record] = 0
      if (changed && !on_node) { print record; next }
      if (record == "failed//") failed = 8
      if (kind !~ /[48a]/ || record ~ /\/\.nfs[0-9a-f]*\/\/$/) next
      if (size == 0 && record ~ /^[^\/]*\/stdout\/\/$/) { empty += 1; next }
      if (size == 0 && record ~ /^[^\/]*\/stderr\/\/$/) { empty += 2; next }
      sub(/\..*/, "", time)
      time = time + 0 < 0 ? 0 : time + 0
      if (changed && (since == "" || time < since)) since = time
      if (!on_node && time < since + 0) next
      records[++all] = record; sizes[all] = kind == "4" ? 0 : size; times[all] = time
    }
    END {
      if (since == "") since = 9999999999
      for (i = 1; i <= all; i++) {
        if (times[i] < since + 0) continue
        count++; bytes += sizes[i]; ages += times[i] - since; names = (names + hash(records[i])) % prime
      }
      whole = "end//" in before
      if (whole) for (record in before) {
        if (before[record] && record ~ /^[48a]/ && !(key(record) in renewed)) gone[++removed] = record
      }
      printf "%s.%s.%s.%s.%s.%s.%s%s\n", base36(count), base36(bytes), base36(names), base36(ages), base36(since + 0),
        base36(removed), base36(empty + (whole ? 4 : 0) + failed), on_node ? "" : "//"
      if (!on_node) for (i = 1; i <= removed; i++) print gone[i]
    }' old=1 "$2" old=0 -
}

# The script has ended, so what it closed to its owner can be opened.
stage_open_up() {
  find "$@" -type d ! -perm -500 -exec chmod u+rx {} \; -o -type f ! -perm -400 -exec chmod u+r {} \;
}

# stage_look PATH...: the paths are the stage-out files that are not among the private ones.
stage_look() {
  {
    [ ! -d files ] || tree_facts ./files || echo 'failed//'
    file_facts ./stdout ./stderr ./stdout.[0-9]* ./stderr.[0-9]*
    for stage_path; do list_named "$stage_path" || echo 'failed//'; done
  } | stage_compare ""
}

stage_witness() (
  exec 2>/dev/null
  stage_word=$(stage_look "$@")
  case $stage_word in *.[89a-f]) stage_open_up ./files "$@"; stage_word=$(stage_look "$@") ;; esac
  echo "$stage_word"
)
