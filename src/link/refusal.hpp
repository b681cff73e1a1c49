// The memory of a refused login. It is kept in the state directory, because cron may start a new core every minute.
#pragma once

#include <string>
#include <vector>

#include "link/stream.hpp"

namespace cjs {

// A word that changes when the user does something that may let a login through: edits SSH's files, adds a key to
// the agent, opens a ControlMaster. Working it out sends nothing to the cluster.
std::string credentials_stamp(const LoginAttempt& attempt);

struct Refusal {
  std::string reason;               // empty: none
  std::vector<std::string> stamps;  // of the credentials that were refused
};

Refusal load_refusal(const Login& login);
// A failure is only logged: this process still remembers.
void store_refusal(const Login& login, const Refusal& refusal);

}  // namespace cjs
