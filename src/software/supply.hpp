// Gives a copy of a job its software.
#pragma once

#include "stage/stage.hpp"
#include "stage/supply.hpp"

namespace cjs {

// For Stager::send(). Throws StageRefused if the job cannot have its software there, and StageWaits while that is
// built.
void supply_software(Stager& stager, const Endpoint& endpoint, const JobSpec& job, const Supply& supply,
                     const Progress& progress);

struct SoftwareOutlook {
  std::vector<std::string> lines;  // what becomes of each environment
  std::string refusal;
};
// For `cjs explain`. It builds nothing.
SoftwareOutlook explain_software(const Endpoint& endpoint, const JobSpec& job);

}  // namespace cjs
