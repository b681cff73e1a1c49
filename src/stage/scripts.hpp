#pragma once

#include <string>
#include <string_view>

namespace cjs {

// `commands`, after those functions of remote/stage_*.sh that they need.
std::string stage_script(std::string_view commands);

}  // namespace cjs
