#include "cluster/slurm_variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "job/sbatch_values.hpp"
#include "route/route.hpp"
#include "route/srun.hpp"

namespace cjs {
namespace {

// Whether it is a job of Slurm's own, which then describes it.
bool is_under_slurm(const CopyPlan& plan) {
  return !plan.is_packed && traits_of(plan.cluster).dialect == Dialect::slurm;
}

std::int64_t lines_in_node_file(const Resources& resources) {
  std::int64_t lines = 0;
  for (const Chunk& chunk : resources.chunks) lines += chunk.count * std::max<std::int64_t>(chunk.ranks, 1);
  return std::max<std::int64_t>(lines, 1);
}

// 0 where Slurm would set no SLURM_NTASKS.
std::int64_t named_tasks(const JobSpec& job) {
  const bool has_tasks = std::ranges::any_of(std::initializer_list<const char*>{"ntasks", "ntasks-per-node"},
                                             [&](const char* name) { return job.sbatch_options.contains(name); });
  return has_tasks ? lines_in_node_file(job.resources) : 0;
}

void add_array_variables(const ArraySpec& array, JobId id, StringMap& variables) {
  std::int64_t count = 0;
  std::int64_t last = 0;
  for (const IndexRange& range : array.ranges) {
    const std::int64_t steps = (range.last - range.first) / range.step;
    count += steps + 1;
    last = std::max(last, range.first + steps * range.step);
  }
  variables["SLURM_ARRAY_JOB_ID"] = std::to_string(id.number);
  variables["SLURM_ARRAY_TASK_ID"] = std::to_string(id.index);
  variables["SLURM_ARRAY_TASK_COUNT"] = std::to_string(count);
  variables["SLURM_ARRAY_TASK_MIN"] = std::to_string(array.ranges.front().first);
  variables["SLURM_ARRAY_TASK_MAX"] = std::to_string(last);
  variables["SLURM_ARRAY_TASK_STEP"] = std::to_string(array.ranges.size() == 1 ? array.ranges.front().step : 1);
}

void add_request_variables(const CopyPlan& plan, StringMap& variables) {
  static const StringMap of_options{{"cpus-per-task", "SLURM_CPUS_PER_TASK"},
                                    {"cpus-per-gpu", "SLURM_CPUS_PER_GPU"},
                                    {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                    {"ntasks-per-core", "SLURM_NTASKS_PER_CORE"},
                                    {"ntasks-per-socket", "SLURM_NTASKS_PER_SOCKET"},
                                    {"mem", "SLURM_MEM_PER_NODE"},
                                    {"mem-per-cpu", "SLURM_MEM_PER_CPU"},
                                    {"mem-per-gpu", "SLURM_MEM_PER_GPU"},
                                    {"gpus", "SLURM_GPUS"},
                                    {"gpus-per-node", "SLURM_GPUS_PER_NODE"},
                                    {"gpus-per-task", "SLURM_GPUS_PER_TASK"},
                                    {"qos", "SLURM_JOB_QOS"},
                                    {"constraint", "SLURM_JOB_CONSTRAINTS"}};
  for (const auto& [option, value] : plan.spec.sbatch_options) {
    const auto found = of_options.find(option);
    if (found == of_options.end()) continue;
    variables[found->second] = option.starts_with("mem") ? value.substr(0, value.find('M')) : value;
  }
  if (const std::int64_t tasks = named_tasks(plan.spec))
    variables["SLURM_NTASKS"] = variables["SLURM_NPROCS"] = std::to_string(tasks);
  const Resources& resources = plan.request.resources;
  if (const std::int64_t gpus = resources.total(&Chunk::gpus)) {
    const bool has_node_each = contains(resources.place, "scatter");
    variables["SLURM_GPUS_ON_NODE"] = std::to_string(has_node_each ? resources.chunks.front().gpus : gpus);
  }
  if (!plan.spec.account.empty()) variables["SLURM_JOB_ACCOUNT"] = plan.spec.account;
  variables["SLURM_CLUSTER_NAME"] = plan.cluster.name;
  variables["SLURM_JOB_USER"] = plan.user.name;
  for (const char* name : {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS"}) variables[name] = "0";
}

// What stands before the job's id in the script's absolute paths, as sh words: "/lscratch/" of /lscratch/$SLURM_JOB_ID.
std::set<std::string> places_named_by_id(std::string script, const std::string& user) {
  constexpr std::string_view kPathLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
  constexpr std::size_t kMostPlaces = 16;
  std::erase_if(script, [](char letter) { return letter == '"' || letter == '{' || letter == '}'; });
  script = replace_all(replace_all(script, "$SLURM_JOBID", "$SLURM_JOB_ID"), "$SLURM_JOB_USER", "$USER");
  script = replace_all(script, "$USER", user);
  std::set<std::string> places;
  for (auto at = script.find("$SLURM_JOB_ID"); at != script.npos && places.size() < kMostPlaces;
       at = script.find("$SLURM_JOB_ID", at + 1)) {
    const std::size_t begin = at == 0 ? 0 : script.find_last_not_of(kPathLetters, at - 1) + 1;
    if (script[begin] == '/') places.insert(script.substr(begin, at - begin));
  }
  return places;
}

// A program that the script starts may then find the site's own srun, which would not know our number.
bool must_show_site_id(const std::string& script) {
  const auto needs_our_id = [](const std::string& line) {
    return !trim(line).starts_with('#') && (contains(line, "SLURM_JOB_ID") || contains(line, "SLURM_JOBID") ||
                                            contains(line, "%j") || contains(line, "%A"));
  };
  return hides_provided_commands(script) && std::ranges::none_of(split(script, '\n'), needs_our_id);
}

}  // namespace

std::int64_t cpus_per_line(const Resources& resources) {
  return std::max<std::int64_t>(resources.total(&Chunk::cpus) / lines_in_node_file(resources), 1);
}

StringMap slurm_variables(const CopyPlan& plan) {
  const JobSpec& spec = plan.spec;
  StringMap variables{{"SLURM_JOB_NAME", spec.name},
                      {"SLURM_SUBMIT_DIR", path_in_job(plan.cluster, plan.directory, spec.workdir)}};
  if (const auto host = spec.origin.find("PBS_O_HOST"); host != spec.origin.end())
    variables["SLURM_SUBMIT_HOST"] = host->second;
  if (appends_to_output(spec)) variables["SLURM_OPEN_MODE"] = "a";
  if (plan.id.is_subjob() && spec.array) add_array_variables(*spec.array, plan.id, variables);
  if (!is_under_slurm(plan)) add_request_variables(plan, variables);
  return variables;
}

std::string slurm_variables_on_node(const CopyPlan& plan) {
  const JobSpec& spec = plan.spec;
  if (is_under_slurm(plan)) {
    if (must_show_site_id(spec.script)) return "cjs_slurm_id=$cjs_remote_id\ncjs_show_slurm_id\n";
    const std::set<std::string> places = places_named_by_id(spec.script, plan.user.name);
    return fmt::format("cjs_slurm_id={}\ncjs_show_slurm_id {}\n", slurm_job_number(plan.id),
                       sh_words({places.begin(), places.end()}));
  }
  const Resources& resources = plan.request.resources;
  const bool has_whole_nodes = contains(resources.place, "excl") && traits_of(plan.cluster).has_queue;
  return fmt::format("{}cjs_asked_queue={}\ncjs_show_slurm_id\ncjs_describe_nodes {} {} {} {}\n",
                     plan.is_packed ? "" : fmt::format("cjs_slurm_id={}\n", slurm_job_number(plan.id)),
                     sh_quote(plan.request.queue.empty() ? kDefaultQueue : plan.request.queue),
                     cpus_per_line(resources), named_tasks(spec),
                     std::max<std::int64_t>(spec.resources.chunks.front().threads, 1), has_whole_nodes ? "yes" : "''");
}

}  // namespace cjs
