#include "cjs/adapter.hpp"

#include "adapters/kinds.hpp"
#include "base/text.hpp"
#include "config/config.hpp"

namespace cjs {

std::unique_ptr<Adapter> make_adapter(const ClusterConfig& cluster) {
  switch (cluster.kind) {
    case ClusterKind::pbspro:
      return adapters::make_pbspro(cluster);
    case ClusterKind::torque:
      return adapters::make_torque(cluster);
    case ClusterKind::nqsv:
      return adapters::make_nqsv(cluster);
    case ClusterKind::nqs:
      return adapters::make_nqs(cluster);
    case ClusterKind::slurm:
      return adapters::make_slurm(cluster);
    case ClusterKind::host:
      break;
  }
  return adapters::make_host(cluster);
}

std::string sequence_of(const std::string& id) { return id.substr(0, id.find_first_of(".*;@")); }

bool same_remote_job(const std::string& id, const std::string& other) {
  // A host's id is "PID.TOKEN" and never cut. Its number alone may be used again.
  if (contains(id, ".cjs-") && contains(other, ".cjs-") && !contains(id + other, "*")) return id == other;
  if (id.empty() || sequence_of(id) != sequence_of(other)) return false;
  if (contains(id, ";") && contains(other, ";")) return id == other;
  const std::string first = id.substr(0, id.find_first_of("*@"));
  const std::string second = other.substr(0, other.find_first_of("*@"));
  return first.starts_with(second) || second.starts_with(first);
}

std::string site_output_path(const std::string& directory, bool error) {
  const auto name = directory.rfind('/') + 1;
  return directory.substr(0, name) + ".site/" + directory.substr(name) + (error ? ".err" : ".out");
}

}  // namespace cjs
