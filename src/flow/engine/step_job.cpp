#include "flow/engine/step_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/workspace.hpp"

namespace cjs {
namespace {

// Even an idle cluster takes a while to start a job.
constexpr Seconds kLeastPreference = 10;
// Linux starts no program with a variable of 128 KiB.
constexpr std::size_t kMaxListBytes = 100'000;
constexpr std::size_t kMaxScratchMarks = 200;

void prefer_holder(const StepTask& task, const MoveTime& move_time, JobSpec& job) {
  std::map<std::string, std::int64_t> bytes;
  for (const MadeInput& input : task.inputs) {
    for (const std::string& cluster : input.held.clusters) bytes[cluster] += input.held.bytes;
  }
  if (bytes.empty()) return;
  const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
  job.preferred_cluster = most->first;
  job.preferred_for = kLeastPreference + move_time(most->first, most->second);
}

void add_file_list(JobSpec& job, const std::string& name, const std::vector<std::string>& paths) {
  std::string list;
  for (const std::string& path : paths)
    list += (list.empty() ? "" : "\n") + ((path.starts_with('-') ? "./" : "") + path);
  if (list.size() <= kMaxListBytes) {
    job.variables.try_emplace(name, std::move(list));
  } else if (contains(job.script, "$" + name) || contains(job.script, "${" + name)) {
    throw Error(fmt::format("its {} files are too many for ${}; let the script use a pattern", paths.size(), name));
  }
}

bool names_output(const JobSpec& job) {
  return job.dialect == Dialect::slurm
             ? job.sbatch_options.contains("output") || !job.stdout_path.ends_with("slurm-%j.out")
             : !job.stdout_path.empty() || (job.join == "eo" && !job.stderr_path.empty());
}

std::string failure_of(const JobDetails& job) {
  if (job.ending == Ending::deleted) return "its job was deleted";
  if (job.ending != Ending::exited) return one_line(replace_all(job.comment, "\n", " "));
  if (job.exit_status != 0) return fmt::format("its job ended with status {}", job.exit_status.value_or(-1));
  if (!job.stageout_failed) return "";
  return job.notes.empty() ? "not all of its files could be delivered" : join(job.notes, "; ");
}

}  // namespace

StepTask task_for(const FlowRecord& flow, std::shared_ptr<const Blueprint> blueprint, std::size_t step) {
  StepTask task{std::move(blueprint), step, flow.id, flow.state.sharing, flow.state.directory, flow.steps[step]};
  for (const PlannedInput& input : flow.plan->steps[step].in) {
    const Made* made = input.maker < 0 ? nullptr : &flow.steps[input.maker].made;
    task.inputs.push_back(made != nullptr && made->exists()
                              ? MadeInput{made->outputs[input.output], made->held[input.output]}
                              : MadeInput{});
  }
  return task;
}

StagedFile source_of(const StepTask& task, std::size_t input) {
  const PlannedInput& planned = task.planned().in[input];
  const HeldFile& held = task.inputs[input].held;
  if (!is_intermediate(task.plan(), planned)) return planned.file;
  if (held.clusters.empty()) return {planned.file.job_path, "", held.here};
  return {planned.file.job_path, join(held.clusters, ","), held.path};
}

bool is_put_in_workspace(const StepTask& task, const StagedFile& source) {
  return source.cluster.empty() && !task.state.workspace.empty() &&
         (task.sharing == FlowState::Sharing::all ||
          source.path == path_from(task.blueprint->directory(), source.job_path));
}

StagedFile landing_of(const StepTask& task, std::size_t output) {
  StagedFile file = task.planned().out[output].file;
  file.must_be_made = true;
  if (task.state.workspace.empty()) return file;
  file.path = file.cluster.empty()
                  ? path_in_workspace(task.state.workspace, path_from(task.blueprint->directory(), file.job_path))
                  : path_from(parent_of(file.path),
                              fmt::format("{}{}-{}", kPartialPrefix, name_of(task.state.directory), output));
  return file;
}

std::string log_of(const FlowPlan& plan, const PlannedStep& step) {
  constexpr std::size_t kLongestName = 200;
  if (plan.logs.empty() || names_output(plan.jobs[step.shared].spec)) return "";
  std::string name = step.name.substr(0, kLongestName);
  const auto is_special = [](unsigned char letter) {
    return letter < 128 && std::isalnum(letter) == 0 && !contains("._-+=,", std::string(1, static_cast<char>(letter)));
  };
  std::ranges::replace_if(name, is_special, '_');
  return fmt::format("{}/{}{}.log", plan.logs, name, name == step.name ? "" : "-" + digest_of(step.name).substr(0, 6));
}

JobSpec bare_job_for(const StepTask& task) {
  const PlannedStep& planned = task.planned();
  JobSpec job = task.plan().jobs[planned.shared].spec;
  job.script = script_of(task.plan(), planned);
  if (job.name.empty()) job.name = planned.family;
  job.submit_arguments = replace_all(job.submit_arguments, "-N step ", "-N " + job.name + " ");
  job.attributes["flow"] = std::to_string(task.flow);
  job.attributes["flow_step"] = one_line(planned.name);
  for (const StringMap* values : {&task.plan().description.values, &planned.values}) {
    for (const auto& [name, value] : *values) job.variables[name] = value;
  }
  if (planned.commands >= 0 || planned.name != planned.family) {
    std::vector<std::string> in = planned.in_words;
    std::vector<std::string> out;
    for (std::size_t index = 0; planned.in_words.empty() && index < planned.in.size(); ++index)
      in.push_back(planned.in[index].file.job_path);
    out.reserve(planned.out.size());
    for (const PlannedOutput& output : planned.out) out.push_back(output.file.job_path);
    add_file_list(job, "IN", in);
    add_file_list(job, "OUT", out);
  }
  if (const std::string log = log_of(task.plan(), planned); !log.empty()) {
    job.stdout_path = log;
    if (job.stderr_path.empty()) job.join = "oe";
  } else if (!task.plan().logs.empty() && job.stderr_path.empty() && job.join == "n") {
    job.stderr_path = task.plan().logs + "/";
  }
  return job;
}

JobSpec job_for(const StepTask& task, const MoveTime& move_time) {
  const PlannedStep& planned = task.planned();
  const bool is_always_in_place = task.sharing == FlowState::Sharing::all && !task.state.workspace.empty();
  JobSpec job = bare_job_for(task);
  if (task.sharing != FlowState::Sharing::none && !task.state.workspace.empty())
    job.attributes[kWorkspaceAttribute] = task.state.workspace;
  for (std::size_t index = 0; index < planned.in.size(); ++index) {
    const PlannedInput& input = planned.in[index];
    const StagedFile source = source_of(task, index);
    if (input.kind == PlannedInput::Kind::awaited || (is_always_in_place && source.cluster.empty())) continue;
    job.stage_in.push_back(source);
    // What it does to its copy of another step's result is its own affair.
    if (input.maker >= 0 && job.marks.scratch.size() < kMaxScratchMarks && !source.job_path.starts_with("../"))
      job.marks.scratch.push_back("/" + literal_glob(source.job_path));
  }
  for (std::size_t index = 0; index < planned.out.size(); ++index) {
    const PlannedOutput& output = planned.out[index];
    const std::string& in_spool = task.state.held[index].path;
    if (!in_spool.empty()) job.stage_out.push_back({output.file.job_path, std::string(kSameCluster), in_spool, true});
    if (output.has_own_place() && !(is_always_in_place && output.file.cluster.empty()))
      job.stage_out.push_back(landing_of(task, index));
  }
  if (!is_always_in_place) {
    const std::vector<std::string> left_out = task.blueprint->left_out_for(planned);
    job.left_out.insert(job.left_out.end(), left_out.begin(), left_out.end());
    job.left_out.push_back(folder_here(task.plan(), task.directory));
  }
  prefer_holder(task, move_time, job);
  return job;
}

JobEnd end_of(const JobDetails& job) {
  JobEnd end{job.row.cluster, failure_of(job), job.notes};
  for (const StagedFile& file : job.spec.stage_in) {
    if (!file.path.starts_with('/')) end.staged_in.insert(file.path);
  }
  return end;
}

}  // namespace cjs
