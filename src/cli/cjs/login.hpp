#pragma once

#include <string>

namespace cjs {

// A Prompter (link/link.hpp): asks on standard error, and reads a line from standard input.
std::string ask_at_login(const std::string& prompt, bool echo);

}  // namespace cjs
