#include "slurm/partitions.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "slurm/hostlist.hpp"

namespace cjs::slurm {
namespace {

std::vector<const NodeInfo*> nodes_of_queue(const QueueInfo& queue, const Survey& survey) {
  std::set<std::string> named;
  try {
    for (std::string& name : expand_hostlist(queue.nodes)) named.insert(std::move(name));
  } catch (const Error&) {
    named.clear();  // a site's odd list says no more than none
  }
  std::vector<const NodeInfo*> nodes;
  for (const NodeInfo& node : survey.nodes) {
    if (named.empty() || named.contains(node.name)) nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace

std::vector<Partition> partitions_of(const std::vector<ClusterView>& clusters, const std::string& default_queue) {
  std::vector<Partition> partitions;
  std::map<std::string, std::size_t> defaults;  // of how many clusters
  for (const ClusterView& cluster : clusters) {
    std::vector<QueueInfo> queues = cluster.survey.queues;
    if (queues.empty()) queues.push_back({.name = default_queue, .is_default = cluster.surveyed != 0});
    // An entry may give that name to a queue, and so override the site's default.
    const bool may_be_overridden = std::ranges::count(queues, default_queue, &QueueInfo::name) > 0;
    for (const QueueInfo& queue : queues) {
      if (queue.is_default && (queue.name == default_queue || !may_be_overridden)) ++defaults[queue.name];
      partitions.push_back({&cluster, queue, nodes_of_queue(queue, cluster.survey)});
    }
  }
  for (Partition& partition : partitions)
    partition.queue.is_default = defaults[partition.queue.name] == clusters.size();
  return partitions;
}

NodeState state_of_node(const NodeInfo& node) {
  if (contains(node.state, "down")) return kNodeDown;
  if (contains(node.state, "offline")) return kNodeDrained;
  if (contains(node.state, "unknown")) return kNodeUnknown;
  if (node.state.starts_with("job-") || (node.cpus > 0 && node.cpus_used >= node.cpus)) return kNodeAllocated;
  return node.cpus_used > 0 ? kNodeMixed : kNodeIdle;
}

std::string node_list(const std::vector<const NodeInfo*>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeInfo* node : nodes) names.push_back(node->name);
  std::ranges::sort(names, host_precedes);
  return compress_hostlist(names);
}

std::string gres_text(std::int64_t gpus) { return gpus == 0 ? "(null)" : "gpu:" + std::to_string(gpus); }

}  // namespace cjs::slurm
