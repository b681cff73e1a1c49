// Keeps a cluster's spool tidy. Each needs the lock and a station that is up, and returns at once.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Ends a `retire` task whose directory has been renamed. The copy is remembered until its files are gone, so that a
// crash in between leaves none behind.
void start_removing(Core& core, Station& station, const Reach& reach, const Task& task);
// Also retires directories that no copy owns and whose script never began, and prunes the cache of inputs.
void start_sweep(Core& core, Station& station);

}  // namespace cjs
