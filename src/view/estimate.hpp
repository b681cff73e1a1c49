#pragma once

#include "engine/engine.hpp"
#include "pbs/server.hpp"

namespace cjs {

// For an array, that of its next subjob. Empty once the job has started.
StartEstimate estimate_of(engine::State& state, const Job& job, Seconds now);

}  // namespace cjs
