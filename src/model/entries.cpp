#include "model/entries.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/wire.hpp"

namespace cjs {

// FNV-1a. It is stored, so it must never change.
std::string short_digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

Entries entries_of(const Config& config, const std::string& choice) {
  Entries entries{choice};
  std::string digests = choice;
  for (const ClusterConfig& cluster : config.clusters) {
    const std::string place =
        sh_words({to_string(cluster.kind), cluster.spool, cluster.login.ssh}) + " " + sh_words(cluster.login.command);
    const std::string digest = short_digest(encode(cluster));
    entries.entries[cluster.name] = {cluster.name + "/" + short_digest(place), cluster.kind, cluster.login.is_local(),
                                     digest};
    digests += digest;
  }
  entries.digest = short_digest(digests);
  return entries;
}

bool may_go_to(const Entries& accepted, const Entries& now, const std::string& cluster) {
  const Entries::Entry& entry = now.entries.at(cluster);
  const auto known = accepted.entries.find(cluster);
  if (known == accepted.entries.end()) return now.choice == accepted.choice && !entry.is_local;
  if (entry.kind != known->second.kind || (entry.is_local && !known->second.is_local)) return false;
  return now.choice == accepted.choice || entry.key == known->second.key;
}

std::vector<std::string> missing_clusters(const Entries& accepted, const Entries& now) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : accepted.entries) {
    const auto found = now.entries.find(name);
    if (found == now.entries.end() || found->second.key != entry.key) names.push_back(name);
  }
  return names;
}

}  // namespace cjs
