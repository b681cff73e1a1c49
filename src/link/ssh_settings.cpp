#include "link/ssh_settings.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "link/child.hpp"
#include "link/openssh.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

// libssh would skip these, and trust a host that the user does not.
void refuse_unread_distrust(const std::string& file) {
  if (access(file.c_str(), R_OK) != 0) return;
  for (const std::string& line : split(read_file(file), '\n')) {
    for (const std::string_view keyword : {"RevokedHostKeys", "KnownHostsCommand"}) {
      if (!lower(trim(line)).starts_with(lower(keyword))) continue;
      throw LinkError(file + " has " + std::string(keyword) + ", which needs OpenSSH's client; install it");
    }
  }
}

SshKeywords keywords_from_libssh(const Login& login) {
  const SshSession session(ssh_new());
  const SshAddress address = parse_ssh_address(login.ssh);
  set_ssh_option(session.get(), SSH_OPTIONS_SSH_DIR, ssh_directory());
  set_ssh_option(session.get(), SSH_OPTIONS_HOST, address.host);
  for (const std::string& file : {ssh_directory() + "/config", std::string("/etc/ssh/ssh_config")}) {
    refuse_unread_distrust(file);
    if (ssh_options_parse_config(session.get(), file.c_str()) != SSH_OK) {
      throw LinkError("libssh cannot read " + file + "; install OpenSSH's client");
    }
  }
  set_ssh_option(session.get(), SSH_OPTIONS_USER, address.user);
  set_ssh_option(session.get(), SSH_OPTIONS_PORT_STR, address.port);
  const auto get = [&](ssh_options_e option, const std::string& otherwise = "") -> std::string {
    char* value = nullptr;
    return ssh_options_get(session.get(), option, &value) == SSH_OK ? SshText(value).get() : otherwise;
  };
  unsigned port = 0;
  ssh_options_get_port(session.get(), &port);
  return {{"hostname", {get(SSH_OPTIONS_HOST)}},
          {"port", {std::to_string(port)}},
          {"user", {get(SSH_OPTIONS_USER, user_name())}},
          {"proxycommand", {get(SSH_OPTIONS_PROXYCOMMAND)}},
          {"identityfile", {get(SSH_OPTIONS_IDENTITY), "~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}},
          {"userknownhostsfile", {get(SSH_OPTIONS_KNOWNHOSTS, "~/.ssh/known_hosts")}},
          {"globalknownhostsfile", {"/etc/ssh/ssh_known_hosts"}}};
}

// Empty if there is no ssh.
SshKeywords ask_openssh(std::vector<std::string> command, const LoginAttempt& attempt) {
  constexpr int kNotFound = 127;
  command.insert(command.begin() + 1, "-G");
  const Printout said = Child(command, attempt).finish(attempt.patience);
  if (said.status == kNotFound && !attempt.login.ssh.empty()) return {};
  if (said.status != 0) throw LinkError("ssh does not accept its configuration: " + last_lines(said.err));
  SshKeywords keywords;
  for (const std::string& line : split(said.out, '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string::npos) keywords[line.substr(0, space)].push_back(line.substr(space + 1));
  }
  return keywords;
}

std::string expand_ssh_tokens(const std::string& pattern, const StringMap& tokens) {
  std::string text;
  for (std::size_t at = 0; at < pattern.size();) {
    const auto token = tokens.find(pattern.substr(at, 2));
    text += token != tokens.end() ? token->second : pattern.substr(at, 1);
    at += token != tokens.end() ? 2 : 1;
  }
  return text;
}

std::string jump_command(const std::string& jumps, const SshSettings& target) {
  std::vector<std::string> command = ssh_config_arguments();
  command.insert(command.begin(), {"ssh", "-W", "[" + target.host + "]:" + target.port});
  const std::size_t comma = jumps.rfind(',');
  if (comma != std::string::npos) command.insert(command.end(), {"-J", jumps.substr(0, comma)});
  const SshAddress last = parse_ssh_address(comma == std::string::npos ? jumps : jumps.substr(comma + 1));
  return sh_words(command) + " " + sh_words(ssh_address_arguments(last));
}

}  // namespace

SshKeywords default_ssh_keywords(const LoginAttempt& attempt) {
  return ask_openssh({"ssh", "-F", "/dev/null", "any"}, attempt);
}

SshSettings ssh_settings(const LoginAttempt& attempt) {
  const Login& login = attempt.login;
  // Without -i, so that the usual keys are still listed.
  const SshKeywords said = ask_openssh(login.ssh.empty() ? login.command : ssh_command({.ssh = login.ssh}), attempt);
  SshKeywords keywords = said.empty() ? keywords_from_libssh(login) : said;
  const auto one = [&](const char* name) { return keywords[name].empty() ? "" : keywords[name].front(); };
  SshSettings settings{
      .host = one("hostname"),
      .port = one("port"),
      .user = one("user"),
      .host_key_alias = one("hostkeyalias"),
      .identities_only = one("identitiesonly") == "yes",
      .accept_new_host_key = one("stricthostkeychecking") == "false" || one("stricthostkeychecking") == "accept-new"};

  const StringMap tokens{
      {"%%", "%"},           {"%d", home_directory()}, {"%h", settings.host}, {"%n", parse_ssh_address(login.ssh).host},
      {"%p", settings.port}, {"%r", settings.user},    {"%u", user_name()}};
  const auto paths = [&](const std::string& chosen, const std::vector<std::string>& listed) {
    std::vector<std::string> found;
    if (!chosen.empty()) found.push_back(expand_home(chosen));
    for (const std::string& path : listed) {
      if (path != "none") found.push_back(in_our_home(expand_ssh_tokens(path, tokens)));
    }
    return found;
  };
  settings.identity_files = paths(login.identity_file, keywords["identityfile"]);
  settings.certificate_files = paths("", keywords["certificatefile"]);
  settings.known_hosts =
      paths(login.known_hosts, split_words(login.known_hosts.empty() ? one("userknownhostsfile") : ""));
  if (settings.known_hosts.empty()) settings.known_hosts = {"/dev/null"};
  settings.global_known_hosts = paths("", split_words(one("globalknownhostsfile")));

  const std::string agent = one("identityagent");
  const bool usual_agent = agent.empty() || contains(agent, "SSH_AUTH_SOCK");
  settings.agent_socket = usual_agent ? attempt.agent_socket : join(paths("", {agent}), "");
  settings.proxy_command = one("proxyjump").empty() ? expand_ssh_tokens(one("proxycommand"), tokens)
                                                    : jump_command(one("proxyjump"), settings);
  for (const char* name : {"ciphers", "macs", "kexalgorithms", "hostkeyalgorithms", "pubkeyacceptedalgorithms"}) {
    settings.algorithms[name] = one(name);
  }
  settings.revoked_host_keys = one("revokedhostkeys");
  settings.control_path = one("controlpath");
  settings.keywords = said;
  return settings;
}

}  // namespace cjs
