#include "route/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

std::string clock_text(Seconds time) {
  return fmt::format("{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60);
}

std::optional<std::string> beyond(const Resources& asked, const QueueInfo& limits, const std::string& whose) {
  const auto over = [](std::int64_t amount, std::int64_t limit) { return limit > 0 && amount > limit; };
  if (over(asked.walltime, limits.max_walltime)) {
    return fmt::format("walltime {} is beyond {} limit of {}", clock_text(asked.walltime), whose,
                       clock_text(limits.max_walltime));
  }
  if (over(asked.total(&Chunk::cpus), limits.max_cpus)) {
    return fmt::format("{} CPUs are beyond {} limit of {}", asked.total(&Chunk::cpus), whose, limits.max_cpus);
  }
  if (has_placing(asked, "scatter") && over(asked.chunk_count(), limits.max_nodes)) {
    return fmt::format("{} nodes are beyond {} limit of {}", asked.chunk_count(), whose, limits.max_nodes);
  }
  return std::nullopt;
}

// A routing queue or a submit plugin may move a job that names no queue to any that can take it.
std::optional<std::string> beyond_queues(const SiteRequest& request, const std::vector<QueueInfo>& queues) {
  std::optional<std::string> reason;
  for (const QueueInfo& queue : queues) {
    const auto objection = beyond(request.resources, queue, "queue " + queue.name + "'s");
    if (request.queue.empty() && !objection) return std::nullopt;
    if (request.queue.empty() ? queue.is_default : queue.name == request.queue) reason = objection;
  }
  return reason;
}

// A node that tells no CPUs or memory, as one that is down may, could have any amount.
std::int64_t chunks_that_fit(const Chunk& chunk, const NodeInfo& node) {
  std::int64_t count = chunk.count;
  if (chunk.cpus > 0 && node.cpus > 0) count = std::min(count, node.cpus / chunk.cpus);
  if (chunk.memory_bytes > 0 && node.memory_bytes > 0) count = std::min(count, node.memory_bytes / chunk.memory_bytes);
  if (chunk.gpus > 0 && node.cpus > 0) count = std::min(count, node.gpus / chunk.gpus);
  return count;
}

std::string chunk_text(const Chunk& chunk) {
  std::string text = fmt::format("{} CPU{}", chunk.cpus, chunk.cpus == 1 ? "" : "s");
  if (chunk.gpus > 0) text += fmt::format(", {} GPU{}", chunk.gpus, chunk.gpus == 1 ? "" : "s");
  if (chunk.memory_bytes > 0) text += ", " + human_bytes(chunk.memory_bytes) + " of memory";
  return text;
}

NodeInfo as_one_node(const std::vector<NodeInfo>& nodes) {
  const auto sum = [&](std::int64_t NodeInfo::*amount, bool zero_is_unknown) {
    std::int64_t total = 0;
    for (const NodeInfo& node : nodes) {
      if (zero_is_unknown && node.*amount == 0) return std::int64_t{0};
      total += node.*amount;
    }
    return total;
  };
  return {.cpus = sum(&NodeInfo::cpus, true),
          .gpus = sum(&NodeInfo::gpus, false),
          .memory_bytes = sum(&NodeInfo::memory_bytes, true)};
}

std::optional<std::string> beyond_nodes(const Resources& asked, const std::vector<NodeInfo>& nodes) {
  const Chunk whole{.cpus = asked.total(&Chunk::cpus),
                    .gpus = asked.total(&Chunk::gpus),
                    .memory_bytes = asked.total(&Chunk::memory_bytes)};
  if (chunks_that_fit(whole, as_one_node(nodes)) == 0) return "in all it has less than " + chunk_text(whole);
  if (asked.totals) return std::nullopt;  // some sites spread memory over nodes too
  const bool scatter = has_placing(asked, "scatter");
  for (const Chunk& chunk : asked.chunks) {
    std::int64_t room = 0;
    for (const NodeInfo& node : nodes) room += std::min(chunks_that_fit(chunk, node), scatter ? 1 : chunk.count);
    if (room == 0) return "no node there has " + chunk_text(chunk);
    if (room < chunk.count)
      return fmt::format("its nodes hold {} x ({}), not {}", room, chunk_text(chunk), chunk.count);
  }
  return std::nullopt;
}

}  // namespace

bool has_placing(const Resources& resources, std::string_view word) {
  return std::ranges::count(split(resources.place, ':'), word) > 0;
}

DefaultChunk default_chunk_in(const ClusterConfig& cluster, const std::string& queue) {
  auto found = cluster.default_chunks.find(queue);
  if (found == cluster.default_chunks.end()) found = cluster.default_chunks.find("");
  return found == cluster.default_chunks.end() ? DefaultChunk{} : found->second;
}

std::int64_t nodes_that_hold(const Chunk& chunk, const std::vector<NodeInfo>& nodes) {
  return std::ranges::count_if(nodes,
                               [&](const NodeInfo& node) { return node.cpus > 0 && chunks_that_fit(chunk, node) > 0; });
}

std::optional<std::string> beyond_limits(const SiteRequest& request, const ClusterConfig& cluster,
                                         const std::optional<Survey>& survey) {
  const Resources& asked = request.resources;
  const QueueInfo own{
      .max_walltime = cluster.max_walltime, .max_cpus = cluster.max_cpus, .max_nodes = cluster.max_nodes};
  if (auto reason = beyond(asked, own, "its")) return reason;
  if (auto reason = beyond(asked, {.max_cpus = cluster.slots}, "its slots'")) return reason;
  if (const DefaultChunk node = default_chunk_in(cluster, request.queue);
      node.whole_node && (!survey || survey->nodes.empty())) {
    for (const Chunk& chunk : asked.chunks) {
      if (chunk.cpus > node.cpus) return fmt::format("its `whole_nodes` have {} CPUs, not {}", node.cpus, chunk.cpus);
    }
  }
  if (!survey) return std::nullopt;
  if (auto reason = beyond_queues(request, survey->queues)) return reason;
  if (survey->nodes.empty()) return std::nullopt;
  if (cluster.slots == 0) return beyond_nodes(asked, survey->nodes);
  NodeInfo host = survey->nodes[0];
  host.cpus = cluster.slots;  // which may be more than it has
  return beyond_nodes(asked, {host});
}

}  // namespace cjs
