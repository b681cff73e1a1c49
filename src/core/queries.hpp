// Questions to a cluster's scheduler. Each needs the lock and a station that is up, and returns at once.
#pragma once

#include "core/core.hpp"

namespace cjs {

// The one status query per `poll`, which tells why copies wait, which are missing, and which should not be there.
void start_listing(Core& core, Station& station);
// Asks about the copy by its id, together with others that are in doubt.
void start_asking(Core& core, Station& station, const Task& task);
// Its queues and nodes.
void start_survey(Core& core, Station& station);
void start_probe(Core& core, Station& station, const std::vector<Need>& needs);

}  // namespace cjs
