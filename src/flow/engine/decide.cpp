#include "flow/engine/decide.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

using Phase = StepState::Phase;

// Even an idle cluster takes a while to start a job.
constexpr Seconds kLeastPreference = 10;

bool is_intermediate(const FlowRecord& flow, const PlannedInput& input) {
  return input.maker >= 0 && flow.plan.steps[input.maker].out[input.output].is_intermediate;
}

HeldFile whereabouts(const FlowRecord& flow, const PlannedInput& input) {
  if (input.maker >= 0) return flow.steps[input.maker].held[input.output];
  return input.file.cluster.empty() ? HeldFile{} : HeldFile{{input.file.cluster}, input.bytes};
}

void prefer_holder(const FlowRecord& flow, std::size_t step, const MoveTime& move_time, JobSpec& job) {
  std::map<std::string, std::int64_t> bytes;
  for (const PlannedInput& input : flow.plan.steps[step].in) {
    const HeldFile held = whereabouts(flow, input);
    for (const std::string& cluster : held.clusters) bytes[cluster] += held.bytes;
  }
  if (bytes.empty()) return;
  const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
  job.preferred_cluster = most->first;
  job.preferred_for = kLeastPreference + move_time(most->first, most->second);
}

std::string failure_of(const JobDetails& job) {
  if (job.ending == Ending::deleted) return "its job was deleted";
  if (job.ending != Ending::exited) return one_line(replace_all(job.comment, "\n", " "));
  if (job.exit_status != 0) return fmt::format("its job ended with status {}", job.exit_status.value_or(-1));
  if (!job.stageout_failed) return "";
  return job.notes.empty() ? "not all of its files could be delivered" : join(job.notes, "; ");
}

}  // namespace

bool is_ready(const FlowRecord& flow, std::size_t step) {
  return flow.steps[step].phase == Phase::waiting && !flow.state.cancelling &&
         std::ranges::all_of(flow.plan.steps[step].in, [&](const PlannedInput& input) {
           return input.maker < 0 || flow.steps[input.maker].phase == Phase::done;
         });
}

bool is_under_way(const StepState& step) { return step.phase > Phase::waiting && step.phase < Phase::done; }

FlowState::Phase final_phase(const FlowRecord& flow) {
  if (std::ranges::count(flow.steps, Phase::done, &StepState::phase) == std::ssize(flow.steps)) {
    return FlowState::Phase::succeeded;
  }
  return flow.state.cancelling ? FlowState::Phase::cancelled : FlowState::Phase::failed;
}

const std::string& directory_of(const FlowRecord& flow, std::size_t step) {
  return flow.steps[step].directory.empty() ? flow.state.directory : flow.steps[step].directory;
}

void take_over(FlowRecord& flow, const std::string& owner, const std::string& fresh_directory) {
  const std::string former = std::exchange(flow.state.owner, owner);
  if (former.empty() || former == owner) return;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) flow.steps[step].directory = directory_of(flow, step);
  flow.state.directory = fresh_directory;
}

StagedFile intermediate(const FlowRecord& flow, std::size_t step, std::size_t output) {
  const StepState& state = flow.steps[step];
  const std::string& name = flow.plan.steps[step].out[output].file.job_path;
  return {.job_path = name,
          .cluster = output < state.held.size() ? join(state.held[output].clusters, ",") : "",
          .path = fmt::format("{}/{}.{}/{}/{}", directory_of(flow, step), step, state.attempt, output, name_of(name))};
}

