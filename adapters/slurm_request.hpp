// A request as the options of sbatch.
//
// A job that was written for Slurm is asked for in its own words. Others have chunks, which Slurm has not. Where each
// chunk gets a node and its ranks share its CPUs evenly, a task is a rank. Otherwise a task stands for a whole chunk,
// and the prelude tells srun and mpirun about the ranks.
#pragma once

#include <map>
#include <string>

#include "adapters/request.hpp"

namespace cjs::adapters {

struct TaskLayout {
  explicit TaskLayout(const Resources& resources);

  Chunk chunk;
  bool node_each;
  std::int64_t tasks_per_chunk;
};

// Whether the job's own options still say what it is to get there.
bool has_own_size(const SiteRequest& request);

using OptionLists = std::map<std::string, Words>;  // by long name
// `of_entry` has the lists that the cluster's entry gives sbatch, which the job's must add to and not replace.
Words slurm_options(const SiteRequest& request, const OptionLists& of_entry);

}  // namespace cjs::adapters
