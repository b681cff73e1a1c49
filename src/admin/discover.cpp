#include "admin/discover.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::string_view kUsualPlaces =
    R"("$PATH:$(sed -n 's/^PBS_EXEC=//p' /etc/pbs.conf 2>/dev/null | sed 's|$|/bin|'):/opt/pbs/bin:)"
    "/opt/pbs/default/bin:/usr/pbs/bin:/opt/torque/bin:/usr/local/torque/bin:/opt/nec/nqsv/bin:/usr/bin/nqsII:"
    "/opt/slurm/bin:/usr/local/slurm/bin:/usr/local/bin\"";

// It asks qstat for the version: a qsub that does not know the option might submit something. Where our own qsub is
// installed, cjs-core is beside it.
constexpr std::string_view kLookInPlaces = R"(
set -f
IFS=:
for place in $places; do
  case $place in /*) ;; *) continue ;; esac
  if [ -x "$place/sbatch" ]; then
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
)";

}  // namespace

std::string discovery_command(const std::string& path) {
  return "places=" + (path.empty() ? std::string(kUsualPlaces) : remote_path_word(path)) + std::string(kLookInPlaces);
}

std::vector<FoundScheduler> parse_discovery(const std::string& output) {
  std::vector<FoundScheduler> found;
  for (const std::string& line : split(output, '\n')) {
    for (std::size_t kind = 0; kind < kind_names().size(); ++kind) {
      const std::string mark = "cjs-found " + kind_names()[kind] + " ";
      if (!line.starts_with(mark) || one_line(line) != line) continue;
      const FoundScheduler scheduler{static_cast<ClusterKind>(kind), line.substr(mark.size())};
      if (std::ranges::find(found, scheduler) != found.end()) continue;
      // The two NQSs are told apart by which one's queue listing makes sense.
      if (scheduler.kind == ClusterKind::nqs) found.push_back({ClusterKind::nqsv, scheduler.path});
      found.push_back(scheduler);
    }
  }
  return found;
}

}  // namespace cjs
