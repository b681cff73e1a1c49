// What a login amounts to once SSH's configuration files have had their say.
//
// OpenSSH is asked (`ssh -G`), so that an alias means to cjs what it means to the user. libssh 0.10 skips many
// keywords, and rejects any name with an underscore; it reads the files only where there is no ssh.
#pragma once

#include <string>
#include <vector>

#include "link/stream.hpp"

namespace cjs {

struct SshSettings {
  std::string host;
  std::string port;
  std::string user;
  std::string host_key_alias;
  std::string proxy_command;  // for sh
  std::string agent_socket;
  std::vector<std::string> identity_files;
  std::vector<std::string> certificate_files;
  bool identities_only = false;
  std::vector<std::string> known_hosts;  // the user's, of which there is at least one
  std::vector<std::string> global_known_hosts;
  bool accept_new_host_key = false;
  StringMap algorithms;  // lists, by ssh's keyword
};

// For `ssh:`, or a `command:` that starts with ssh.
SshSettings ssh_settings(const LoginAttempt& attempt);

}  // namespace cjs
