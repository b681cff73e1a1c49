#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "link/openssh.hpp"
#include "link/ssh_agent.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

// Prompts and instructions are the server's text, bound for a terminal.
std::string printable(const char* text) {
  std::vector<std::string> lines = split(replace_all(text != nullptr ? text : "", "\r", ""), '\n');
  std::ranges::transform(lines, lines.begin(), one_line);
  return join(lines, "\n");
}

// Without such a function, OpenSSL would ask at our own terminal.
struct Passphrase {
  std::string text;
  bool wanted = false;

  static int give(const char* /*prompt*/, char* buffer, std::size_t size, int, int, void* self) {
    auto& me = *static_cast<Passphrase*>(self);
    me.wanted = true;
    if (me.text.empty() || me.text.size() >= size) return SSH_ERROR;
    buffer[me.text.copy(buffer, size - 1)] = '\0';
    return SSH_OK;
  }
};

SshKey load_key(const std::string& path, Passphrase& passphrase) {
  ssh_key key = nullptr;
  ssh_pki_import_privkey_file(path.c_str(), nullptr, Passphrase::give, &passphrase, &key);
  SshKey owned(key);
  return owned && !contains(ssh_key_type_to_char(ssh_key_type(key)), "sk-") ? std::move(owned) : nullptr;
}

class Authenticator {
 public:
  Authenticator(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt)
      : session_(session), settings_(settings), attempt_(attempt) {}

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
  std::string account() const { return settings_.user + "@" + settings_.host; }
  bool offers(unsigned method) const {
    return (static_cast<unsigned>(ssh_userauth_list(session_, nullptr)) & method) != 0;
  }

  bool was_thrown_out() const { return contains(ssh_get_error(session_), "authentication failures"); }

  int checked(int result) const {
    if (result != SSH_AUTH_ERROR && result != SSH_AUTH_AGAIN) return result;
    const std::string cause = one_line(ssh_get_error(session_));
    const std::string message = "the login of " + account() + " broke off: " + cause;
    if (asked_ || was_thrown_out()) throw LoginRefused(message);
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

  int by_key_file(const std::string& path, Passphrase& passphrase) {
    const SshKey key = load_key(path, passphrase);
    if (!key) {
      note_ = "; cannot use the key " + path;
      return SSH_AUTH_DENIED;
    }
    std::vector<std::string> certificates = settings_.certificate_files;
    certificates.push_back(path + "-cert.pub");
    for (const std::string& file : certificates) {
      ssh_key certificate = nullptr;
      if (ssh_pki_import_cert_file(file.c_str(), &certificate) != SSH_OK) continue;
      const SshKey certified = load_key(path, passphrase);
      if (ssh_pki_copy_cert_to_privkey(SshKey(certificate).get(), certified.get()) != SSH_OK) continue;
      const int result = checked(ssh_userauth_publickey(session_, nullptr, certified.get()));
      if (result != SSH_AUTH_DENIED) return result;
    }
    return checked(ssh_userauth_publickey(session_, nullptr, key.get()));
  }

  int by_agent() {
    if (!has_agent_) {
      Fd agent = connect_to_ssh_agent(settings_.agent_socket, attempt_.patience);  // it may ask the user to confirm
      has_agent_ = agent && ssh_set_agent_socket(session_, agent.release()) == SSH_OK;
    }
    if (!has_agent_) return SSH_AUTH_DENIED;
    const int result = ssh_userauth_agent(session_, nullptr);
    return result == SSH_AUTH_ERROR && ssh_is_connected(session_) != 0 && !was_thrown_out() ? SSH_AUTH_DENIED
                                                                                            : checked(result);
  }

  // Files go first, or an agent with many keys would use up the attempts that the server allows.
  int by_key() {
    std::vector<std::string> locked;
    bool all_tried = true;
    for (const std::string& path : settings_.identity_files) {
      if (access(path.c_str(), F_OK) != 0 && path != expand_home(attempt_.login.identity_file)) continue;
      if (!tried_keys_.insert(path).second) continue;
      Passphrase none;
      if (const int result = by_key_file(path, none); result != SSH_AUTH_DENIED) return result;
      if (none.wanted) locked.push_back(path);
      all_tried = all_tried && !contains(note_, path);
    }
    // Without OpenSSH to pick one key of the agent's, under IdentitiesOnly it is used if it may hold a named one.
    if (!settings_.identities_only || !all_tried) {
      if (const int result = by_agent(); result != SSH_AUTH_DENIED) return result;
    }
    for (const std::string& path : locked) {
      note_ = "; " + path + " needs its passphrase, or adding to ssh-agent";
      Passphrase typed{attempt_.prompter ? ask("Passphrase for " + path + ": ", false) : ""};
      if (typed.text.empty()) continue;
      if (const int result = by_key_file(path, typed); result != SSH_AUTH_DENIED) return result;
    }
    return SSH_AUTH_DENIED;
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
  const SshSettings& settings_;
  const LoginAttempt& attempt_;
  std::set<std::string> tried_keys_;
  std::string note_;  // on why a key was of no use
  bool has_agent_ = false;
  bool asked_ = false;
};

}  // namespace

KeyFile examine_key_file(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) {
    return access((path + ".pub").c_str(), F_OK) == 0 ? KeyFile::foreign : KeyFile::missing;
  }
  Passphrase none;
  if (load_key(path, none)) return KeyFile::usable;
  return none.wanted && !path.ends_with("_sk") ? KeyFile::locked : KeyFile::foreign;
}

void authenticate(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt) {
  Authenticator(session, settings, attempt).run();
}

}  // namespace cjs
