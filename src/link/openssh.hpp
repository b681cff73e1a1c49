// OpenSSH's conventions: its addresses, files and command line.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace cjs {

struct SshAddress {
  std::string user;  // empty, as is the port, if not given
  std::string host;
  std::string port;
};
// "[user@]host[:port]". An IPv6 address needs brackets only before a port.
SshAddress parse_ssh_address(const std::string& text);

std::string expand_home(const std::string& path);
// ssh asks the password database where home is. This moves a path in that ~/.ssh to $HOME's.
std::string in_our_home(const std::string& path);
std::string ssh_directory();
// What makes ssh read $HOME's configuration.
std::vector<std::string> ssh_config_arguments();
std::vector<std::string> ssh_address_arguments(const SshAddress& address);
// For a login with `ssh:`.
std::vector<std::string> ssh_command(const Login& login);
std::vector<std::string>::iterator find_ssh(std::vector<std::string>& command);

}  // namespace cjs
