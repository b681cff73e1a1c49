#include "stage/spool.hpp"

#include <fmt/format.h>

#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include "base/text.hpp"
#include "stage/named_locks.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

using Clock = std::chrono::steady_clock;

struct Sighting {
  ParcelSizes parcels;
  int times = 0;
  Clock::time_point at;
};

// By the spool's path, since clusters with logins of their own may share a home.
struct Leases {
  std::mutex mutex;
  std::map<std::string, std::multiset<std::string>> paths;
  std::map<std::string, Sighting> sightings;  // by spool_key()
  NamedLocks pruning;
};

// Never destroyed: detached threads hold leases until the process ends.
Leases& leases() {
  static Leases& all = *new Leases;
  return all;
}

}  // namespace

std::string spool_key(const Endpoint& endpoint) {
  return fmt::format("{} {}", static_cast<const void*>(endpoint.link.get()), endpoint.spool);
}

PruneGuard::~PruneGuard() {
  const std::lock_guard lock(leases().mutex);
  std::multiset<std::string>& held = leases().paths[spool_];
  for (const std::string& path : paths_) held.erase(held.find(path));
}

void PruneGuard::add(const std::vector<std::string>& paths) {
  const NamedLocks::Hold turn(leases().pruning, {key_}, [] {});
  const std::lock_guard lock(leases().mutex);
  leases().paths[spool_].insert(paths.begin(), paths.end());
  paths_.insert(paths_.end(), paths.begin(), paths.end());
}

bool were_just_found(const Endpoint& endpoint, const ParcelSizes& parcels) {
  constexpr int kTimesRunning = 8;
  const std::lock_guard lock(leases().mutex);
  const Sighting& last = leases().sightings[spool_key(endpoint)];
  return last.times >= kTimesRunning && Clock::now() < last.at + std::chrono::seconds(1) && last.parcels == parcels;
}

void note_looked_for(const Endpoint& endpoint, const ParcelSizes& parcels, bool were_found) {
  const std::lock_guard lock(leases().mutex);
  Sighting& last = leases().sightings[spool_key(endpoint)];
  last = were_found ? Sighting{parcels, last.parcels == parcels ? last.times + 1 : 1, Clock::now()} : Sighting{};
}

void prune_spool(const Endpoint& endpoint, std::optional<Seconds> lifetime) {
  const NamedLocks::Hold turn(leases().pruning, {spool_key(endpoint)}, [] {});
  std::unique_lock lock(leases().mutex);
  const std::set in_use(leases().paths[endpoint.spool].begin(), leases().paths[endpoint.spool].end());
  leases().sightings.clear();
  lock.unlock();
  const std::string script =
      fmt::format("prune_spool {} {}{}", sh_quote(endpoint.spool), sh_quote(join({in_use.begin(), in_use.end()}, "\n")),
                  lifetime ? fmt::format(" -mmin +{}", (*lifetime + 59) / 60) : "");
  output_of(run_listing(*endpoint.link, script), "cannot prune the cache in " + endpoint.spool);
}

}  // namespace cjs
