// The core's own requests, which client/client.hpp lists.
#pragma once

#include "client/client.hpp"
#include "daemon/services.hpp"

namespace cjs {

void serve_core_verbs(Daemon& daemon, CoreServices& services);
void tail_job(Daemon& daemon, const TailRequest& request, Connection& caller);
// On the loop. Throws in PBS's words if there is none.
Job existing_job(engine::State& state, JobId id);

}  // namespace cjs
