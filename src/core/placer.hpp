#pragma once

#include "core/core.hpp"

namespace cjs {

// How long after the last qsub jobs count as still arriving.
inline constexpr Milliseconds kBurstMilliseconds = 250;

// Gives waiting jobs the copies that there is room for, and ends those that every cluster refuses. Returns whether a
// cluster's first answer is still awaited. Needs the lock.
bool place_jobs(Core& core);

}  // namespace cjs
