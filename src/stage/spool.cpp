#include "stage/spool.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <set>

#include "base/text.hpp"
#include "embedded/stage_prune.hpp"
#include "stage/claims.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

// By the spool's path, since clusters with logins of their own may share a home.
struct Leases {
  std::mutex mutex;
  std::map<std::string, std::multiset<std::string>> paths;
  Claims pruning;
};

// Never destroyed: detached threads hold leases until the process ends.
Leases& leases() {
  static Leases& all = *new Leases;
  return all;
}

}  // namespace

std::string spool_key(const Endpoint& site) {
  return fmt::format("{} {}", static_cast<const void*>(site.link.get()), site.spool);
}

Spared::~Spared() {
  const std::lock_guard lock(leases().mutex);
  std::multiset<std::string>& held = leases().paths[spool_];
  for (const std::string& path : paths_) held.erase(held.find(path));
}

void Spared::add(const std::vector<std::string>& paths) {
  const Claims::Hold turn(leases().pruning, {key_}, [] {});
  const std::lock_guard lock(leases().mutex);
  leases().paths[spool_].insert(paths.begin(), paths.end());
  paths_.insert(paths_.end(), paths.begin(), paths.end());
}

void prune_spool(const Endpoint& site, std::optional<Seconds> lifetime) {
  const Claims::Hold turn(leases().pruning, {spool_key(site)}, [] {});
  std::unique_lock lock(leases().mutex);
  const std::set in_use(leases().paths[site.spool].begin(), leases().paths[site.spool].end());
  lock.unlock();
  const std::string script = fmt::format("{}cd {} && prune_spool {}{}", embedded::stage_prune, sh_quote(site.spool),
                                         sh_quote(join({in_use.begin(), in_use.end()}, "\n")),
                                         lifetime ? fmt::format(" -mmin +{}", (*lifetime + 59) / 60) : "");
  output_of(run_listing(*site.link, script), "cannot prune the cache in " + site.spool);
}

}  // namespace cjs
