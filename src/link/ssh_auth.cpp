#include <fmt/core.h>
#include <libssh/callbacks.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "link/openssh.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

using SshText = std::unique_ptr<char, SshDeleter<ssh_string_free_char>>;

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

// Prompts and instructions are the server's text, bound for a terminal.
std::string printable(const char* text) {
  std::vector<std::string> lines = split(replace_all(text != nullptr ? text : "", "\r", ""), '\n');
  std::ranges::transform(lines, lines.begin(), one_line);
  return join(lines, "\n");
}

class Authenticator {
 public:
  Authenticator(ssh_session session, const LoginAttempt& attempt) : session_(session), attempt_(attempt) {
    ssh_callbacks_init(&callbacks_);
    ssh_set_callbacks(session_, &callbacks_);
  }
  ~Authenticator() {
    static ssh_callbacks_struct none{.size = sizeof(ssh_callbacks_struct)};
    ssh_set_callbacks(session_, &none);
  }
  Authenticator(const Authenticator&) = delete;
  Authenticator& operator=(const Authenticator&) = delete;

  // Each method that the server offers is tried once per step: one wrong code must cost one attempt.
  void run() {
    constexpr int kMaxSteps = 4;
    int result = checked(ssh_userauth_none(session_, nullptr));
    for (int step = 0; step < kMaxSteps && result != SSH_AUTH_SUCCESS; ++step) {
      result = offers(SSH_AUTH_METHOD_PUBLICKEY) ? by_key() : SSH_AUTH_DENIED;
      if (result == SSH_AUTH_DENIED) result = by_asking(step > 0);
      if (result == SSH_AUTH_DENIED) break;
    }
    if (result != SSH_AUTH_SUCCESS) throw LoginRefused("the login of " + account() + " was refused" + note_);
  }

 private:
  std::string account() const {
    return ssh_option(session_, SSH_OPTIONS_USER) + "@" + ssh_option(session_, SSH_OPTIONS_HOST);
  }
  bool offers(unsigned method) const {
    return (static_cast<unsigned>(ssh_userauth_list(session_, nullptr)) & method) != 0;
  }

  int checked(int result) const {
    if (result != SSH_AUTH_ERROR && result != SSH_AUTH_AGAIN) return result;
    const std::string cause = one_line(ssh_get_error(session_));
    const std::string message = "the login of " + account() + " broke off: " + cause;
    if (asked_ || contains(cause, "authentication failures")) throw LoginRefused(message);
    throw LinkError(message);
  }

  std::string ask(const std::string& prompt, bool echo) {
    asked_ = true;
    try {
      return attempt_.prompter(prompt, echo);
    } catch (const Error& error) {
      throw LoginRefused(error.what());
    }
  }

  // Without this, OpenSSL would ask at our own terminal.
  static int give_passphrase(const char* /*prompt*/, char* buffer, std::size_t size, int, int, void* self) {
    auto& me = *static_cast<Authenticator*>(self);
    me.met_locked_key_ = true;
    if (me.passphrase_.empty() || me.passphrase_.size() >= size) return SSH_ERROR;
    buffer[me.passphrase_.copy(buffer, size - 1)] = '\0';
    return SSH_OK;
  }

  int by_key_file(const std::string& path) {
    ssh_key loaded = nullptr;
    if (ssh_pki_import_privkey_file(path.c_str(), nullptr, give_passphrase, this, &loaded) != SSH_OK) {
      note_ = "; cannot read the key " + path;
      return SSH_AUTH_DENIED;
    }
    const SshKey key(loaded);
    if (ssh_pki_import_cert_file((path + "-cert.pub").c_str(), &loaded) == SSH_OK) {
      ssh_pki_copy_cert_to_privkey(SshKey(loaded).get(), key.get());
    }
    return checked(ssh_userauth_publickey(session_, nullptr, key.get()));
  }

  // The named key goes first, or an agent with many keys would use up the attempts that the server allows.
  int by_key() {
    const std::string& chosen = attempt_.login.identity_file;
    const std::string named = expand_home(chosen.empty() ? ssh_option(session_, SSH_OPTIONS_IDENTITY) : chosen);
    const bool exists = access(named.c_str(), F_OK) == 0;
    int result = exists || !chosen.empty() ? by_key_file(named) : SSH_AUTH_DENIED;
    const bool named_is_locked = met_locked_key_;
    if (result == SSH_AUTH_DENIED) result = checked(ssh_userauth_publickey_auto(session_, nullptr, nullptr));
    if (result != SSH_AUTH_DENIED || !met_locked_key_) return result;

    note_ = "; a key needs its passphrase, or adding to ssh-agent";
    if (!attempt_.prompter) return result;
    passphrase_ = ask("Passphrase for " + (named_is_locked ? named : "your SSH key") + ": ", false);
    return named_is_locked ? by_key_file(named) : checked(ssh_userauth_publickey_auto(session_, nullptr, nullptr));
  }

