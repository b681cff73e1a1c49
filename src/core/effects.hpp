// Performs what the races want done.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Hands each effect of the job that is not under way, and can be done now, to its cluster. Needs the lock.
void start_effects(Core& core, JobId id);

// For a copy that has just been placed. Needs the lock.
void start_preparing(Core& core, Token token);

// Brings home what the running job has written so far, and then lets the jobs that it has submitted go on.
// Needs the lock.
void start_interim_collection(Core& core, JobId id);

}  // namespace cjs
