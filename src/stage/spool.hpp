// What this process needs in a spool, and the removal of what nothing needs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "link/link.hpp"

namespace cjs {

inline std::string cache_directory(const Endpoint& site) { return site.spool + "/cache"; }
// The same for all entries that share a login and a spool.
std::string spool_key(const Endpoint& site);

// Keeps things from prune_spool() while it lives. Thread-safe.
class Spared {
 public:
  explicit Spared(const Endpoint& site) : spool_(site.spool), key_(spool_key(site)) {}
  Spared(const Spared&) = delete;
  Spared& operator=(const Spared&) = delete;
  ~Spared();

  // A path from the spool. A last * stands for anything that starts with a - or a dot. Waits while the spool is pruned,
  // so what is found afterwards stays.
  void add(const std::vector<std::string>& paths);

 private:
  std::string spool_;
  std::string key_;
  std::vector<std::string> paths_;
};

// Removes the cached inputs, parts and files in `moving` that no copy names and no Spared holds; with a `lifetime`,
// only those unused for so long.
void prune_spool(const Endpoint& site, std::optional<Seconds> lifetime);

}  // namespace cjs
