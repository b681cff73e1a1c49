// The memory of a refused login. It is kept in the state directory, because cron may start a new core every minute.
#pragma once

#include <string>
#include <vector>

#include "link/stream.hpp"

namespace cjs {

struct Refusal {
  std::string reason;               // empty: none
  std::vector<std::string> stamps;  // one for each state of the credentials that was refused
  std::vector<std::string> files;   // keys, certificates, known hosts and SSH's configuration
};

Refusal add_refusal(const Refusal& earlier, const LoginAttempt& attempt, const std::string& reason);
// Whether the user has since done something that may let a login through: changed one of the files or the agent's
// keys, or opened a ControlMaster. Finding out sends nothing to the cluster.
bool is_worth_trying(const Refusal& refusal, const LoginAttempt& attempt);

Refusal load_refusal(const Login& login);
// A failure is only logged: this process still remembers.
void store_refusal(const Login& login, const Refusal& refusal);

}  // namespace cjs
