#include <algorithm>

#include "base/text.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

// Both libraries prefer ChaCha20, which is several times slower where the CPU does AES.
std::string fastest_first(const std::string& ciphers) {
  std::vector<std::string> names = split(ciphers, ',');
  std::stable_partition(names.begin(), names.end(), [](const std::string& name) { return contains(name, "-gcm@"); });
  return join(names, ",");
}

}  // namespace

void set_ssh_option(ssh_session session, ssh_options_e option, const std::string& value) {
  if (!value.empty() && ssh_options_set(session, option, value.c_str()) != SSH_OK) {
    throw BeyondLibssh("libssh cannot use \"" + value + "\"; install OpenSSH's client");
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

  // We make the connection and check the host's key.
  set(SSH_OPTIONS_HOST, "unused");
  for (const auto file : {SSH_OPTIONS_KNOWNHOSTS, SSH_OPTIONS_GLOBAL_KNOWNHOSTS}) set(file, "/dev/null");
  set(SSH_OPTIONS_USER, settings.user);

  const StringMap& lists = settings.algorithms;
  for (const auto way : {SSH_OPTIONS_CIPHERS_C_S, SSH_OPTIONS_CIPHERS_S_C})
    set(way, fastest_first(lists.at("ciphers")));
  for (const auto way : {SSH_OPTIONS_HMAC_C_S, SSH_OPTIONS_HMAC_S_C}) set(way, lists.at("macs"));
  set(SSH_OPTIONS_KEY_EXCHANGE, lists.at("kexalgorithms"));
  set(SSH_OPTIONS_HOSTKEYS, host_key_algorithms(settings));
  set(SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, lists.at("pubkeyacceptedalgorithms"));
  const long timeout = attempt.patience.count() * (attempt.prompter ? 3 : 1);  // the user may have to find a phone
  ssh_options_set(session.get(), SSH_OPTIONS_TIMEOUT, &timeout);
  return session;
}

}  // namespace cjs
