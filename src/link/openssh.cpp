#include "link/openssh.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/link.hpp"

namespace cjs {
namespace {

// A command that runs `script` in /bin/sh, whichever shell reads it. csh cannot quote a newline or "!".
std::string for_any_shell(const std::string& script) {
  std::string escaped;
  for (const unsigned char byte : script) {
    const bool plain = std::isalnum(byte) != 0 || byte == ' ' || byte == '/';
    escaped += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return "exec /bin/sh -c 'eval \"$(printf \"" + escaped + "\")\"'";
}

// csh takes no other option beside -l, so its users get sh's start-up files.
std::string in_login_shell(const std::string& script) {
  return "case $SHELL in '' | *csh) shell=/bin/sh ;; *) shell=$SHELL ;; esac; exec \"$shell\" -l -c " +
         sh_quote(for_any_shell(script));
}

std::string account_home() { return find_user(geteuid()).value_or(SystemUser{}).home; }

void add_ssh_option(std::vector<std::string>& command, const char* option, const std::string& value) {
  if (!value.empty()) command.insert(command.end(), {option, value});
}

}  // namespace

SshAddress parse_ssh_address(const std::string& text) {
  SshAddress address{.host = text};
  if (const std::size_t at = text.rfind('@'); at != std::string::npos) {
    address = {text.substr(0, at), text.substr(at + 1)};
  }
  std::string& host = address.host;
  const std::size_t colon = host.rfind(':');
  if (colon != std::string::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
    address.port = host.substr(colon + 1);
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return address;
}

std::string expand_home(const std::string& path) {
  return path.starts_with("~/") ? home_directory() + path.substr(1) : path;
}

std::string ssh_directory() { return home_directory() + "/.ssh"; }

std::string in_our_home(const std::string& path) {
  const std::string theirs = account_home() + "/.ssh";
  return path.starts_with(theirs + "/") ? ssh_directory() + path.substr(theirs.size()) : expand_home(path);
}

std::vector<std::string> ssh_config_arguments() {
  if (home_directory() == account_home()) return {};  // -F would hide /etc/ssh/ssh_config
  const std::string config = ssh_directory() + "/config";
  return {"-F", access(config.c_str(), R_OK) == 0 ? config : "/dev/null"};
}

std::vector<std::string> ssh_address_arguments(const SshAddress& address) {
  std::vector<std::string> arguments;
  add_ssh_option(arguments, "-l", address.user);
  add_ssh_option(arguments, "-p", address.port);
  add_ssh_option(arguments, "--", address.host);
  return arguments;
}

std::vector<std::string> ssh_command(const Login& login) {
  std::vector<std::string> command = ssh_config_arguments();
  command.insert(command.begin(), {"ssh", login.forward_agent ? "-A" : "-a"});
  add_ssh_option(command, "-i", expand_home(login.identity_file));
  if (!login.known_hosts.empty())
    add_ssh_option(command, "-o", "UserKnownHostsFile=\"" + expand_home(login.known_hosts) + "\"");
  for (std::string& word : ssh_address_arguments(parse_ssh_address(login.ssh))) command.push_back(std::move(word));
  return command;
}

std::vector<std::string>::iterator find_ssh(std::vector<std::string>& command) {
  return std::ranges::find_if(command, [](const std::string& word) { return word == "ssh" || word.ends_with("/ssh"); });
}

std::vector<std::string> terminal_command(const Login& login, const std::string& script) {
  if (login.is_local()) return {"/bin/sh", "-c", in_login_shell(script)};
  std::vector<std::string> command = login.ssh.empty() ? login.command : ssh_command(login);
  if (const auto ssh = find_ssh(command); ssh != command.end()) {
    command.erase(std::remove(ssh, command.end(), "-T"), command.end());
    command.insert(ssh + 1, "-t");
  } else {
    command.emplace_back("-c");  // it opens a shell, so it takes a shell's options
  }
  command.push_back(for_any_shell(in_login_shell(script)));
  return command;
}

}  // namespace cjs
