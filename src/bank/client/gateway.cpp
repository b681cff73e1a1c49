#include "bank/client/gateway.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/system.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::string_view kRosterHeading = "# cjs gateway users, format 2";
constexpr std::string_view kEveryoneBut = "everyone but:";

}  // namespace

void write_roster(const std::string& site, const Roster& roster) {
  std::string text =
      join({std::string(kRosterHeading), std::string(roster.has_everyone ? kEveryoneBut : "only:")}, "\n");
  for (const std::string& user : roster.exceptions) text += "\n" + user;
  write_file(site + ".users", text + "\n", 0644);
}

std::optional<Roster> read_roster(const std::string& site) {
  std::vector<std::string> lines;
  try {
    lines = split(trim(read_file(site + ".users")), '\n');
  } catch (const Error&) {
    // The socket's directory did not outlast a reboot.
  }
  if (lines.size() < 2 || lines[0] != kRosterHeading) return std::nullopt;
  return Roster{lines[1] == kEveryoneBut, {lines.begin() + 2, lines.end()}};
}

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