  // With no one to answer it is not even begun: that may count as a failure, or ring the user's phone.
  int by_asking(bool second_step) {
    if (!offers(SSH_AUTH_METHOD_INTERACTIVE | SSH_AUTH_METHOD_PASSWORD)) return SSH_AUTH_DENIED;
    if (!attempt_.prompter) {
      throw LoginRefused(second_step ? "the login of " + account() + " needs a second factor"
                                     : "no key was accepted for " + account() + ", and it asks for a password" + note_);
    }
    if (offers(SSH_AUTH_METHOD_INTERACTIVE)) {
      asked_ = false;
      const int result = by_questions();
      if (result != SSH_AUTH_DENIED || asked_ || !offers(SSH_AUTH_METHOD_PASSWORD)) return result;
    }
    return checked(ssh_userauth_password(session_, nullptr, ask(account() + "'s password: ", false).c_str()));
  }

  int by_questions() {
    std::string notices;  // shown with the next question
    int result = 0;
    while ((result = checked(ssh_userauth_kbdint(session_, nullptr, nullptr))) == SSH_AUTH_INFO) {
      for (const char* text : {ssh_userauth_kbdint_getname(session_), ssh_userauth_kbdint_getinstruction(session_)}) {
        if (const std::string notice = printable(text); !notice.empty()) notices += notice + "\n";
      }
      for (int i = 0; i < ssh_userauth_kbdint_getnprompts(session_); ++i) {
        char echo = 0;
        const std::string prompt = printable(ssh_userauth_kbdint_getprompt(session_, i, &echo));
        ssh_userauth_kbdint_setanswer(session_, i, ask(std::exchange(notices, "") + prompt, echo != 0).c_str());
      }
    }
    return result;
  }

  ssh_session session_;
  const LoginAttempt& attempt_;
  ssh_callbacks_struct callbacks_{.userdata = this, .auth_function = give_passphrase};
  std::string passphrase_;
  std::string note_;
  bool met_locked_key_ = false;
  bool asked_ = false;
};

}  // namespace

void verify_host_key(ssh_session session, const LoginAttempt& attempt) {
  ssh_key offered = nullptr;
  if (ssh_get_server_publickey(session, &offered) != SSH_OK) throw LinkError(ssh_get_error(session));
  const SshKey key(offered);
  const std::string port = ssh_port(session);
  const std::string name = ssh_option(session, SSH_OPTIONS_HOST);
  const std::string host = port == "22" ? name : "[" + name + "]:" + port;
  const std::string file = ssh_option(session, SSH_OPTIONS_KNOWNHOSTS);
  const std::string its_key = fmt::format("the host key of {} ({})", host, describe_key(key.get()));

  for (const std::string& listing : {file, ssh_option(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS)}) {
    if (is_revoked(key.get(), listing)) throw LoginRefused(its_key + " is revoked in " + listing);
  }
  // Under "StrictHostKeyChecking no" libssh calls even a changed key good. We let only an unknown one pass.
  const bool waved_through = ssh_session_is_known_server(session) == SSH_KNOWN_HOSTS_OK;
  const int strict = 1;
  ssh_options_set(session, SSH_OPTIONS_STRICTHOSTKEYCHECK, &strict);
  switch (ssh_session_is_known_server(session)) {
    case SSH_KNOWN_HOSTS_OK:
      return;
    case SSH_KNOWN_HOSTS_CHANGED:
    case SSH_KNOWN_HOSTS_OTHER:
      throw LoginRefused(
          fmt::format("{} has changed, so someone may be posing as it. If the site confirms the new key, "
                      "remove the old one with `ssh-keygen -R {} -f {}`",
                      its_key, sh_quote(host), sh_quote(file)));
    case SSH_KNOWN_HOSTS_ERROR:
      throw LoginRefused("cannot read " + file + ": " + ssh_get_error(session));
    case SSH_KNOWN_HOSTS_NOT_FOUND:
    case SSH_KNOWN_HOSTS_UNKNOWN:
      break;
  }

  const std::string unknown = its_key + " is not known: it is not in " + file;
  if (!waved_through) {
    if (!attempt.prompter) throw LoginRefused(unknown);
    const std::string answer = attempt.prompter("T" + unknown.substr(1) + ".\nTrust it (yes/no)? ", true);
    if (lower(trim(answer)) != "yes") throw LoginRefused(unknown);
  }
  if (ssh_session_update_known_hosts(session) != SSH_OK) log_line("cannot add " + host + " to " + file);
}

void authenticate(ssh_session session, const LoginAttempt& attempt) { Authenticator(session, attempt).run(); }

}  // namespace cjs
