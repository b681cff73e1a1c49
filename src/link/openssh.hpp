// OpenSSH's conventions: its addresses, files and command line.
#pragma once

#include <string>
#include <vector>

namespace cjs {

struct SshAddress {
  std::string user;  // empty, as is the port, if not given
  std::string host;
  std::string port;
};
// "[user@]host[:port]". An IPv6 address needs brackets only before a port.
SshAddress parse_ssh_address(const std::string& text);

std::string expand_home(const std::string& path);
std::string ssh_directory();
// What makes ssh read $HOME's configuration: by itself it asks the password database where home is.
std::vector<std::string> ssh_config_arguments();
std::vector<std::string>::iterator find_ssh(std::vector<std::string>& command);

}  // namespace cjs
