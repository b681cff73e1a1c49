#include "route/held.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "job/values.hpp"
#include "route/limits.hpp"
#include "route/sizes.hpp"

namespace cjs {
namespace {

std::string site_queue(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                       const std::optional<Survey>& survey) {
  if (job.destinations.empty() && !cluster.queues) return "";
  const std::vector<Route> routes = routes_for(job, {}, config, {{cluster.name, {.survey = survey}}});
  const auto route = std::ranges::find(routes, cluster.name, &Route::cluster);
  if (route != routes.end() && route->verdict == Route::Verdict::yes) return route->request.queue;
  // Until the cluster has said which queues it has, it is taken to have this one.
  return job.destinations.empty() ? "" : job.destinations[0].queue;
}

bool asks_for_whole_nodes(const std::string& directive) {
  const auto words = split_words(directive);
  return std::ranges::any_of(words, [](const std::string& word) {
    return word == "--exclusive" || (contains(word, "place=") && contains(word.substr(word.find("place=")), "excl"));
  });
}

bool has_nodes_to_itself(const Resources& given, const ClusterConfig& cluster) {
  if (contains(given.place, "excl")) return !cluster.resources.contains("place");
  return !has_placing(given, "shared") && std::ranges::any_of(cluster.directives, asks_for_whole_nodes);
}

// With no CPUs if nothing is known.
NodeInfo node_for(const Chunk& chunk, const ClusterConfig& cluster, const std::string& queue,
                  const std::optional<Survey>& survey, const std::string& name) {
  NodeInfo found;
  bool is_named = false;
  for (std::size_t at = 0; survey && at < survey->nodes.size() && !is_named; ++at) {
    const NodeInfo& node = survey->nodes[at];
    if (node.cpus < chunk.cpus || node.gpus < chunk.gpus) continue;
    is_named = !name.empty() && same_host(node.name, name);
    if (is_named || std::pair(node.cpus, node.gpus) > std::pair(found.cpus, found.gpus)) found = node;
  }
  if (cluster.slots > 0) found.cpus = cluster.slots;
  const DefaultChunk stated = default_chunk_in(cluster, queue);
  return stated.whole_node && !is_named ? NodeInfo{.cpus = stated.cpus, .gpus = stated.gpus} : found;
}

// The fewest that hold it.
std::int64_t nodes_taken(const Resources& given, const NodeInfo& node) {
  if (contains(given.place, "scatter")) return given.chunk_count();
  std::int64_t nodes = 1;
  for (const auto& [asked, has] : {std::pair(&Chunk::cpus, node.cpus), std::pair(&Chunk::gpus, node.gpus),
                                   std::pair(&Chunk::memory_bytes, node.memory_bytes)}) {
    if (has == 0) continue;
    nodes = std::max(nodes, divide_up(given.total(asked), has));
    for (const Chunk& chunk : given.chunks) {
      if (chunk.*asked > 0 && chunk.*asked <= has) nodes = std::max(nodes, divide_up(chunk.count, has / chunk.*asked));
    }
  }
  return nodes;
}

}  // namespace

Held held_on(const JobSpec& job, const ClusterConfig& cluster, const Config& config, const Surveys& surveys,
             const std::string& node) {
  const auto found = surveys.find(cluster.name);
  const std::optional<Survey> survey = found == surveys.end() ? std::nullopt : std::optional(found->second);
  const std::string queue = site_queue(job, cluster, config, survey);
  const Resources given = size_given(job, cluster, config, survey, queue);
  const Held named{given.total(&Chunk::cpus), given.total(&Chunk::gpus)};
  if (!has_nodes_to_itself(given, cluster)) return named;
  const NodeInfo size = node_for(given.chunks.at(0), cluster, queue, survey, node);
  const std::int64_t nodes = traits_of(cluster).has_queue ? nodes_taken(given, size) : 1;
  return {std::max(named.cpus, nodes * size.cpus), std::max(named.gpus, nodes * size.gpus)};
}

}  // namespace cjs
