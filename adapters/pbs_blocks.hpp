// The long form in which PBS and NQSV describe jobs, queues, servers and nodes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs::adapters {

struct PbsBlock {
  std::string heading;
  StringMap attributes;
};

// A heading, then indented "name = value" lines. A long value goes on after a tab.
std::vector<PbsBlock> pbs_blocks(std::string_view text);

}  // namespace cjs::adapters
