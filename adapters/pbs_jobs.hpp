// The word of PBS and Torque on jobs.
#pragma once

#include <string_view>

#include "adapters/replies.hpp"

namespace cjs::adapters {

// The unfinished jobs in the table of `qstat -u`, with or without the comments of -s.
Jobs read_pbs_table(std::string_view output);
// The answer about `ids`, from `qstat -f` and its errors.
std::optional<Jobs> read_pbs_answer(std::string_view output, const Words& ids);
EndCause pbs_cause_in(std::string_view site_output);

}  // namespace cjs::adapters
