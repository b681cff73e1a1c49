// Job ids as users type them.
#pragma once

#include <string>
#include <vector>

#include "pbs/server.hpp"

namespace cjs {

// "993", "993.mars", "993[].mars" or "993[4].mars@mars". Throws Error in OpenPBS's words, which include the id.
JobId parse_job_id(const std::string& typed, const std::string& server);

// The same, where "993[4-9]" stands for those of the subjobs that exist.
std::vector<JobId> expand_job_id(const std::string& typed, Server& server);

Error unknown_job(const std::string& id);

}  // namespace cjs
