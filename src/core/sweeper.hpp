// Keeps a cluster's spool tidy. Each needs the lock and a station that is up, and returns at once.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Removes the directories that have been retired.
void start_emptying_trash(Station& station);
// Also retires directories that no copy owns and whose script never began, and prunes the cache of inputs.
void start_sweep(Core& core, Station& station);

}  // namespace cjs
