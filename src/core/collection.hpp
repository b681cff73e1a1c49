// Bringing a winner's results home. Each blocks, and is called without the lock.
#pragma once

#include "core/core.hpp"

namespace cjs {

void collect_results(Core& core, Station& station, const Reach& reach, Token token);
// For the jobs that it has submitted, while it still runs.
void collect_so_far(Core& core, const Reach& reach, Token token);

}  // namespace cjs
