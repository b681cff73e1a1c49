// A libssh session, and the steps that bring it to a verified and authenticated state.
#pragma once

#include <libssh/libssh.h>

#include <memory>
#include <string>

#include "base/system.hpp"
#include "link/child.hpp"
#include "link/ssh_settings.hpp"

namespace cjs {

template <auto release>
struct SshDeleter {
  template <class T>
  void operator()(T* object) const {
    release(object);
  }
};
using SshSession = std::unique_ptr<ssh_session_struct, SshDeleter<ssh_free>>;
using SshKey = std::unique_ptr<ssh_key_struct, SshDeleter<ssh_key_free>>;
using SshText = std::unique_ptr<char, SshDeleter<ssh_string_free_char>>;

// Thrown before any credential is tried, so that OpenSSH can be given the login at no cost to the account.
class BeyondLibssh : public LinkError {
 public:
  using LinkError::LinkError;
};

// ssh_options.cpp
SshSession make_ssh_session(const SshSettings& settings, const LoginAttempt& attempt);
void set_ssh_option(ssh_session session, ssh_options_e option, const std::string& value);  // unless it is empty

// ssh_dial.cpp. libssh could do this itself, but its socket could not be interrupted, and its proxy not be heard.
struct SshLine {
  std::unique_ptr<Child> proxy;
  Fd socket;
};
SshLine dial_ssh(const SshSettings& settings, const LoginAttempt& attempt);

// ssh_host_key.cpp. Those for which a key is known come first.
std::string host_key_algorithms(const SshSettings& settings);
bool may_have_host_certificate(const SshSettings& settings);
void verify_host_key(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt);

// ssh_auth.cpp
enum class KeyFile { missing, usable, locked, foreign };  // foreign: a security key, a public half, an unknown format
KeyFile examine_key_file(const std::string& path);
void authenticate(ssh_session session, const SshSettings& settings, const LoginAttempt& attempt);

}  // namespace cjs
