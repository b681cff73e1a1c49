// Slurm's tasks, nodes and amounts as chunks, for the clusters that have no tasks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

inline constexpr std::int64_t kMostSbatchCount = 1'000'000;

struct GpuRequest {
  std::int64_t count = 0;
  std::string type;      // empty: any, or several
  bool is_plain = true;  // it has one type at most, and nothing but GPUs
};
// "[TYPE:]N,..." of --gpus and its like; "gpu[:TYPE][:N],OTHER..." of --gres. These throw BadValue.
GpuRequest parse_gpu_list(std::string_view text);
GpuRequest parse_gres(std::string_view text);

// The most that one node of a cluster has; 0: not known.
struct NodeSize {
  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
};

// The chunks and place that JobSpec::sbatch_options come to. Where those leave the number of nodes open, it is the
// fewest of this size. Throws BadValue.
Resources sbatch_size(const StringMap& options, NodeSize node = {});
// Whether the job still has the size that its #SBATCH lines gave it, which qalter or qsub -l may have changed.
bool has_its_sbatch_size(const JobSpec& job);
// The job's resources on a cluster with nodes of this size.
Resources spread_over_nodes(const JobSpec& job, NodeSize node);

// Those of a job's sbatch_options that a Slurm cluster is given as they are, beside its native_options.
StringMap sbatch_options_for_site(const JobSpec& job);

}  // namespace cjs
