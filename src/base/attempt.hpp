#pragma once

#include <exception>
#include <functional>
#include <string>

#include "base/system.hpp"

namespace cjs {

// Runs `work`, and logs what it throws. Returns that message, or an empty string if nothing was thrown.
inline std::string attempt(const std::string& what, const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const std::exception& error) {
    log_line(what + ": " + error.what());
    return *error.what() == '\0' ? "failed" : error.what();
  }
}

}  // namespace cjs