JobSpec job_for(const FlowRecord& flow, std::size_t step, const MoveTime& move_time) {
  const PlannedStep& planned = flow.plan.steps[step];
  JobSpec job = planned.job;
  job.attributes["flow"] = std::to_string(flow.id);
  for (const PlannedInput& input : planned.in) {
    job.stage_in.push_back(is_intermediate(flow, input) ? intermediate(flow, input.maker, input.output) : input.file);
    job.stage_in.back().job_path = input.file.job_path;
  }
  for (std::size_t index = 0; index < planned.out.size(); ++index) {
    const PlannedOutput& output = planned.out[index];
    if (output.is_intermediate) {
      job.stage_out.push_back(
          {output.file.job_path, std::string(kSameCluster), intermediate(flow, step, index).path, true});
    }
    if (!output.is_intermediate || output.is_kept) {
      job.stage_out.push_back({output.file.job_path, output.file.cluster, output.file.path, true});
    }
  }
  // Results that are at home, of this run or an earlier one, go only to the steps that ask for them.
  constexpr std::size_t kMaxLeftOut = 1000;
  for (const PlannedStep& other : flow.plan.steps) {
    for (const PlannedOutput& output : other.out) {
      if (job.left_out.size() >= kMaxLeftOut && &other != &planned) break;
      if (output.file.cluster.empty()) job.left_out.push_back(output.file.path);
    }
  }
  prefer_holder(flow, step, move_time, job);
  return job;
}

std::vector<std::size_t> record_end(FlowRecord& flow, std::size_t step, const JobDetails& job) {
  const PlannedStep& planned = flow.plan.steps[step];
  StepState& state = flow.steps[step];
  state.cluster = job.row.cluster;
  state.notes = job.notes;
  state.reason = failure_of(job);
  state.phase = state.reason.empty() ? Phase::settling : Phase::failed;
  std::vector<std::size_t> changed{step};
  if (state.phase == Phase::failed) return changed;
  state.held.clear();
  for (const PlannedOutput& output : planned.out) {
    const std::string& cluster = output.is_intermediate ? state.cluster : output.file.cluster;
    state.held.push_back(cluster.empty() ? HeldFile{} : HeldFile{{cluster}});
  }
  // Its inputs have been copied to where it ran.
  for (const PlannedInput& input : planned.in) {
    if (!is_intermediate(flow, input) || flow.steps[input.maker].phase != Phase::done) continue;
    std::vector<std::string>& holders = flow.steps[input.maker].held[input.output].clusters;
    const std::string path = intermediate(flow, input.maker, input.output).path;
    if (std::ranges::count(job.spec.stage_in, path, &StagedFile::path) == 0) continue;
    if (std::ranges::count(holders, state.cluster) > 0) continue;
    holders.push_back(state.cluster);
    changed.push_back(input.maker);
  }
  return changed;
}

void plan_resumption(FlowRecord& flow, std::vector<bool> stuck, const std::vector<bool>& started) {
  const auto is_lost = [&](const PlannedInput& input) {
    const StepState& maker = flow.steps[std::max(input.maker, 0)];
    return is_intermediate(flow, input) && maker.phase == Phase::done && maker.held[input.output].clusters.empty();
  };
  // Readers come after makers, so going backwards a step's fate is known before its makers'.
  for (std::size_t step = flow.steps.size(); step-- > 0;) {
    StepState& state = flow.steps[step];
    const std::vector<PlannedInput>& inputs = flow.plan.steps[step].in;
    const bool is_submitted = state.phase == Phase::submitted;
    if (is_submitted && !started[step] && std::ranges::any_of(inputs, is_lost)) stuck[step] = true;
    if (is_submitted && stuck[step]) flow.state.abandoned.push_back(state.job);
    if (stuck[step] || state.phase == Phase::failed) state = {.attempt = state.attempt + 1};
    if (state.phase != Phase::waiting) continue;
    for (const PlannedInput& input : inputs) {
      if (is_lost(input)) stuck[input.maker] = true;
    }
  }
  flow.state.phase = FlowState::Phase::running;
  flow.state.cancelling = false;
  flow.state.discarding = false;
}

bool has_same_shape(const FlowPlan& before, const FlowPlan& after) {
  const auto same_file = [](const auto& a, const auto& b) {
    return a.file.cluster == b.file.cluster && a.file.path == b.file.path;
  };
  const auto same_output = [&](const PlannedOutput& a, const PlannedOutput& b) {
    return same_file(a, b) && a.file.job_path == b.file.job_path && a.is_intermediate == b.is_intermediate &&
           a.is_kept == b.is_kept;
  };
  return std::ranges::equal(before.steps, after.steps, [&](const PlannedStep& a, const PlannedStep& b) {
    return a.name == b.name && std::ranges::equal(a.in, b.in, same_file) &&
           std::ranges::equal(a.out, b.out, same_output);
  });
}

}  // namespace cjs
