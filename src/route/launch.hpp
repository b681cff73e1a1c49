// What a script shows of the size that it expects: the ranks that it starts, and signs that it counts on whole nodes.
#pragma once

#include "cjs/job.hpp"

namespace cjs {

// Sets `launch` and `whole_nodes` in the job's resources. One that names no size, but needs more than one CPU, is from
// then on a chunk that names no CPUs.
void read_launch(JobSpec& job);

}  // namespace cjs
