// The SLURM_* variables of a #SBATCH job. Pure.
#pragma once

#include <string>

#include "cluster/copy_files.hpp"

namespace cjs {

// Those that are known here. Where Slurm is the scheduler, only those that describe our copy and not the job.
StringMap slurm_variables(const CopyPlan& plan);
// sh for the wrapper that settles the others, with remote/nodes.sh.
std::string slurm_variables_on_node(const CopyPlan& plan);
// The CPUs that one line of the node file stands for.
std::int64_t cpus_per_line(const Resources& resources);

}  // namespace cjs
