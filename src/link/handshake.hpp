#pragma once

#include <string>

#include "link/stream.hpp"

namespace cjs {

// Turns whatever shell is at the end of the stream into the agent, in a login environment.
// `word` will mark its requests and replies, and `name` is for its temporary directory.
void start_agent(Stream& stream, const LoginAttempt& attempt, const std::string& word, const std::string& name);

}  // namespace cjs
