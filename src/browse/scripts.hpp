#pragma once

#include <string>
#include <vector>

namespace cjs {

// sh that calls a function of remote/browse.sh.
std::string browse_script(const std::vector<std::string>& words);

}  // namespace cjs
