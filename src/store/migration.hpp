#pragma once

#include <string_view>

#include "model/job.hpp"

namespace cjs {

// Completes a job that was read from a `record` of format 1.
void migrate_record(std::string_view record, Job& job);

}  // namespace cjs
