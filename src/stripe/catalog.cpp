#include "stripe/catalog.hpp"

#include <algorithm>

namespace cjs::stripe {
namespace {

const char* const remove_script = R"sh(
locked=
trap '[ -z "$locked" ] || rmdir "$name.lock"' EXIT
trap 'exit 1' HUP INT TERM
while read -r name; do
  with_lock_free mkdir
  locked=yes
  step locked
  rm -f "$name.manifest" "$name.stripe" "$name".????????????????.stripe.old \
    "$name".????????????????.stripe.part "$name".????????????????.manifest.part || exit 1
  rmdir "$name.lock"
  locked=
  say removed
done
)sh";

}  // namespace

Listed judge(const std::vector<Holding>& holdings) {
  const auto location = locate(holdings);
  if (!location) {
    const bool is_damaged = std::any_of(holdings.begin(), holdings.end(), [](const Holding& holding) {
      return holding.sizes.count("manifest") + holding.sizes.count("stripe") > 0;
    });
    return {std::nullopt, is_damaged ? "broken" : "unfinished", {}};
  }
  const Manifest manifest = holdings[location->source].manifest.value_or(Manifest{});
  std::vector<std::string> lacking;
  std::size_t without_data = 0;
  for (std::size_t i = 0; i < manifest.servers.size(); ++i) {
    const std::optional<std::size_t> place = location->places[i];
    const Holding none;
    const Holding& holding = place ? holdings[*place] : none;
    if (holding.manifest && holding.stripe_bytes(manifest.run) == manifest.bytes_on(i)) continue;
    lacking.push_back(place ? holding.address : manifest.servers[i]);
    const auto stripe = holding.sizes.find("stripe");
    const bool lacks_only_manifest =
        !holding.manifest && stripe != holding.sizes.end() && stripe->second == manifest.bytes_on(i);
    if (!lacks_only_manifest && manifest.bytes_on(i) > 0) ++without_data;
  }
  const bool can_be_read = without_data <= (manifest.parity ? 1U : 0U);
  return {manifest, lacking.empty() ? "whole" : can_be_read ? "degraded" : "broken", lacking};
}

Catalog::Catalog(const std::vector<std::string>& addresses, const std::vector<std::string>& names) {
  std::string wanted;
  for (const std::string& name : names) {
    check_result_name(name);
    wanted += name + " ";
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    servers_.push_back(std::make_unique<Server>(i, addresses[i], listing_script(false) + remove_script));
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    try {
      servers_[i]->enter(wanted);
      for (auto& [name, holding] : read_listing(*servers_[i], false)) {
        if (!holding.is_ours) continue;
        results_[name].resize(addresses.size());
        results_[name][i] = std::move(holding);
      }
    } catch (const Failure& failure) {
      failures_.emplace_back(failure.what());
      servers_[i].reset();
    }
  }
  for (auto& result : results_) {
    for (std::size_t i = 0; i < addresses.size(); ++i) result.second[i].address = addresses[i];
  }
}

void Catalog::remove(const std::string& name) {
  std::vector<Server*> holders;
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    if (results_.at(name)[i].is_ours) holders.push_back(servers_[i].get());
  }
  // All locks first, and in a writer's order, so that no result is stored between two servers' removals.
  for (Server* server : holders) {
    server->tell(name);
    server->answer();
  }
  for (Server* server : holders) server->step();
}

}  // namespace cjs::stripe
