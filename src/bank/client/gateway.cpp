#include "bank/client/gateway.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace cjs {

Connection call_gateway(const std::string& site, const std::string& verb, std::chrono::milliseconds patience) {
  auto gateway = Connection::open(site, patience);
  if (!gateway) {
    const std::string cause = std::generic_category().message(errno);
    throw GatewayDown("the gateway at " + site + " is down (" + cause + ")");
  }
  try {
    gateway->send(GatewayHello{.verb = verb});
    gateway->receive<Nothing>();
  } catch (const Disconnected&) {
    throw GatewayDown("the gateway at " + site + " does not answer");
  }
  gateway->set_patience(patience * 6);  // it is alive, and may have others to serve first
  return std::move(*gateway);
}

bool share_nodes(const std::string& site, const std::vector<ClusterView>& clusters) {
  try {
    ask_gateway<Nothing>(site, "share_nodes", clusters);
    return true;
  } catch (const Error& error) {
    if (error.status() != pbs_status::kUnauthorized) throw;
    return false;
  }
}

void merge_shared_nodes(const std::string& site, std::vector<ClusterView>& clusters) {
  if (site.empty()) return;
  try {
    for (ClusterView& shared : ask_gateway<std::vector<ClusterView>>(site, "nodes", Nothing{}, kGatewayGlance)) {
      const auto own = std::ranges::find(clusters, shared.name, &ClusterView::name);
      if (own == clusters.end() || own->surveyed >= shared.surveyed) continue;
      own->survey = std::move(shared.survey);
      own->surveyed = shared.surveyed;
    }
  } catch (const GatewayDown&) {
    // The caller's own surveys, which show their age, will do.
  }
}

}  // namespace cjs
