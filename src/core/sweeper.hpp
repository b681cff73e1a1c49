// Keeps a cluster's spool tidy. Each needs the lock and a station that is up, and returns at once.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Ends a `retire` task whose directory has been renamed, or is `kept`. The copy is remembered until its files are
// gone, so that a crash in between leaves none behind.
void start_removing(Core& core, Station& station, const Reach& reach, const Task& task, bool kept);
// Also removes what has come back of past copies, and kept directories whose time is up, and prunes the cache.
void start_sweep(Core& core, Station& station);
// For a full quota: removes all of ours that no job needs.
void start_making_room(Core& core, Station& station);

}  // namespace cjs
