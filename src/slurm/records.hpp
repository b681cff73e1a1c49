// What `scontrol show` prints.
#pragma once

#include "slurm/partitions.hpp"
#include "slurm/selection.hpp"

namespace cjs::slurm {

// Each returns lines of KEY=VALUE words.
Words job_record(const JobView& job);
Words partition_record(const Partition& partition);
Words node_record(const NodeInfo& node, const ClusterView& cluster, const Words& partitions);

}  // namespace cjs::slurm
