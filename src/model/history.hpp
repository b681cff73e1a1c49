// What has happened to a job and its copies, for people to read. Nothing is decided by it. Pure.
#pragma once

#include <string>
#include <vector>

#include "model/happening.hpp"
#include "model/job.hpp"

namespace cjs {

// Adds to Job::history what tells the two apart. `before` is blank for a new job.
void add_to_history(const Job& before, Job& job, Seconds now);
std::vector<Happening> history_of(const Job& job);

}  // namespace cjs
