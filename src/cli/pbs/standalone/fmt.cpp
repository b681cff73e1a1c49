// The functions of libfmt that the front-ends call. Its shared library would load the shared libstdc++.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace cjs {

// Their addresses have the compiler emit them.
[[gnu::used]] std::string (*const kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] void (*const kPrint)(std::FILE*, fmt::string_view, fmt::format_args) = fmt::vprint;

}  // namespace cjs
