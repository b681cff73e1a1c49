// What flows ask of clusters. Each call may block for as long as a dead cluster takes to time out.
#pragma once

#include "extension/extension.hpp"
#include "flow/engine/flow_store.hpp"

namespace cjs {

// Where it is kept: this machine or a cluster, not a file system's name. Throws StageWaits if that is not configured.
StagedFile keeper_of(Services& services, const StagedFile& file);

// Refuses an input that nothing provides, and a place that the configuration does not know.
// A cluster that cannot be reached gets the benefit of the doubt.
void check_places(Services& services, const FlowPlan& plan);
std::string nothing_provides(const FlowPlan& plan, const StagedFile& file);

std::string digest_there(const Endpoint& endpoint, const std::string& path);
// What was at `to` is then at `old`.
void replace_there(const Endpoint& endpoint, const std::string& from, const std::string& to, const std::string& old);

// Makes the replicas that can be made. `file` is as Stager::replicate() takes it.
void replicate(Services& services, StagedFile file, int replicas, HeldFile& held, std::vector<std::string>& notes);

// Drops from each intermediate's holders those that cannot be reached, or no longer have it.
void verify_holders(Services& services, FlowRecord& flow);
bool can_reach(Services& services, const std::string& cluster);

// False if it must be tried again.
bool remove_leftover(Services& services, const Leftover& leftover);

}  // namespace cjs
