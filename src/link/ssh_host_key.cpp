#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "link/known_hosts.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

const std::string kUsualHostKeyAlgorithms =
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";

std::string describe_key(ssh_key key) {
  unsigned char* hash = nullptr;
  std::size_t size = 0;
  if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK) throw std::bad_alloc();
  const SshText fingerprint(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size));
  ssh_clean_pubkey_hash(&hash);
  return fmt::format("{} {}", ssh_key_type_to_char(ssh_key_type(key)), fingerprint.get());
}

std::string bare_key_name(const SshSettings& settings) {
  return settings.host_key_alias.empty() ? settings.host : settings.host_key_alias;
}

std::string key_name(const SshSettings& settings) {
  const bool bare = settings.port == "22" || !settings.host_key_alias.empty();
  return bare ? bare_key_name(settings) : "[" + settings.host + "]:" + settings.port;
}

std::vector<KnownKey> keys_known_for(const SshSettings& settings, const std::string& name) {
  std::vector<std::string> files = settings.known_hosts;
  files.insert(files.end(), settings.global_known_hosts.begin(), settings.global_known_hosts.end());
  return read_known_keys(files, name);
}

}  // namespace

std::string host_key_algorithms(const SshSettings& settings) {
  const std::string& listed = settings.algorithms.at("hostkeyalgorithms");
  std::vector<std::string> names = split(listed.empty() ? kUsualHostKeyAlgorithms : listed, ',');
  // libssh would agree on a host certificate, and then not know how to check it.
  std::erase_if(names, [](const std::string& name) { return contains(name, "-cert-"); });
  for (const std::string& host : {bare_key_name(settings), key_name(settings)}) {
    const std::vector<KnownKey> known = keys_known_for(settings, host);
    std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
      const std::string type = name.starts_with("rsa-") ? "ssh-rsa" : name;
      return std::ranges::any_of(known, [&](const KnownKey& key) { return key.type == type && !key.revoked; });
    });
  }
  return join(names, ",");
}

bool may_have_host_certificate(const SshSettings& settings) {
  const auto vouches = [&](const std::string& file) {
    return has_host_authority(file, key_name(settings)) || has_host_authority(file, bare_key_name(settings));
  };
  return std::ranges::any_of(settings.known_hosts, vouches) ||
         std::ranges::any_of(settings.global_known_hosts, vouches);
}

void verify_host_key(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt) {
  ssh_key offered = nullptr;
  char* base64 = nullptr;
  if (ssh_get_server_publickey(session, &offered) != SSH_OK) throw LinkError(ssh_get_error(session));
  const SshKey owned(offered);
  if (ssh_pki_export_pubkey_base64(offered, &base64) != SSH_OK) throw std::bad_alloc();
  const KnownKey key{ssh_key_type_to_char(ssh_key_type(offered)), SshText(base64).get(), false,
                     settings.known_hosts[0]};
  const std::string host = key_name(settings);
  const std::string its_key = fmt::format("the host key of {} ({})", host, describe_key(offered));

  const auto is_among = [&](const std::vector<KnownKey>& known) {
    for (const KnownKey& other : known) {
      if (other.revoked && other.base64 == key.base64) throw LoginRefused(its_key + " is revoked in " + other.file);
    }
    return std::ranges::count(known, key.base64, &KnownKey::base64) > 0;
  };
  const std::vector<KnownKey> known = keys_known_for(settings, host);
  const bool known_without_port = is_among(keys_known_for(settings, bare_key_name(settings)));
  if (is_among(known)) return;
  if (const auto old = std::ranges::find(known, false, &KnownKey::revoked); old != known.end()) {
    throw LoginRefused(
        fmt::format("{} has changed, so someone may be posing as it. If the site confirms the new key, "
                    "remove the old one with `ssh-keygen -R {} -f {}`",
                    its_key, sh_quote(host), sh_quote(old->file)));
  }
  if (known_without_port) return;

  const std::string unknown = its_key + " is not known: it is not in " + key.file;
  if (!settings.accept_new_host_key) {
    if (!attempt.prompter) throw LoginRefused(unknown);
    const std::string answer = attempt.prompter("T" + unknown.substr(1) + ".\nTrust it (yes/no)? ", true);
    if (lower(trim(answer)) != "yes") throw LoginRefused(unknown);
  }
  try {
    add_known_key(key, host);
  } catch (const Error& error) {
    log_line("cannot keep the host key of " + host + ": " + error.what());
  }
}

}  // namespace cjs
