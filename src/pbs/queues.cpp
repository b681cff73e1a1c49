#include "pbs/queues.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/manual.hpp"
#include "job/submission.hpp"
#include "job/values.hpp"
#include "pbs/tables.hpp"

namespace cjs {
namespace {

struct Tally {
  std::int64_t queued = 0;
  std::int64_t held = 0;
  std::int64_t waiting = 0;
  std::int64_t running = 0;
  std::int64_t begun = 0;
  std::int64_t cpus = 0;
  std::int64_t nodes = 0;
  std::int64_t memory_bytes = 0;

  std::int64_t total() const { return queued + held + waiting + running + begun; }

  // As in OpenPBS, an array counts once, and again for each subjob that runs.
  void count(const JobRow& row, Server& server) {
    std::int64_t started = row.is_running() ? 1 : 0;
    if (row.state == 'B') {
      const auto job = server.details(row.id);
      if (job && job->array) started = job->array->running;
    }
    queued += row.state == 'Q' ? 1 : 0;
    held += row.state == 'H' ? 1 : 0;
    waiting += row.state == 'W' ? 1 : 0;
    begun += row.state == 'B' ? 1 : 0;
    running += started;
    cpus += started * row.cpus;
    nodes += started * row.nodes;
    memory_bytes += started * row.memory_bytes;
  }

  void add_counts_to(Record& record) const {
    record.add("total_jobs", total());
    record.add("state_count", fmt::format("Transit:0 Queued:{} Held:{} Waiting:{} Running:{} Exiting:0 Begun:{} ",
                                          queued, held, waiting, running, begun));
  }

  void add_resources_to(Record& record) const {
    if (running == 0) return;
    record.add_member("resources_assigned", "mem", format_size(exact_size(memory_bytes)));
    record.add_member("resources_assigned", "ncpus", cpus);
    record.add_member("resources_assigned", "nodect", nodes);
  }

  std::string columns() const {
    return fmt::format("{:>5} {:>5} {:>5} {:>5}     0     0", queued, running, held, waiting);
  }
};

struct MergedQueue {
  QueueInfo info;  // the most that any cluster allows
  std::vector<std::string> clusters;
  Tally tally;
};

std::vector<MergedQueue> merged_queues(PbsCall& call) {
  std::vector<MergedQueue> queues;
  const auto named = [&](const std::string& name) -> MergedQueue& {
    const auto found = std::ranges::find(queues, name, [](const MergedQueue& queue) { return queue.info.name; });
    return found != queues.end() ? *found : queues.emplace_back(MergedQueue{{.name = name}});
  };
  const auto higher = [](std::int64_t limit, std::int64_t other) {
    return limit == 0 || other == 0 ? 0 : std::max(limit, other);
  };
  named(call.server.default_queue());
  for (const ClusterView& cluster : call.server.clusters()) {
    for (const QueueInfo& info : cluster.survey.queues) {
      MergedQueue& queue = named(info.name);
      if (queue.clusters.empty()) queue.info = info;
      queue.clusters.push_back(cluster.name);
      queue.info.open |= info.open;
      queue.info.max_walltime = higher(queue.info.max_walltime, info.max_walltime);
      queue.info.max_cpus = higher(queue.info.max_cpus, info.max_cpus);
      queue.info.max_nodes = higher(queue.info.max_nodes, info.max_nodes);
    }
  }
  for (const JobRow& row : call.server.list({})) named(row.queue).tally.count(row, call.server);
  return queues;
}

struct Place {
  std::string queue;
  std::string cluster;
};

Place parse_place(PbsCall& call, const std::string& text) {
  const auto at = text.find('@');
  Place place{text.substr(0, at), at == std::string::npos ? "" : text.substr(at + 1)};
  if (place.cluster.empty()) return place;
  if (same_host(place.cluster, call.server_name)) return {place.queue};
  if (std::ranges::count(call.server.clusters(), place.cluster, &ClusterView::name) > 0) return place;
  throw Error("Unknown server or cluster " + one_line(place.cluster), pbs_status::kUnknownServer);
}

std::vector<MergedQueue> chosen_queues(PbsCall& call, const std::vector<std::string>& operands) {
  std::vector<MergedQueue> all = merged_queues(call);
  if (operands.empty()) return all;
  std::vector<MergedQueue> chosen;
  for (const std::string& operand : operands) {
    const Place place = parse_place(call, operand);
    const std::size_t before = chosen.size();
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const MergedQueue& queue) {
      return (place.queue.empty() || place.queue == queue.info.name) &&
             (place.cluster.empty() || std::ranges::count(queue.clusters, place.cluster) > 0);
    });
    if (chosen.size() == before && !place.queue.empty()) {
      call.report(Error("Unknown queue " + one_line(place.queue), pbs_status::kUnknownQueue));
    }
  }
  return chosen;
}

