#pragma once

#include "pbs/record.hpp"
#include "pbs/server.hpp"

namespace cjs {

inline constexpr std::string_view kDefaultProject = "_pbs_project_default";

// A job's attributes under OpenPBS's names and in its order, then those that only cjs has.
Record job_record(const JobDetails& job, const std::string& server, Seconds now);

// "u" for the user's hold and "s" for a dependency's, or "n".
std::string hold_types(const JobDetails& job);
// "node7/0*8"; empty until it has started.
std::string exec_host_of(const JobDetails& job);
Seconds elapsed_of(const JobRow& row, Seconds now);

}  // namespace cjs
