# shellcheck shell=sh disable=SC2154
# qsub -k: the script writes straight to its output files, where the cluster shares them. It is part of the copy's
# `job` file; cluster/direct_output.hpp has the scheme, and defines cjs_claim_outputs.

# The file that is replaced keeps a hidden name, until the core has set it aside.
cjs_take_name() {
  if [ -e "$cjs_wanted" ] || [ -h "$cjs_wanted" ]; then
    [ -n "$cjs_old" ] && [ "$(file_facts "$cjs_wanted")" = "$cjs_old" ] &&
      ln -f "$cjs_wanted" "$cjs_hidden.old" && ln -f "$cjs_hidden" "$cjs_wanted"
  else
    ln "$cjs_hidden" "$cjs_wanted"
  fi
}

cjs_link_streams() {
  for cjs_stream; do ln -s "$cjs_hidden" "$cjs_stream.direct" && ln -s "$cjs_hidden" "$cjs_stream.link" || return; done
}

# cjs_claim_output PATH HIDDEN OLD STREAM...: OLD is the file_facts of the one file that may be replaced, or empty.
# If the name cannot be had, the streams stay in the copy's directory, and come home as any other job's do.
cjs_claim_output() {
  cjs_wanted=$1 cjs_hidden=$2 cjs_old=$3
  shift 3
  (umask "$cjs_umask" && true >>"$cjs_hidden") && cjs_link_streams "$@" && cjs_take_name && return
  for cjs_stream; do rm -f "$cjs_hidden" "$cjs_stream.direct" "$cjs_stream.link"; done
}

# While the script runs, a link stands in the stream's place. These only rename, so a full quota cannot stop them.
cjs_begin_direct_output() {
  [ "$runs" != 1 ] || cjs_claim_outputs
  for cjs_stream in stdout stderr; do
    [ -h "$cjs_stream.link" ] || continue
    mv -f "$cjs_stream" "$cjs_stream.idle"
    mv -f "$cjs_stream.link" "$cjs_stream"
  done
}

cjs_end_direct_output() {
  for cjs_stream in stdout stderr; do
    [ ! -h "$cjs_stream" ] || { mv -f "$cjs_stream" "$cjs_stream.link" && mv -f "$cjs_stream.idle" "$cjs_stream"; }
  done
}
