#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

std::string describe_key(ssh_key key) {
  unsigned char* hash = nullptr;
  std::size_t size = 0;
  if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK) throw std::bad_alloc();
  const SshText fingerprint(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size));
  ssh_clean_pubkey_hash(&hash);
  return fmt::format("{} {}", ssh_key_type_to_char(ssh_key_type(key)), fingerprint.get());
}

// libssh skips these lines.
bool is_revoked(ssh_key key, const std::string& known_hosts) {
  char* base64 = nullptr;
  if (access(known_hosts.c_str(), R_OK) != 0 || ssh_pki_export_pubkey_base64(key, &base64) != SSH_OK) return false;
  const SshText text(base64);
  return std::ranges::any_of(split(read_file(known_hosts), '\n'), [&](const std::string& line) {
    return trim(line).starts_with("@revoked") && contains(line, text.get());
  });
}

}  // namespace

void verify_host_key(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt) {
  ssh_key offered = nullptr;
  if (ssh_get_server_publickey(session, &offered) != SSH_OK) throw LinkError(ssh_get_error(session));
  const SshKey key(offered);
  const std::string host = !settings.host_key_alias.empty() ? settings.host_key_alias
                           : settings.port == "22"          ? settings.host
                                                            : "[" + settings.host + "]:" + settings.port;
  const std::string its_key = fmt::format("the host key of {} ({})", host, describe_key(key.get()));

  std::vector<std::string> files = settings.known_hosts;
  files.insert(files.end(), settings.global_known_hosts.begin(), settings.global_known_hosts.end());
  set_ssh_option(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
  bool known = false;
  std::string lists_another;
  for (const std::string& file : files) {
    if (is_revoked(key.get(), file)) throw LoginRefused(its_key + " is revoked in " + file);
    set_ssh_option(session, SSH_OPTIONS_KNOWNHOSTS, file);
    const ssh_known_hosts_e verdict = ssh_session_is_known_server(session);
    known = known || verdict == SSH_KNOWN_HOSTS_OK;
    if (verdict == SSH_KNOWN_HOSTS_CHANGED || verdict == SSH_KNOWN_HOSTS_OTHER) lists_another = file;
    if (verdict == SSH_KNOWN_HOSTS_ERROR && !known) throw LoginRefused("cannot read " + file);
  }
  if (known) return;
  if (!lists_another.empty()) {
    throw LoginRefused(
        fmt::format("{} has changed, so someone may be posing as it. If the site confirms the new key, "
                    "remove the old one with `ssh-keygen -R {} -f {}`",
                    its_key, sh_quote(host), sh_quote(lists_another)));
  }

  const std::string unknown = its_key + " is not known: it is not in " + files.front();
  if (!settings.accept_new_host_key) {
    if (!attempt.prompter) throw LoginRefused(unknown);
    const std::string answer = attempt.prompter("T" + unknown.substr(1) + ".\nTrust it (yes/no)? ", true);
    if (lower(trim(answer)) != "yes") throw LoginRefused(unknown);
  }
  set_ssh_option(session, SSH_OPTIONS_KNOWNHOSTS, files.front());
  if (ssh_session_update_known_hosts(session) != SSH_OK) log_line("cannot add " + host + " to " + files.front());
}

}  // namespace cjs
