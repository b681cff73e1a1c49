// Job ids as users type them.
#pragma once

#include <string>
#include <vector>

#include "pbs/listing.hpp"

namespace cjs {

// "993", "993.mars", "993[].mars" or "993[4].mars@mars". Throws Error in OpenPBS's words, which include the id.
JobId parse_job_id(const std::string& typed, const std::string& server);

// "993[4-9]" or "993[1,5]".
struct SubjobRange {
  Subjobs subjobs;
  std::string shown;  // as an error names it
};
// Nothing if it names a single job. Throws as parse_job_id does.
std::optional<SubjobRange> parse_subjob_range(const std::string& typed, const std::string& server);

Error unknown_job(const std::string& id);

}  // namespace cjs
