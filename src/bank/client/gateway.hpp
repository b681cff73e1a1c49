// How to reach `cjs site serve`. `site` is its socket, as in the configuration.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bank/client/messages.hpp"
#include "base/connection.hpp"
#include "pbs/server.hpp"

namespace cjs {

// How long to wait for the gateway's greeting: when its answer is a nicety, and when it is needed.
inline constexpr std::chrono::milliseconds kGatewayGlance{500};
inline constexpr std::chrono::milliseconds kGatewayWait{10'000};

class GatewayDown : public Error {
 public:
  explicit GatewayDown(const std::string& message) : Error(message, pbs_status::kCannotConnect) {}
};

Connection call_gateway(const std::string& site, const std::string& verb, std::chrono::milliseconds patience);

template <class Answer, class Request>
Answer ask_gateway(const std::string& site, const std::string& verb, const Request& request,
                   std::chrono::milliseconds patience = kGatewayWait) {
  Connection gateway = call_gateway(site, verb, patience);
  try {
    gateway.send(request);
    return gateway.receive<Answer>();
  } catch (const Disconnected&) {
    throw GatewayDown("the gateway at " + site + " broke off before it answered");
  }
}

// Whose jobs need the ledger.
struct Roster {
  bool has_everyone = false;
  std::set<std::string> exceptions;  // left out if it has everyone, and else the only ones

  bool has(const std::string& user) const { return has_everyone != exceptions.contains(user); }
  bool operator==(const Roster&) const = default;
};
// It is kept in a file beside the socket, which outlasts the service.
void write_roster(const std::string& site, const Roster& roster);
std::optional<Roster> read_roster(const std::string& site);

// Stores node status for all users. False if the caller is not one of the gateway's admins.
bool share_nodes(const std::string& site, const std::vector<ClusterView>& clusters);
// Takes the gateway's survey of each cluster where it is the newer one. Does nothing if there is no gateway to ask.
void merge_shared_nodes(const std::string& site, std::vector<ClusterView>& clusters);

}  // namespace cjs
