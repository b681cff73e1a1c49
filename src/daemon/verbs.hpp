// The core's own requests, which client/client.hpp and browse/client/messages.hpp list.
#pragma once

#include "browse/client/messages.hpp"
#include "client/client.hpp"
#include "daemon/services.hpp"

namespace cjs {

void serve_core_verbs(Daemon& daemon, CoreServices& services);
void serve_file_verbs(Daemon& daemon, CoreServices& services);
void serve_placement_verbs(Daemon& daemon, CoreServices& services);
CleanReport clean_up(Daemon& daemon, const CleanRequest& request);
// On the loop. Of all jobs if none is named; empty if nothing is under way.
std::string describe_transfers(engine::State& state, const std::vector<std::string>& typed_ids);
// On the loop. Throws in PBS's words if there is none.
Job existing_job(engine::State& state, JobId id);

}  // namespace cjs
