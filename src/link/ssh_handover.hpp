// When an `ssh:` login is left to OpenSSH: whenever libssh would have to ignore something that the user has asked for.
#pragma once

#include <string>
#include <vector>

#include "link/ssh_settings.hpp"

namespace cjs {

// Names the keyword or file. Empty if libssh will do.
std::string why_only_openssh(const SshSettings& settings, const LoginAttempt& attempt);
// Opens a plain shell, whatever the configuration adds for the user's own sessions.
std::vector<std::string> openssh_link_command(const SshSettings& settings, const Login& login);

}  // namespace cjs
