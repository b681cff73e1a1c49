#include "slurm/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

std::string job_heading(const JobView& job) {
  std::string array;
  if (job.row.id.is_subjob()) {
    array = fmt::format(" ArrayJobId={} ArrayTaskId={}", job.row.id.number, job.task_id());
    if (const auto limit = job.spec().array.value_or(ArraySpec{}).max_running)
      array += fmt::format(" ArrayTaskThrottle={}", *limit);
  }
  return fmt::format("JobId={}{} JobName={}", job.number(), array, job.row.name);
}

void add_times(Words& lines, const JobView& job) {
  const auto date = [&](Seconds time) { return job.call.date(time, "Unknown"); };
  lines.push_back(fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", long_time_text(job.elapsed()),
                              job.row.walltime == 0 ? "UNLIMITED" : long_time_text(job.row.walltime)));
  lines.push_back(fmt::format("SubmitTime={} EligibleTime={}", date(job.details().created), date(job.eligible())));
  lines.push_back("AccrueTime=" + date(job.eligible()));
  lines.push_back(fmt::format("StartTime={} EndTime={} Deadline={}", date(job.start()), date(job.end()),
                              or_else(job.given("deadline"), "N/A")));
  lines.push_back(
      fmt::format("SuspendTime=None SecsPreSuspend=0 LastSchedEval={} Scheduler=Main", date(job.details().modified)));
}

// While it waits, the least and the most.
std::string nodes_text(const JobView& job) {
  const std::string asked = job.given("nodes");
  if (job.has_run() || asked.empty()) return std::to_string(job.nodes());
  return fmt::format("{}-{}", job.nodes(),
                     contains(asked, "-") ? split(asked, '-').back() : std::to_string(job.nodes()));
}

void add_request(Words& lines, const JobView& job) {
  const auto given = [&](const char* option, const char* nothing) { return or_else(job.given(option), nothing); };
  lines.push_back(fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:{}:{}", nodes_text(job),
                              job.row.cpus, job.tasks(), job.cpus_per_task(), given("cores-per-socket", "*"),
                              given("threads-per-core", "*")));
  lines.push_back("TRES=" + job.tres());
  lines.push_back(fmt::format("Socks/Node={} NtasksPerN:B:S:C={}:0:{}:{} CoreSpec={}", given("sockets-per-node", "*"),
                              given("ntasks-per-node", "0"), given("ntasks-per-socket", "*"),
                              given("ntasks-per-core", "*"), given("core-spec", "*")));
  lines.push_back(fmt::format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode={}", job.cpus_per_node(),
                              job.given("mem-per-cpu").empty() ? "Node" : "CPU", memory_text(job.least_memory_bytes()),
                              given("tmp", "0")));
  lines.push_back(fmt::format("Features={} DelayBoot=00:00:00", given("constraint", "(null)")));
  lines.push_back(fmt::format("OverSubscribe={} Contiguous={:d} Licenses={} Network={}", job.over_subscribe(),
                              job.spec().sbatch_options.contains("contiguous"), given("licenses", "(null)"),
                              given("network", "(null)")));
}

std::string in_capitals(std::string_view text) {
  std::string capitals(text);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return capitals;
}

std::string gpu_tres(std::int64_t gpus) { return gpus == 0 ? "" : ",gres/gpu=" + std::to_string(gpus); }

}  // namespace

