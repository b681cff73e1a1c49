// The builds that are under way. Each has a thread of its own, since it is for all the jobs that want it, and the one
// that began it may start elsewhere meanwhile.
#pragma once

#include "software/builder.hpp"

namespace cjs {

// Returns once it is built, and begins that if need be. On each cluster only one caller waits here, so that other jobs'
// inputs still go out; the rest get StageWaits, with `waiting` for its words, and ask again.
// A refusal is remembered for each `submission` that met it.
void await_build(Stager& stager, const BuildOrder& order, const std::string& submission, const std::string& waiting,
                 const Progress& progress);

}  // namespace cjs
