// The core's half of `cjs login`.
//
//   login   a cluster's name, or "" for all with a remote login
//           -> {"ask" or "secret", prompt}, each answered by a string; {"up", name} or {"failed", message} for each
//              cluster; and last {}
#include <poll.h>

#include "base/text.hpp"
#include "extension/extension.hpp"

namespace cjs {
namespace {

class LoginExtension final : public Extension {
 public:
  explicit LoginExtension(Services& services) : services_(services) {
    services.serve("login", [this](Connection& user) {
      for (const std::string& cluster : chosen(user.receive<std::string>())) user.send(log_in(cluster, user));
      user.send(Message{});
    });
  }

 private:
  using Message = std::vector<std::string>;

  std::vector<std::string> chosen(const std::string& name) const {
    const auto config = services_.config();
    if (config->find(name) != nullptr) return {name};
    std::vector<std::string> names;
    for (const ClusterConfig& cluster : config->clusters) {
      if (!cluster.login.is_local()) names.push_back(cluster.name);
    }
    if (names.empty()) throw Error("no cluster has `ssh` or `command`, so there is nothing to log in to");
    if (name.empty()) return names;
    throw Error("there is no cluster " + one_line(name) + "; did you mean " + nearest(name, names) + "?");
  }

  Message log_in(const std::string& cluster, Connection& user) const {
    try {
      services_.link(cluster)->connect_now([&](const std::string& prompt, bool echo) {
        user.send(Message{echo ? "ask" : "secret", "(" + cluster + ") " + prompt});
        return await_answer(user);
      });
      return {"up", cluster};
    } catch (const LinkError& error) {
      return {"failed", cluster + ": " + error.what()};
    }
  }

  // A prompt that is left unanswered must hold up neither `cjs stop` nor, for ever, the next `cjs login`.
  std::string await_answer(Connection& user) const {
    constexpr int kStepMs = 200;
    constexpr int kLimitMs = 300'000;
    pollfd answer{user.fd(), POLLIN, 0};
    for (int waited = 0; waited < kLimitMs && !services_.stopping(); waited += kStepMs) {
      if (poll(&answer, 1, kStepMs) <= 0) continue;
      if (user.peer_has_gone()) break;
      return user.receive<std::string>();
    }
    throw LinkError("a question at login was not answered");
  }

  Services& services_;
};

const ExtensionEntry kLoginExtension([](Services& services) -> std::unique_ptr<Extension> {
  return std::make_unique<LoginExtension>(services);
});

}  // namespace
}  // namespace cjs
