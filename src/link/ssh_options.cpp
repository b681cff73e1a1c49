#include "link/openssh.hpp"
#include "link/ssh_session.hpp"

namespace cjs {

std::string ssh_option(ssh_session session, ssh_options_e option) {
  char* value = nullptr;
  if (ssh_options_get(session, option, &value) != SSH_OK) return {};
  return std::unique_ptr<char, SshDeleter<ssh_string_free_char>>(value).get();
}

std::string ssh_port(ssh_session session) {
  unsigned port = 0;
  ssh_options_get_port(session, &port);
  return std::to_string(port);
}

SshSession configure_ssh(const LoginAttempt& attempt) {
  SshSession session(ssh_new());
  if (!session) throw std::bad_alloc();
  const auto set = [&](ssh_options_e option, const std::string& value) {
    if (!value.empty() && ssh_options_set(session.get(), option, value.c_str()) != SSH_OK) {
      throw LinkError("cannot use \"" + value + "\": " + ssh_get_error(session.get()));
    }
  };

  // What the files may override. libssh prefers ChaCha20, which is several times slower where the CPU does AES.
  const SshAddress address = parse_ssh_address(attempt.login.ssh);
  const std::string ciphers =
      "aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,"
      "aes128-ctr,aes192-ctr,aes256-ctr";
  set(SSH_OPTIONS_CIPHERS_C_S, ciphers);
  set(SSH_OPTIONS_CIPHERS_S_C, ciphers);
  set(SSH_OPTIONS_SSH_DIR, ssh_directory());
  set(SSH_OPTIONS_KNOWNHOSTS, ssh_directory() + "/known_hosts");
  set(SSH_OPTIONS_IDENTITY_AGENT, attempt.agent_socket);
  set(SSH_OPTIONS_HOST, address.host);
  set(SSH_OPTIONS_USER, address.user);

  for (const std::string& file : {ssh_directory() + "/config", std::string("/etc/ssh/ssh_config")}) {
    if (ssh_options_parse_config(session.get(), file.c_str()) != SSH_OK) {
      throw LinkError("libssh cannot read " + file + " (" + ssh_get_error(session.get()) + "); `command: [ssh, -T, " +
                      address.host + "]` leaves it to OpenSSH");
    }
  }

  set(SSH_OPTIONS_USER, address.user);
  if (ssh_option(session.get(), SSH_OPTIONS_USER).empty()) set(SSH_OPTIONS_USER, user_name());
  set(SSH_OPTIONS_PORT_STR, address.port);
  set(SSH_OPTIONS_KNOWNHOSTS, expand_home(ssh_option(session.get(), SSH_OPTIONS_KNOWNHOSTS)));
  set(SSH_OPTIONS_KNOWNHOSTS, expand_home(attempt.login.known_hosts));
  const int yes = 1;
  ssh_options_set(session.get(), SSH_OPTIONS_NODELAY, &yes);
  const long timeout = attempt.patience.count() * (attempt.prompter ? 3 : 1);  // the user may have to find a phone
  ssh_options_set(session.get(), SSH_OPTIONS_TIMEOUT, &timeout);
  return session;
}

}  // namespace cjs
