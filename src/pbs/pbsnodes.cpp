#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "job/values.hpp"
#include "pbs/commands.hpp"
#include "pbs/listing.hpp"
#include "pbs/record.hpp"
#include "pbs/tables.hpp"

namespace cjs {
namespace {

struct ShownNode {
  std::string name;  // with @CLUSTER if there are several, since two may each have a node001
  NodeInfo info;
  std::string cluster;
  Seconds surveyed = 0;
  std::string comment;
  std::vector<JobRow> jobs;  // this user's that started on it
};

std::string age_text(Seconds age) {
  if (age < 120) return fmt::format("{} s", std::max<Seconds>(age, 0));
  if (age < 2 * 3600) return fmt::format("{} min", age / 60);
  return age < 48 * 3600 ? fmt::format("{} h", age / 3600) : fmt::format("{} days", age / (24 * 3600));
}

using JobsByNode = std::map<std::pair<std::string, std::string>, std::vector<JobRow>>;

JobsByNode jobs_by_node(Server& server) {
  JobsByNode jobs;
  const RowVisitor note = [&](const JobRow& row) {
    const auto job = row.is_running() ? server.details(row.id) : std::nullopt;
    if (job) jobs[{row.cluster, job->exec_host.substr(0, job->exec_host.find('.'))}].push_back(row);
  };
  for (const JobRow& row : server.list({})) {
    row.state == 'B' ? for_each_subjob(server, {row.id}, note) : note(row);
  }
  return jobs;
}

// Our own jobs may have started since the node was seen.
void count_own_jobs(ShownNode& node) {
  NodeInfo own;
  for (const JobRow& job : node.jobs) {
    own.cpus_used += job.cpus / job.nodes;
    own.memory_used_bytes += job.memory_bytes / job.nodes;
  }
  node.info.cpus_used = std::max(node.info.cpus_used, own.cpus_used);
  node.info.memory_used_bytes = std::max(node.info.memory_used_bytes, own.memory_used_bytes);
}

std::vector<ShownNode> all_nodes(PbsCall& call) {
  auto jobs = jobs_by_node(call.server);
  const std::vector<ClusterView> clusters = call.server.clusters();
  std::vector<ShownNode> nodes;
  for (const ClusterView& cluster : clusters) {
    std::string comment =
        cluster.surveyed == 0 ? "not seen yet" : "seen " + age_text(call.now - cluster.surveyed) + " ago";
    if (!cluster.reachable && cluster.link != ClusterView::Link::idle)
      comment += fmt::format("; {}: {}", cluster.name, cluster.state);
    if (cluster.survey.nodes.empty()) {
      nodes.push_back({cluster.name,
                       {.name = cluster.name, .state = "state-unknown"},
                       cluster.name,
                       cluster.surveyed,
                       cluster.surveyed == 0 ? comment : "lists no nodes; " + comment});
    }
    for (const NodeInfo& info : cluster.survey.nodes) {
      nodes.push_back({clusters.size() > 1 ? info.name + "@" + cluster.name : info.name, info, cluster.name,
                       cluster.surveyed, comment, jobs[{cluster.name, info.name.substr(0, info.name.find('.'))}]});
    }
  }
  std::ranges::for_each(nodes, count_own_jobs);
  return nodes;
}

std::vector<ShownNode> chosen_nodes(PbsCall& call, const std::vector<std::string>& operands) {
  std::vector<ShownNode> all = all_nodes(call);
  if (operands.empty()) return all;
  std::vector<ShownNode> chosen;
  for (const std::string& operand : operands) {
    const std::size_t before = chosen.size();
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const ShownNode& node) {
      return operand == node.info.name || operand == "@" + node.cluster ||
             operand == node.info.name + "@" + node.cluster;
    });
    if (chosen.size() > before) continue;
    call.printout.err += fmt::format("Node: {},  Error: Unknown node \n", one_line(operand));
    call.printout.status = 1;
  }
  return chosen;
}

void add_job_list(Record& record, const PbsCall& call, const ShownNode& node) {
  if (node.jobs.empty()) return;
  Attribute list{.name = "jobs", .type = Attribute::Type::list};
  for (const JobRow& job : node.jobs) {
    const JobId id = job.id;
    list.value += fmt::format("{}{}/{}", list.value.empty() ? "" : ", ", call.id_text(id), list.items.size());
    list.items.emplace_back(call.id_text(id), "");
  }
  record.attributes.push_back(std::move(list));
}

Record node_record(const PbsCall& call, const ShownNode& node) {
  const NodeInfo& info = node.info;
  Record record{node.name};
  record.add("Mom", info.name);
  record.add("ntype", "PBS");
  record.add("state", info.state);
  record.add("pcpus", info.cpus);
  add_job_list(record, call, node);
  record.add_member("resources_available", "cluster", node.cluster);
  record.add_member("resources_available", "host", info.name);
  record.add_member("resources_available", "mem", format_size(exact_size(info.memory_bytes)));
  record.add_member("resources_available", "ncpus", info.cpus);
  record.add_member("resources_available", "ngpus", info.gpus);
  record.add_member("resources_available", "vnode", info.name);
  record.add_member("resources_assigned", "mem", format_size({info.memory_used_bytes, 1024}));
  record.add_member("resources_assigned", "ncpus", info.cpus_used);
  record.add_member("resources_assigned", "ngpus", info.gpus_used);
  record.add("comment", node.comment);
  if (node.surveyed != 0) record.add("last_seen_time", node.surveyed);
  return record;
}

