// What flows ask of clusters. Each call may block for as long as a dead cluster takes to time out.
#pragma once

#include "extension/extension.hpp"
#include "flow/engine/flow_store.hpp"

namespace cjs {

// Refuses an input that nothing provides, and a place that the configuration does not know. Notes the inputs' sizes.
// A cluster that cannot be reached gets the benefit of the doubt.
void check_places(Services& services, FlowPlan& plan, const std::vector<StepState>& steps);

// A finished step's outputs that are on clusters, in the form that Stager::replicate() takes if they are intermediates.
struct Settlement {
  StepState state;
  std::vector<StagedFile> files;
  int replicas = 1;
};
// Measures them, and makes the replicas that can be made. Returns the step as done.
StepState settle(Services& services, Settlement settlement);

// Drops from each intermediate's holders those that cannot be reached, or no longer have it.
void verify_holders(Services& services, FlowRecord& flow);
bool can_reach(Services& services, const std::string& cluster);

// False if it must be tried again.
bool remove_leftover(Services& services, const Leftover& leftover);

}  // namespace cjs
