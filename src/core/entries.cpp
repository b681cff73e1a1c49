#include "core/entries.hpp"

#include "base/text.hpp"
#include "base/wire.hpp"
#include "stage/checksum.hpp"

namespace cjs {

std::string entry_key(const ClusterConfig& cluster) {
  const std::string place =
      sh_words({to_string(cluster.kind), cluster.spool, cluster.login.ssh}) + " " + sh_words(cluster.login.command);
  return cluster.name + "/" + digest_of(place).substr(0, 8);
}

std::string entry_digest(const ClusterConfig& cluster) { return digest_of(encode(cluster)); }

AcceptedUnder accepted_under(const Config& config, const std::string& choice) {
  AcceptedUnder accepted{choice};
  Digest digest;
  digest.add(choice);
  for (const ClusterConfig& cluster : config.clusters) {
    accepted.entries[cluster.name] = {entry_key(cluster), cluster.kind, cluster.login.is_local()};
    digest.add(encode(cluster));
  }
  accepted.digest = digest.finish().substr(0, 16);
  return accepted;
}

bool may_go_to(const AcceptedUnder& accepted, const ClusterConfig& cluster, const std::string& choice) {
  const auto known = accepted.entries.find(cluster.name);
  if (known == accepted.entries.end()) return choice == accepted.choice && !cluster.login.is_local();
  const AcceptedUnder::Entry& entry = known->second;
  if (entry.kind != cluster.kind || (cluster.login.is_local() && !entry.is_local)) return false;
  return choice == accepted.choice || entry.key == entry_key(cluster);
}

std::vector<std::string> missing_clusters(const AcceptedUnder& accepted, const AcceptedUnder& now) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : accepted.entries) {
    const auto found = now.entries.find(name);
    if (found == now.entries.end() || found->second.key != entry.key) names.push_back(name);
  }
  return names;
}

}  // namespace cjs
