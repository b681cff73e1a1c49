#pragma once

#include <cstdio>
#include <string>

#include "base/system.hpp"

// Standard output and error together.
inline std::string shell_output(const std::string& script) {
  FILE* shell = popen(("exec 2>&1; " + script).c_str(), "r");
  std::string output = cjs::read_all(fileno(shell), "sh", 1 << 20);
  pclose(shell);
  return output;
}
