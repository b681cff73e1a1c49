#include <algorithm>

#include "base/text.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

// Both libraries prefer ChaCha20, which is several times slower where the CPU does AES.
std::string fastest_first(const std::string& ciphers) {
  std::vector<std::string> names = split(ciphers, ',');
  std::ranges::stable_partition(names, [](const std::string& name) { return contains(name, "-gcm@"); });
  return join(names, ",");
}

// libssh would agree on a host certificate, and then not know how to check it.
std::string without_certificates(const std::string& key_types) {
  std::vector<std::string> names = split(key_types, ',');
  std::erase_if(names, [](const std::string& name) { return contains(name, "-cert-"); });
  return join(names, ",");
}

}  // namespace

void set_ssh_option(ssh_session session, ssh_options_e option, const std::string& value) {
  if (!value.empty() && ssh_options_set(session, option, value.c_str()) != SSH_OK) {
    throw LinkError("libssh cannot use \"" + value + "\"; `command: [ssh, -T, HOST]` leaves the login to OpenSSH");
  }
}

SshSession make_ssh_session(const SshSettings& settings, const LoginAttempt& attempt) {
  SshSession session(ssh_new());
  if (!session) throw std::bad_alloc();
  const auto set = [&](ssh_options_e option, const std::string& value) {
    set_ssh_option(session.get(), option, value);
  };
  const bool no = false;
  ssh_options_set(session.get(), SSH_OPTIONS_PROCESS_CONFIG, &no);

  // We make the connection, so to libssh these only name the host's key.
  const bool aliased = !settings.host_key_alias.empty();
  set(SSH_OPTIONS_HOST, aliased ? settings.host_key_alias : settings.host);
  set(SSH_OPTIONS_PORT_STR, aliased ? "22" : settings.port);
  set(SSH_OPTIONS_KNOWNHOSTS, settings.known_hosts.front());
  if (!settings.global_known_hosts.empty()) set(SSH_OPTIONS_GLOBAL_KNOWNHOSTS, settings.global_known_hosts.front());
  set(SSH_OPTIONS_USER, settings.user);

  const StringMap& lists = settings.algorithms;
  for (const auto way : {SSH_OPTIONS_CIPHERS_C_S, SSH_OPTIONS_CIPHERS_S_C})
    set(way, fastest_first(lists.at("ciphers")));
  for (const auto way : {SSH_OPTIONS_HMAC_C_S, SSH_OPTIONS_HMAC_S_C}) set(way, lists.at("macs"));
  set(SSH_OPTIONS_KEY_EXCHANGE, lists.at("kexalgorithms"));
  set(SSH_OPTIONS_HOSTKEYS, without_certificates(lists.at("hostkeyalgorithms")));
  set(SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, lists.at("pubkeyacceptedalgorithms"));
  const long timeout = attempt.patience.count() * (attempt.prompter ? 3 : 1);  // the user may have to find a phone
  ssh_options_set(session.get(), SSH_OPTIONS_TIMEOUT, &timeout);
  return session;
}

}  // namespace cjs
