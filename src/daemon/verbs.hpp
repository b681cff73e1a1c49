// The core's own requests, which client/client.hpp lists.
#pragma once

#include "client/client.hpp"
#include "daemon/services.hpp"

namespace cjs {

void serve_core_verbs(Daemon& daemon, CoreServices& services);
void tail_job(Daemon& daemon, const TailRequest& request, Connection& caller);
// On the loop. Of all jobs if none is named; empty if nothing is under way.
std::string describe_transfers(engine::State& state, const std::vector<std::string>& typed_ids);
// On the loop. Throws in PBS's words if there is none.
Job existing_job(engine::State& state, JobId id);

}  // namespace cjs
