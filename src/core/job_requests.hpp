// Answers the qsub, qstat and qdel that a running job has left in its directory.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Blocks, and is called without the lock.
void answer_requests(Core& core, Station& station, const Reach& reach, Token token);
// Needs the lock, and returns at once.
void start_answering(Core& core, Station& station, Token token);

}  // namespace cjs
