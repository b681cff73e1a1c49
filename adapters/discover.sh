# shellcheck shell=sh
# Looks for schedulers' commands on a login node.

# find_schedulers DIRECTORIES, with colons between: prints "cjs-found KIND DIRECTORY" for each. It asks qstat for the
# version, since a qsub that does not know the option might submit something. Our own qsub has cjs-core beside it.
find_schedulers() {
  set -f
  IFS=:
  for place in $1; do
    case $place in /*) ;; *) continue ;; esac
    if [ -x "$place/sbatch" ] && { [ "${place##*/}" != slurm ] || [ ! -e "$place/../cjs-core" ]; }; then
      printf '\ncjs-found slurm %s\n' "$place"
    fi
    if [ -x "$place/qsub" ] && [ -x "$place/qstat" ] && [ ! -e "$place/cjs-core" ]; then
      case $("$place/qstat" --version 2>&1 </dev/null | grep -E '^(pbs_version|[Vv]ersion:)') in
        *pbs_version*) kind=pbspro ;;
        ?*) kind=torque ;;
        *) kind=nqs ;;
      esac
      printf '\ncjs-found %s %s\n' "$kind" "$place"
    fi
  done
}

find_schedulers_in_usual_places() {
  places=$PATH:$(sed -n 's/^PBS_EXEC=//p' /etc/pbs.conf 2>/dev/null | sed 's|$|/bin|')
  places=$places:/opt/pbs/bin:/opt/pbs/default/bin:/usr/pbs/bin:/opt/torque/bin:/usr/local/torque/bin
  find_schedulers "$places:/opt/nec/nqsv/bin:/usr/bin/nqsII:/opt/slurm/bin:/usr/local/slurm/bin:/usr/local/bin"
}
