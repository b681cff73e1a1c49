#include "gateway/service.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include "bank/client/gateway.hpp"
#include "base/linux.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

constexpr int kMaxConnectionsPerUser = 128;
constexpr std::chrono::seconds kCallerSilence{10};
constexpr std::size_t kMaxHelloBytes = 256;
constexpr std::size_t kMaxRequestBytes = 256 << 10;
constexpr std::size_t kMaxAdminRequestBytes = 64 << 20;  // the status of some 400,000 nodes

std::string name_of_uid(std::uint32_t uid) {
  if (const auto user = find_user(uid)) return user->name;
  // A directory service that is down must not turn a member into a stranger.
  if (errno != 0) throw GatewayDown(fmt::format("the gateway cannot look up user {}", uid));
  return std::to_string(uid);
}

struct stat made_directory(const std::string& path, mode_t mode) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) chmod(path.c_str(), mode);
  if (error) throw Error(path + ": " + error.message());
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw_errno(path);
  return status;
}

// Makes both directories, and keeps a second gateway out.
Fd lock_out_other_gateways(const GatewayOptions& options) {
  const std::string directory = std::filesystem::path(options.socket).parent_path();
  if ((made_directory(directory, 0755).st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(directory + ": others may write here, and so could put their own socket in the gateway's place");
  }
  const struct stat state = made_directory(options.directory, 0700);
  if (state.st_uid != geteuid() || (state.st_mode & 077) != 0) {
    throw Error(options.directory + ": the ledger's directory must be this user's alone (mode 0700)");
  }
  if (const auto found = std::filesystem::symlink_status(options.socket); exists(found) && !is_socket(found)) {
    throw Error(options.socket + ": exists, and is not a socket");
  }
  const std::string path = options.socket + ".lock";
  Fd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) throw_errno(path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) throw Error("another gateway already serves " + options.socket);
  return lock;
}

}  // namespace

Gateway::Gateway(GatewayOptions options)
    : options_(std::move(options)),
      lock_(lock_out_other_gateways(options_)),
      bank_(options_.directory + "/bank.db", real_surroundings([this] { return options_.sendmail; }), true),
      store_(options_.directory) {
  update_roster();
  listener_ = listen_at(options_.socket);
  if (chmod(options_.socket.c_str(), 0666) != 0) throw_errno(options_.socket);
}

void Gateway::serve() {
  while (true) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const auto peer = user_of_peer(socket.get());
    if (!peer) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // out of descriptors, until a caller leaves
      continue;
    }
    const std::lock_guard lock(users_mutex_);
    UserConnections& user = users_[*peer];
    if (user.connections >= kMaxConnectionsPerUser) continue;
    try {
      std::thread([this, &user, uid = *peer, connection = Connection(std::move(socket))]() mutable {
        try {
          attend(connection, uid, user);
        } catch (const Disconnected&) {
          // There is no one to tell.
        }
        const std::lock_guard leaving(users_mutex_);
        --user.connections;
      }).detach();
      ++user.connections;
    } catch (const std::system_error& error) {
      log_line(std::string("cannot serve a caller: ") + error.what());
    }
  }
}

void Gateway::attend(Connection& connection, std::uint32_t uid, UserConnections& user) {
  connection.set_patience(kCallerSilence);
  try {
    connection.set_limit(kMaxHelloBytes);
    const auto hello = connection.receive<GatewayHello>();
    if (hello.protocol != kGatewayProtocol) {
      throw Error(fmt::format("the gateway runs cjs {}, which speaks another protocol", version()));
    }
    Caller caller{name_of_uid(uid)};
    caller.admin = uid == 0 || uid == geteuid() || options_.admins.contains(caller.user);
    if (hello.verb == "share_nodes" && !caller.admin) {
      throw Error("only an admin may set the node status for all", pbs_status::kUnauthorized);
    }
    connection.send(Nothing{});
    connection.set_limit(caller.admin ? kMaxAdminRequestBytes : kMaxRequestBytes);
    const std::lock_guard turn(user.turn);
    // A caller that gave up waiting believes that its request failed, so it must not be carried out.
    if (!connection.peer_has_gone()) answer(connection, hello.verb, caller, uid);
  } catch (const Disconnected&) {
    throw;
  } catch (const Error& error) {
    connection.send_error(error);
  } catch (const std::exception& error) {
    log_line(fmt::format("a request of user {} failed: {}", uid, error.what()));
    connection.send_error(Error(error.what()));
  }
}

void Gateway::answer(Connection& connection, const std::string& verb, const Caller& caller, std::uint32_t uid) {
  if (verb == "bank") {
    const BankAnswer said = bank_.run(caller, connection.receive<BankCommand>());
    if (caller.admin && said.table.columns.empty()) update_roster();
    connection.send(said);
  } else if (verb == "reserve") {
    connection.send(bank_.reserve(caller.user, connection.receive<ReservationRequest>()));
  } else if (verb == "settle") {
    bank_.settle(caller.user, connection.receive<std::vector<Usage>>());
    connection.send(Nothing{});
  } else if (verb == "meter") {
    connection.send(bank_.meter(caller.user, connection.receive<MeterReading>()));
  } else if (verb == "reserved") {
    connection.send(bank_.reserved_jobs(caller.user, connection.receive<std::string>()));
  } else if (verb == "lease") {
    connection.send(Lease{.blocks = store_.lease(caller.user, connection.receive<LeaseRequest>()),
                          .charged = bank_.roster().has(caller.user)});
  } else if (verb == "publish") {
    connection.send(store_.publish(caller.user, uid, connection.receive<Publication>(), now()));
  } else if (verb == "jobs") {
    connection.send(store_.jobs(caller.user, connection.receive<ListingRequest>()));
  } else if (verb == "share_nodes") {
    store_.share_nodes(connection.receive<std::vector<ClusterView>>());
    connection.send(Nothing{});
  } else if (verb == "nodes") {
    connection.receive<Nothing>();
    connection.send(store_.nodes());
  } else {
    throw Error("the gateway does not know '" + one_line(verb) + "'");
  }
}

void Gateway::update_roster() {
  const std::lock_guard lock(roster_mutex_);
  const Roster roster = bank_.roster();
  if (roster_ == roster) return;
  write_roster(options_.socket, roster);
  roster_ = roster;
}

}  // namespace cjs
