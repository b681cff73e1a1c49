// The clusters' queues and nodes, as last surveyed, in Slurm's terms.
#pragma once

#include <string>
#include <vector>

#include "pbs/server.hpp"

namespace cjs::slurm {

struct Partition {
  const ClusterView* cluster = nullptr;
  QueueInfo queue;  // it is the default only if a job that names it may still go to every cluster's default
  std::vector<const NodeInfo*> nodes;  // all the cluster's, unless it says which
};

// Each cluster has at least one. They point into `clusters`.
std::vector<Partition> partitions_of(const std::vector<ClusterView>& clusters, const std::string& default_queue);

struct NodeState {
  std::string_view name;
  std::string_view code;
  int rank = 0;  // by which sinfo sorts
  bool operator==(const NodeState&) const = default;
};
inline constexpr NodeState kNodeUnknown{"unknown", "unk", 0};
inline constexpr NodeState kNodeIdle{"idle", "idle", 1};
inline constexpr NodeState kNodeAllocated{"allocated", "alloc", 2};
inline constexpr NodeState kNodeMixed{"mixed", "mix", 3};
inline constexpr NodeState kNodeDrained{"drained", "drain", 4};
inline constexpr NodeState kNodeDown{"down", "down", 5};
NodeState state_of_node(const NodeInfo& node);

// "n[1-4]", sorted.
std::string node_list(const std::vector<const NodeInfo*>& nodes);
std::string gres_text(std::int64_t gpus);

}  // namespace cjs::slurm
