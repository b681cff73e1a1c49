# shellcheck shell=sh disable=SC2034,SC2016
# What a machine's set-up may do to a job, in the words that the job and `cjs doctor` both use.

cjs_noexec_cause='the spool is mounted noexec, so a program that a job brings or builds cannot run there'
cjs_noexec_cure='set `spool` to a directory that allows programs'
cjs_logout_cause='logind has KillUserProcesses=yes, so jobs on this host are killed when the login that started them ends'
cjs_logout_cure='have your account added to KillExcludeUsers in logind.conf; or run `loginctl enable-linger` there, and put `commands: {setsid: systemd-run --user --scope --quiet setsid}` in its entry'

# In the order that logind reads them. A drop-in hides those of the same name in the later directories.
cjs_logind_files() {
  for cjs_file in /etc/systemd/logind.conf /usr/lib/systemd/logind.conf; do
    [ -r "$cjs_file" ] && echo "$cjs_file" && break
  done
  for cjs_file in /etc /run /usr/local/lib /usr/lib; do
    printf '%s\n' "$cjs_file"/systemd/logind.conf.d/*.conf
  done | awk -F/ '!/\*/ && !seen[$NF]++ { print $NF "/" $0 }' | LC_ALL=C sort | cut -d/ -f2-
}

# Lingering alone saves nothing: it keeps the user's service manager, and so only what runs under that.
# The default is chosen when systemd is built, and is what its file shows as a comment.
cjs_logout_kills() {
  cjs_user=$(id -un)
  [ -e "/var/lib/systemd/linger/$cjs_user" ] && grep -qs '/user@' /proc/self/cgroup && return 1
  cjs_logind_files | while read -r cjs_file; do cat "$cjs_file" && echo; done 2>/dev/null |
    awk -F '[ \t]*=[ \t]*' -v user="$cjs_user" '{ sub(/^[ \t]+/, ""); sub(/[ \t\r]+$/, "") }
      $1 == "#KillUserProcesses" && !files_default++ && kills == "" { kills = $2 }
      $1 == "KillUserProcesses" { kills = $2 }
      $1 == "KillOnlyUsers" || $1 == "KillExcludeUsers" { users[$1] = $2 == "" ? "" : users[$1] " " $2 " " }
      END {
        if (!("KillExcludeUsers" in users)) users["KillExcludeUsers"] = " root "
        if (index(users["KillExcludeUsers"], " " user " ")) exit 1
        if (users["KillOnlyUsers"] != "") exit !index(users["KillOnlyUsers"], " " user " ")
        exit tolower(kills) !~ /^(1|y|yes|t|true|on)$/
      }'
}
