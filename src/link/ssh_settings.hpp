// What a login amounts to once SSH's configuration files have had their say.
//
// OpenSSH is asked (`ssh -G`), so that an alias means to cjs what it means to the user. libssh 0.10 skips many
// keywords, and rejects any name with an underscore; it reads the files only where there is no ssh.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "link/stream.hpp"

namespace cjs {

// As `ssh -G` prints them: in lower case, each with its values.
using SshKeywords = std::map<std::string, std::vector<std::string>>;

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
  std::string revoked_host_keys;
  std::string control_path;
  SshKeywords keywords;  // all that OpenSSH said; empty where it is not installed
};

// For `ssh:`, or a `command:` that starts with ssh.
SshSettings ssh_settings(const LoginAttempt& attempt);
// What OpenSSH would do with no configuration at all.
SshKeywords default_ssh_keywords(const LoginAttempt& attempt);

}  // namespace cjs
