#pragma once

#include <vector>

#include "job/command_line.hpp"
#include "job/script.hpp"

namespace cjs {

// The name of an Option whose value is one word for JobSpec::native_options.
inline constexpr std::string_view kNativeWord = "native";

// A classic NQS directive as the PBS options that mean the same. Throws Mistake.
std::vector<Option> translate_classic(const Directive& directive);

}  // namespace cjs
