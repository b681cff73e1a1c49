// Getting a copy into a scheduler's queue, and out again. Each blocks, and is called without the lock.
#pragma once

#include "core/core.hpp"

namespace cjs {

void prepare_copy(Core& core, Station& station, const Reach& reach, Token token);
void submit_copy(Core& core, Station& station, const Reach& reach, Token token);
// All of the station's cancel_tasks, with one command.
void cancel_copies(Core& core, Station& station, const Reach& reach);
void cancel_by_token(Core& core, Station& station, const Reach& reach, Token token);
// The ids of its unfinished jobs, for when the answer to its submission was lost.
std::vector<std::string> find_by_name(const Reach& reach, const race::Copy& copy);

// Needs the lock.
bool submission_waits(const Core& core, const Station& station, Token token);

// Shows in `cjs top`, and stops a transfer for a copy that has been given up.
Progress progress_of(Core& core, const Task& task);

}  // namespace cjs
