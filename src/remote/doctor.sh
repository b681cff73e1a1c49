# shellcheck shell=sh
# What `cjs doctor` tries on a login node.

who_and_where() { echo "$(id -un)@$(uname -n)"; }

# try_spool DIRECTORY, which is made and removed.
try_spool() {
  probe=$1
  trap 'rm -rf "$probe"' EXIT
  mkdir "$probe" && cd "$probe" && echo text >file && ln -s go link && tar cf all.tar file
}
