# shellcheck shell=sh
# stage_deliver FROM TO JOB RECORD: renames FROM and prints +, or finds its equal and prints =. Then prints what had to
# be added to the name TO. Only the file that RECORD, from file_facts, describes is replaced.
stage_deliver() {
  if [ -f "$1" ]; then sync "$1"; else sync -f "$1"; fi 2>/dev/null
  if [ -n "$4" ] && [ -f "$1" ] && [ -f "$2" ] && [ "$(file_facts "$2")" = "$4" ]; then
    mv -f "$1" "$2" && printf +
    return
  fi
  suffix=
  count=1
  while [ -e "$2$suffix" ] || [ -L "$2$suffix" ]; do
    if diff -r "$1" "$2$suffix" >/dev/null 2>&1 && { [ -d "$1" ] || [ ! -d "$2$suffix" ]; }; then
      printf '=%s' "$suffix"
      stage_remove "$1"
      return
    fi
    if [ "$count" = 1 ]; then suffix=.$3; else suffix=.$3.$count; fi
    count=$((count + 1))
  done
  stage_rename "$1" "$2$suffix" && printf '+%s' "$suffix"
}
