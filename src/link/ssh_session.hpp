// A libssh session, and the steps that bring it to a verified and authenticated state.
#pragma once

#include <libssh/libssh.h>

#include <memory>
#include <string>

#include "base/system.hpp"
#include "link/child.hpp"
#include "link/stream.hpp"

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

// ssh_options.cpp: from the cluster's entry and SSH's configuration files.
SshSession configure_ssh(const LoginAttempt& attempt);
std::string ssh_option(ssh_session session, ssh_options_e option);  // empty if unset
std::string ssh_port(ssh_session session);

// ssh_dial.cpp. libssh could do this itself, but its socket could not be interrupted, and its proxy not be heard.
struct SshLine {
  std::unique_ptr<Child> proxy;
  Fd socket;
};
SshLine dial_ssh(ssh_session session, const LoginAttempt& attempt);

// ssh_auth.cpp. Both throw LoginRefused.
void verify_host_key(ssh_session session, const LoginAttempt& attempt);
void authenticate(ssh_session session, const LoginAttempt& attempt);

}  // namespace cjs
