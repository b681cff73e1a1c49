// What the PBS commands say about themselves.
#pragma once

#include <string>
#include <string_view>

namespace cjs {

// The release whose formats and exit statuses we follow. Clients choose their parser by it.
inline constexpr std::string_view kPbsVersion = "23.06.06";

// OpenPBS's usage message, without a last newline.
std::string_view usage_of(std::string_view program);
std::string help_of(std::string_view program);

}  // namespace cjs
