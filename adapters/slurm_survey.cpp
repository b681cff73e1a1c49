#include "adapters/slurm_survey.hpp"

#include <algorithm>
#include <set>

#include "adapters/request.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

// [DAYS-]HH:MM:SS
Seconds slurm_seconds(const std::string& text) {
  const auto dash = text.find('-');
  if (dash == text.npos) return seconds_in(text);
  return count_in(text.substr(0, dash)) * 86400 + seconds_in(text.substr(dash + 1));
}

QueueInfo read_partition(const std::string& line) {
  StringMap fields;
  for (const std::string& word : split_words(line)) {
    if (const auto equals = word.find('='); equals != word.npos)
      fields[word.substr(0, equals)] = word.substr(equals + 1);
  }
  const std::int64_t limit = count_in(fields["MaxNodes"]);
  const std::int64_t present = count_in(fields["TotalNodes"]);
  const std::int64_t cpus = count_in(fields["TotalCPUs"]);
  const bool gives_nodes = fields["OverSubscribe"] == "EXCLUSIVE" && present > 0 && cpus % present == 0;
  return {.name = fields["PartitionName"],
          .open = fields["State"] == "UP",
          .is_default = fields["Default"] == "YES",
          .max_walltime = slurm_seconds(fields["MaxTime"]),
          .max_cpus = cpus,
          .max_nodes = limit > 0 ? std::min(limit, present) : present,
          .default_chunk = {.cpus = gives_nodes ? cpus / present : 0},
          .nodes = fields["Nodes"]};
}

// "gpu:a100:4(S:0-1),gpu:t4:2,nvme:1" or "gpu:(null):1(IDX:0,2)"
std::int64_t gpus_in(const std::string& gres) {
  std::int64_t gpus = 0;
  for (const std::string& item : split(replace_all(gres, ":(null)", ""), ',')) {
    if (item.starts_with("gpu:")) gpus += count_in(split(item.substr(0, item.find('(')), ':').back());
  }
  return gpus;
}

std::string pbs_node_state(const std::string& state, bool full) {
  if (mentions(state, {"down", "fail", "unknown", "inval", "*"})) return "down";
  if (mentions(state, {"drain", "maint", "future", "reboot"})) return "offline";
  return full ? "job-busy" : "free";
}

}  // namespace

Survey read_slurm_survey(std::string_view output) {
  Survey survey;
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> waiting_and_running;
  for (const std::string& line : lines_of(section(output, "jobs"))) {
    const Words words = split_words(line);
    if (words.size() != 3) continue;
    for (const std::string& partition : split(words[1], ',')) {
      auto& counts = waiting_and_running[partition];
      (words[2] == "PD" ? counts.first : counts.second) += count_in(words[0]);
    }
  }
  for (const std::string& line : lines_of(section(output, "queues"))) {
    if (!line.starts_with("PartitionName=")) continue;
    QueueInfo& queue = survey.queues.emplace_back(read_partition(line));
    std::tie(queue.waiting, queue.running) = waiting_and_running[queue.name];
  }
  std::set<std::string> seen;  // a node is listed once for each of its partitions
  for (const std::string& line : lines_of(section(output, "nodes"))) {
    const Words words = split_words(line);
    const Words cpus = words.size() >= 7 ? split(words[2], '/') : Words{};  // allocated, idle, other, all
    if (cpus.size() != 4 || !seen.insert(words[0]).second) continue;
    survey.nodes.push_back({.name = words[0],
                            .state = pbs_node_state(words[1], cpus[0] == cpus[3]),
                            .cpus = count_in(cpus[3]),
                            .cpus_used = count_in(cpus[0]),
                            .gpus = gpus_in(words[5]),
                            .gpus_used = gpus_in(words[6]),
                            .memory_bytes = count_in(words[3]) * kMebibyte,
                            .memory_used_bytes = count_in(words[4]) * kMebibyte});
  }
  for (QueueInfo& queue : survey.queues) {
    if (queue.default_chunk.cpus > 0) queue.default_chunk = whole_node_among(survey.nodes, queue.default_chunk.cpus);
  }
  return survey;
}

}  // namespace cjs::adapters