// Memory in whole gigabytes where there is any, as OpenPBS shows it.
std::string node_memory(std::int64_t bytes) {
  constexpr std::int64_t kGigabyte = std::int64_t{1} << 30;
  return bytes >= kGigabyte ? fmt::format("{}gb", (bytes + kGigabyte / 2) / kGigabyte) : short_size(bytes);
}

Record summary_record(const PbsCall& call, const ShownNode& node, bool with_jobs) {
  const NodeInfo& info = node.info;
  const auto unused = [](std::int64_t total, std::int64_t used) { return std::max<std::int64_t>(total - used, 0); };
  Record record{node.name};
  record.add("State", info.state);
  if (!with_jobs) {
    record.add("host", info.name);
    record.add("Memory", node_memory(info.memory_bytes));
    record.add("ncpus", info.cpus);
    record.add("nmics", 0);
    record.add("ngpus", info.gpus);
    record.add("comment", node.comment);
    return record;
  }
  record.add("Total Jobs", std::ssize(node.jobs));
  record.add("Running Jobs", std::ssize(node.jobs));
  record.add("Suspended Jobs", 0);
  record.add("mem f/t",
             node_memory(unused(info.memory_bytes, info.memory_used_bytes)) + "/" + node_memory(info.memory_bytes));
  record.add("ncpus f/t", fmt::format("{}/{}", unused(info.cpus, info.cpus_used), info.cpus));
  record.add("nmics f/t", "0/0");
  record.add("ngpus f/t", fmt::format("{}/{}", unused(info.gpus, info.gpus_used), info.gpus));
  add_job_list(record, call, node);
  return record;
}

void print_node_table(PbsCall& call, const std::vector<ShownNode>& nodes, bool with_jobs) {
  if (nodes.empty()) return;
  std::size_t width = 15;
  for (const ShownNode& node : nodes) width = std::max(width, node.name.size());
  std::string& out = call.printout.out;
  if (with_jobs) {
    out += fmt::format("{:{}}{:41}mem       ncpus   nmics   ngpus\n", "", width, "");
    out += fmt::format("{:{}} state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs\n", "vnode",
                       width);
    out +=
        std::string(width, '-') + " --------------- ------ ----- ------ ------------ ------- ------- ------- -------\n";
  } else {
    out += fmt::format(
        "{:{}} state           OS       hardware host            queue        mem     ncpus   nmics   ngpus  comment\n",
        "vnode", width);
    out += std::string(width, '-') +
           " --------------- -------- -------- --------------- ---------- -------- ------- ------- ------- ---------\n";
  }
  for (const ShownNode& node : nodes) {
    const Record record = summary_record(call, node, with_jobs);
    const auto at = [&](std::size_t column) { return one_line(record.attributes.at(column).value); };
    out += cell(node.name, width) + " " + cell(node.info.state, 15);
    if (!with_jobs) {
      out += fmt::format(" --       --       {} --         {:>8} {:>7} {:>7} {:>7} {}\n", cell(at(1), 15), at(2), at(3),
                         at(4), at(5), at(6));
      continue;
    }
    std::vector<std::string> ids;
    for (const JobRow& job : node.jobs) ids.push_back(replace_all(to_string(job.id, ""), ".", ""));
    out += fmt::format(" {:>6} {:>5} {:>6} {:>12} {:>7} {:>7} {:>7} {}\n", at(1), at(2), at(3), at(4), at(5), at(6),
                       at(7), ids.empty() ? "--" : join(ids, ","));
  }
}

}  // namespace

void run_pbsnodes(PbsCall& call) {
  const CommandLine line = scan_command_line(call.invocation.arguments, {"aC:D:F:HjlLorSs:v"});
  if (line.has("-o") || line.has("-r") || line.has("-C")) {
    throw Error("Unauthorized Request: only a cluster's operator can change its nodes");
  }
  if (const Option* server = line.last("-s"); server != nullptr && !same_host(server->value, call.server_name)) {
    throw server->illegal("name a cluster as an operand, @CLUSTER");
  }
  if (line.operands.empty() && !line.has("-a") && !line.has("-l")) throw Mistake::usage("", "name nodes, or give -a");
  if (line.has("-j") && !line.has("-S")) throw Mistake::usage("", "-j needs -S");
  RecordFormat format = record_format(line);
  const std::vector<ShownNode> nodes = chosen_nodes(call, line.operands);

  if (line.has("-l")) {
    for (const ShownNode& node : nodes) {
      const std::string& state = node.info.state;
      if (!contains(state, "down") && !contains(state, "offline") && !contains(state, "unknown")) continue;
      call.printout.out += one_line(fmt::format("{:<20} {} {}", node.name, state, node.comment)) + "\n";
    }
    return;
  }
  if (line.has("-S") && !line.has("-F")) return print_node_table(call, nodes, line.has("-j"));
  if (!line.has("-F")) format.style = RecordFormat::Style::wide;
  RecordWriter writer(call.printout.out, {"", "nodes", "Name=", "     "}, format, call.server_name, call.now);
  for (const ShownNode& node : nodes) {
    writer.write(line.has("-S") ? summary_record(call, node, line.has("-j")) : node_record(call, node));
  }
  writer.finish();
}

}  // namespace cjs