Words job_record(const JobView& job) {
  const JobSpec& spec = job.spec();
  Words lines{job_heading(job),
              fmt::format("UserId={}({}) GroupId={}({}) MCS_label={}", job.row.owner, job.owner().uid,
                          job.owner().group, job.owner().gid, or_else(job.given("mcs-label"), "N/A")),
              fmt::format("Priority={} Nice={} Account={} QOS={}", job.priority(), or_else(job.given("nice"), "0"),
                          or_else(spec.account, "(null)"), or_else(job.given("qos"), "normal")),
              fmt::format("JobState={} Reason={} Dependency={}", job.state().name, job.reason(),
                          or_else(job.dependency(), "(null)")),
              fmt::format("Requeue={:d} Restarts={} BatchFlag=1 Reboot={:d} ExitCode={}", spec.rerunnable,
                          job.restarts(), spec.sbatch_options.contains("reboot"), job.exit_code().text())};
  const auto add_if_any = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) lines.push_back(fmt::format("{}={}", key, value));
  };
  add_times(lines, job);
  lines.push_back(fmt::format("Partition={} AllocNode:Sid={}:0", job.row.queue, job.call.server_name));
  lines.push_back(fmt::format("ReqNodeList={} ExcNodeList={}", or_else(job.given("nodelist"), "(null)"),
                              or_else(job.given("exclude"), "(null)")));
  const std::string likeliest = is_pending(job.row) ? job.details().estimate.cluster : "";
  lines.push_back("NodeList=" + job.first_node() + (likeliest.empty() ? "" : " SchedNodeList=" + likeliest));
  add_if_any("BatchHost", job.first_node());
  add_if_any("Cluster", job.has_run() ? job.row.cluster : "");
  add_request(lines, job);
  add_if_any("Reservation", job.given("reservation"));
  lines.push_back("Command=" + or_else(job.command(), "(null)"));
  lines.push_back("WorkDir=" + job.directory());
  // Many a script splits this output at every "=".
  add_if_any("SystemComment", replace_all(job.details().comment, "=", " "));
  add_if_any("Comment", job.given("comment"));
  lines.push_back("StdErr=" + job.stream_file('e'));
  lines.push_back("StdIn=" + job.stream_file('i'));
  lines.push_back("StdOut=" + job.stream_file('o'));
  lines.emplace_back("Power=");
  add_if_any("TresPerJob", job.tres_of("gpus"));
  add_if_any("TresPerNode", job.tres_per_node());
  add_if_any("TresPerTask", job.tres_of("gpus-per-task"));
  if (spec.sbatch_options.contains("mail-type")) {
    lines.push_back(fmt::format("MailUser={} MailType={}", or_else(spec.mail_users, job.row.owner.c_str()),
                                in_capitals(job.given("mail-type"))));
  }
  return lines;
}

Words partition_record(const Partition& partition) {
  const QueueInfo& queue = partition.queue;
  NodeInfo total;
  for (const NodeInfo* node : partition.nodes) {
    total.cpus += node->cpus;
    total.gpus += node->gpus;
    total.memory_bytes += node->memory_bytes;
  }
  const bool limits_nodes = queue.max_nodes > 0 && queue.max_nodes != std::ssize(partition.nodes);
  return {"PartitionName=" + queue.name,
          fmt::format("Cluster={} Default={}", partition.cluster->name, queue.is_default ? "YES" : "NO"),
          fmt::format("MaxNodes={} MaxTime={}", limits_nodes ? std::to_string(queue.max_nodes) : "UNLIMITED",
                      queue.max_walltime == 0 ? "UNLIMITED" : long_time_text(queue.max_walltime)),
          "Nodes=" + or_else(node_list(partition.nodes), "(null)"),
          fmt::format("State={} TotalCPUs={} TotalNodes={}", queue.open ? "UP" : "DOWN", total.cpus,
                      partition.nodes.size()),
          fmt::format("TRES=cpu={0},mem={1},node={2},billing={0}{3}", total.cpus, memory_text(total.memory_bytes),
                      partition.nodes.size(), gpu_tres(total.gpus))};
}

Words node_record(const NodeInfo& node, const ClusterView& cluster, const Words& partitions) {
  const NodeState state = state_of_node(node);
  return {
      "NodeName=" + node.name,
      "Cluster=" + cluster.name,
      fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1}", node.cpus_used, node.cpus),
      "Gres=" + gres_text(node.gpus),
      fmt::format("RealMemory={} AllocMem={}", node.memory_bytes >> 20, node.memory_used_bytes >> 20),
      "State=" + (state == kNodeDrained ? "IDLE+DRAIN" : in_capitals(state.name)),
      "Partitions=" + join(partitions, ","),
      fmt::format("CfgTRES=cpu={0},mem={1},billing={0}{2}", node.cpus, memory_text(node.memory_bytes),
                  gpu_tres(node.gpus)),
      "AllocTRES=" + (node.cpus_used == 0 ? "" : fmt::format("cpu={}{}", node.cpus_used, gpu_tres(node.gpus_used)))};
}

}  // namespace cjs::slurm
