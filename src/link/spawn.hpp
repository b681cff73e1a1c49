#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cjs {

// Starts a program as a session leader, with default signals and no descriptors but these. The caller reaps it.
pid_t spawn_in_session(const std::string& program, const std::vector<std::string>& arguments, int in_and_out,
                       int errors);

}  // namespace cjs