Record queue_record(const MergedQueue& queue) {
  Record record{queue.info.name};
  record.add("queue_type", "Execution");
  queue.tally.add_counts_to(record);
  if (queue.info.max_cpus > 0) record.add_member("resources_max", "ncpus", queue.info.max_cpus);
  if (queue.info.max_nodes > 0) record.add_member("resources_max", "nodect", queue.info.max_nodes);
  if (queue.info.max_walltime > 0)
    record.add_member("resources_max", "walltime", format_duration(queue.info.max_walltime));
  queue.tally.add_resources_to(record);
  record.add_flag("enabled", queue.info.open);
  record.add_flag("started", true);
  record.add_unless_empty("clusters", join(queue.clusters, ","));
  return record;
}

void print_queue_counts(std::string& out, const std::vector<MergedQueue>& queues) {
  out += "Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type\n";
  out += "---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----\n";
  for (const MergedQueue& queue : queues) {
    out += fmt::format("{}     0 {:>5} {:>3} yes {} Exe*\n", cell(queue.info.name, 16), queue.tally.total(),
                       queue.info.open ? "yes" : "no", queue.tally.columns());
  }
}

void print_queue_limits(std::string& out, const std::vector<MergedQueue>& queues, const std::string& server) {
  out += fmt::format("\nserver: {}\n\n", server);
  out += "Queue            Memory CPU Time Walltime Node   Run   Que   Lm  State\n";
  out += "---------------- ------ -------- -------- ---- ----- ----- ----  -----\n";
  Tally all;
  for (const auto& [info, clusters, tally] : queues) {
    const std::int64_t unstarted = tally.queued + tally.held + tally.waiting;
    out += fmt::format("{}   --      --    {:>8} {:>4} {:>5} {:>5}   --   {} R\n", cell(info.name, 16),
                       info.max_walltime > 0 ? format_duration(info.max_walltime) : "--   ",
                       info.max_nodes > 0 ? std::to_string(info.max_nodes) : "-- ", tally.running, unstarted,
                       info.open ? 'E' : 'D');
    all.running += tally.running;
    all.queued += unstarted;
  }
  out += fmt::format("{:47}----- -----\n{:47}{:>5} {:>5}\n", "", "", all.running, all.queued);
}

Record server_record(PbsCall& call, const Tally& tally) {
  Record record{call.server_name};
  record.add("server_state", "Active");
  record.add("server_host", call.server_name);
  record.add_flag("scheduling", true);
  tally.add_counts_to(record);
  record.add("default_queue", call.server.default_queue());
  record.add_member("resources_default", "ncpus", 1);
  record.add_member("default_chunk", "ncpus", 1);
  tally.add_resources_to(record);
  record.add("max_array_size", kMaxSubjobs);
  record.add("pbs_version", std::string(kPbsVersion));
  record.add_flag("job_history_enable", true);
  record.add("cjs_version", std::string(version()));
  for (const ClusterView& cluster : call.server.clusters()) record.add_member("cluster", cluster.name, cluster.state);
  return record;
}

}  // namespace

RowFilter destination_filter(PbsCall& call, const std::vector<JobRow>& jobs, const std::string& text) {
  const Place place = parse_place(call, text);
  RowFilter is_there = [place](const JobRow& row) {
    return (place.queue.empty() || row.queue == place.queue) && (place.cluster.empty() || row.cluster == place.cluster);
  };
  // An array is on no cluster, but its subjobs may be on any.
  const auto shows_queue = [&](const JobRow& row) {
    return row.id.is_array() ? row.queue == place.queue : is_there(row);
  };
  const auto is_named = [&](const MergedQueue& queue) { return queue.info.name == place.queue; };
  if (!place.queue.empty() && std::ranges::none_of(jobs, shows_queue) &&
      std::ranges::none_of(merged_queues(call), is_named))
    return {};
  return is_there;
}

bool is_owned_by(const JobRow& row, const std::string& users) {
  return std::ranges::any_of(split(users, ','),
                             [&](const std::string& user) { return user.substr(0, user.find('@')) == row.owner; });
}

void print_queues(PbsCall& call, const CommandLine& line) {
  const std::vector<MergedQueue> queues = chosen_queues(call, line.operands);
  std::string& out = call.printout.out;
  if (line.has("-f")) {
    RecordWriter writer(out, {"Queue: ", "Queue"}, record_format(line), call.server_name, call.now);
    for (const MergedQueue& queue : queues) writer.write(queue_record(queue));
    writer.finish();
  } else if (!queues.empty()) {
    line.has("-q") ? print_queue_limits(out, queues, call.server_name) : print_queue_counts(out, queues);
  }
}

void print_server(PbsCall& call, const CommandLine& line) {
  for (const std::string& name : line.operands) {
    if (!same_host(name, call.server_name)) throw Error("Unknown server " + one_line(name), pbs_status::kUnknownServer);
  }
  Tally tally;
  for (const JobRow& row : call.server.list({})) tally.count(row, call.server);
  std::string& out = call.printout.out;
  if (line.has("-f")) {
    RecordWriter writer(out, {"Server: ", "Server"}, record_format(line), call.server_name, call.now);
    writer.write(server_record(call, tally));
    writer.finish();
    return;
  }
  out += "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status\n";
  out += "---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------\n";
  out += fmt::format("{}     0 {:>5} {} Active    \n", cell(call.server_name, 16), tally.total(), tally.columns());
}

}  // namespace cjs
