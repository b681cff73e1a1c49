#include "adapters/pbs_survey.hpp"

#include <algorithm>

#include "adapters/pbs_blocks.hpp"
#include "adapters/replies.hpp"
#include "adapters/request.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

// The value after `label` in a list such as "Queued:1 Held:0" or "physmem=8kb,ncpus=2".
std::string labelled(const std::string& list, std::string_view label) {
  const auto found = list.find(label);
  if (found == list.npos) return "";
  const auto start = found + label.size();
  return list.substr(start, list.find_first_of(" ,", start) - start);
}

QueueInfo read_pbs_queue(const std::string& name, StringMap queue, const StringMap& server) {
  queue.insert(server.begin(), server.end());  // the server's limits apply where a queue has none
  return {.name = name,
          .open = lower(queue["enabled"]) == "true" && lower(queue["started"]) == "true",
          .is_default = queue["default_queue"] == name,
          .max_walltime = seconds_in(queue["resources_max.walltime"]),
          .max_cpus = count_in(queue["resources_max.ncpus"]),
          .max_nodes = count_in(queue["resources_max.nodect"]),
          .waiting = count_in(labelled(queue["state_count"], "Queued:")),
          .running = count_in(labelled(queue["state_count"], "Running:")),
          .default_chunk = {count_in(queue["default_chunk.ncpus"]), count_in(queue["default_chunk.ngpus"]),
                            bytes_in(queue["default_chunk.mem"]), contains(queue["resources_default.place"], "excl")}};
}

// A chunk is a whole node if its queue or all the nodes are exclusive, or if it is as large as one by default.
DefaultChunk as_given(DefaultChunk chunk, const std::vector<NodeInfo>& nodes, bool shares_nodes) {
  if (const DefaultChunk node = whole_node_among(nodes, chunk.cpus); chunk.cpus > 1 && node.cpus > 0) return node;
  if (const DefaultChunk node = whole_node_among(nodes, 0); node.cpus > 0 && (chunk.whole_node || !shares_nodes))
    return node;
  chunk.whole_node = chunk.whole_node && chunk.cpus > 1;
  return chunk;
}

// Torque's "0-1/399.torque1,2,5/400.torque1"
std::int64_t torque_cpus_in_use(const std::string& jobs) {
  std::int64_t cpus = 0;
  for (const std::string& item : split(jobs, ',')) {
    const Words range = split(trim(item.substr(0, item.find('/'))), '-');
    if (!range.empty()) cpus += std::max<std::int64_t>(count_in(range.back()) - count_in(range.front()), 0) + 1;
  }
  return cpus;
}

NodeInfo read_pbs_node(const std::string& name, StringMap node) {
  NodeInfo info{.name = name, .state = "free"};
  if (mentions(node["state"], {"busy", "exclusive", "reserve"})) info.state = "job-busy";
  if (mentions(node["state"], {"offline", "maintenance", "provisioning"})) info.state = "offline";
  if (mentions(node["state"], {"down", "unknown", "stale", "unresolvable"})) info.state = "down";
  if (node.contains("np")) {
    info.cpus = count_in(node["np"]);
    info.cpus_used = torque_cpus_in_use(node["jobs"]);
    info.gpus = count_in(node["gpus"]);
    info.memory_bytes = bytes_in(labelled(node["status"], "physmem="));
  } else {
    info.cpus = count_in(node["resources_available.ncpus"]);
    info.cpus_used = count_in(node["resources_assigned.ncpus"]);
    info.gpus = count_in(node["resources_available.ngpus"]);
    info.gpus_used = count_in(node["resources_assigned.ngpus"]);
    info.memory_bytes = bytes_in(node["resources_available.mem"]);
    info.memory_used_bytes = bytes_in(node["resources_assigned.mem"]);
  }
  return info;
}

}  // namespace

Survey read_pbs_survey(std::string_view output) {
  constexpr std::string_view kQueue = "Queue: ";
  StringMap server;
  for (const PbsBlock& block : pbs_blocks(section(output, "server"))) {
    if (block.heading.starts_with("Server: ")) server = block.attributes;
  }
  Survey survey;
  for (const PbsBlock& block : pbs_blocks(section(output, "queues"))) {
    if (!block.heading.starts_with(kQueue)) continue;
    survey.queues.push_back(read_pbs_queue(block.heading.substr(kQueue.size()), block.attributes, server));
  }
  bool shares_nodes = false;
  for (PbsBlock& block : pbs_blocks(section(output, "nodes"))) {
    if (!block.attributes.contains("state")) continue;
    survey.nodes.push_back(read_pbs_node(block.heading, block.attributes));
    const std::string& sharing = block.attributes["sharing"];
    const bool is_exclusive = sharing.starts_with("force_excl") || sharing.starts_with("default_excl");
    shares_nodes = shares_nodes || (survey.nodes.back().cpus > 0 && !is_exclusive);
  }
  for (QueueInfo& queue : survey.queues)
    queue.default_chunk = as_given(queue.default_chunk, survey.nodes, shares_nodes);
  return survey;
}

}  // namespace cjs::adapters
