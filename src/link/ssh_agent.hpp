#pragma once

#include <chrono>
#include <string>

#include "base/system.hpp"

namespace cjs {

// A connection to the user's SSH agent, on which no call blocks past `limit`, which may be 0. Not open if there is
// none.
Fd connect_to_ssh_agent(const std::string& socket_path, std::chrono::seconds limit = std::chrono::seconds(2));
// Its public keys, in its own encoding. Empty if there is none.
std::string ssh_agent_keys(const std::string& socket_path);
std::size_t count_ssh_agent_keys(const std::string& socket_path);

}  // namespace cjs
