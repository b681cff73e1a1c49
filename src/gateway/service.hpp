// `cjs site serve`: one request a connection, from a caller whom the kernel names. Nothing that a caller says of
// itself is believed, and what one user can tie up is bounded, so the others are always served.
//
// Every answer follows its commit, so the service is stopped by any signal, at any time.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "bank/bank.hpp"
#include "base/connection.hpp"
#include "gateway/gateway_store.hpp"

namespace cjs {

struct GatewayOptions {
  std::string socket;
  std::string directory;
  std::string sendmail;
  std::set<std::string> admins;  // besides root and the service's own user
};

class Gateway {
 public:
  // Listens, or throws.
  explicit Gateway(GatewayOptions options);
  [[noreturn]] void serve();

 private:
  struct UserConnections {
    int connections = 0;
    std::mutex turn;  // one user's requests are read and answered one at a time
  };

  void attend(Connection& connection, std::uint32_t uid, UserConnections& user);
  void answer(Connection& connection, const std::string& verb, const Caller& caller, std::uint32_t uid);
  void update_roster();

  GatewayOptions options_;
  Fd lock_;
  Bank bank_;
  GatewayStore store_;
  Fd listener_;
  std::mutex users_mutex_;
  std::map<std::uint32_t, UserConnections> users_;
  std::mutex roster_mutex_;
  std::optional<Roster> roster_;
};

}  // namespace cjs
