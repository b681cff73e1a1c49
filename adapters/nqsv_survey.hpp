#pragma once

#include <string_view>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

// From `qstat -Q`, and then the section "limits" with `qstat -Qf`.
Survey read_nqsv_survey(std::string_view output);

}  // namespace cjs::adapters
