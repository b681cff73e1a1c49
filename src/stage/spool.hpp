// What this process needs in a spool, and the removal of what nothing needs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "link/link.hpp"

namespace cjs {

inline std::string cache_directory(const Endpoint& endpoint) { return endpoint.spool + "/cache"; }
// The same for all entries that share a login and a spool.
std::string spool_key(const Endpoint& endpoint);

// Keeps things from prune_spool() while it lives. Thread-safe.
class PruneGuard {
 public:
  explicit PruneGuard(const Endpoint& endpoint) : spool_(endpoint.spool), key_(spool_key(endpoint)) {}
  PruneGuard(const PruneGuard&) = delete;
  PruneGuard& operator=(const PruneGuard&) = delete;
  ~PruneGuard();

  // A path from the spool. A last * stands for anything that starts with a - or a dot. Waits while the spool is pruned,
  // so what is found afterwards stays.
  void add(const std::vector<std::string>& paths);

 private:
  std::string spool_;
  std::string key_;
  std::vector<std::string> paths_;
};

// A stream of like jobs asks about the same parcels again and again. Once all have been found a few times running, that
// answer stands for a second, or until the spool is pruned: each job's node looks for itself in any case.
using ParcelSizes = std::map<std::string, std::int64_t>;
bool were_just_found(const Endpoint& endpoint, const ParcelSizes& parcels);
void note_looked_for(const Endpoint& endpoint, const ParcelSizes& parcels, bool were_found);

// Removes the cached inputs, parts and files in `moving` that no copy names and no PruneGuard holds; with a `lifetime`,
// only those unused for so long.
void prune_spool(const Endpoint& endpoint, std::optional<Seconds> lifetime);

}  // namespace cjs
