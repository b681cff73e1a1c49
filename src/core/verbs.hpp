#pragma once

#include "client/client.hpp"
#include "core/core.hpp"

namespace cjs {

// The requests that client/client.hpp lists.
void serve_core_verbs(Core& core, Services& services);

// Each is called without the lock.
Printout sync_jobs(Core& core, const Connection& caller);
void tail_job(Core& core, const TailRequest& request, Connection& caller);

}  // namespace cjs
