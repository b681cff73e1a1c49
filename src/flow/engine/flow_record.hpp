#pragma once

#include <memory>

#include "flow/plan.hpp"
#include "flow/state.hpp"

namespace cjs {

struct FlowRecord {
  std::int64_t id = 0;
  std::shared_ptr<const FlowPlan> plan;
  FlowState state;
  std::vector<StepState> steps;
};

inline bool is_under_way(const StepState& step) {
  return step.phase > StepState::Phase::waiting && step.phase < StepState::Phase::done;
}

inline bool is_intermediate(const FlowPlan& plan, const PlannedInput& input) {
  return input.maker >= 0 && plan.steps[input.maker].out[input.output].is_intermediate;
}

// What tells a step from the flow's others, from run to run: its outputs, or else its name.
inline std::string key_of(const PlannedStep& step) {
  std::string key;
  for (const PlannedOutput& output : step.out)
    key.append(output.file.job_path).append("@").append(output.file.cluster).append(":").append(output.file.path) +=
        '\0';
  return step.out.empty() ? step.name : key;
}

// What stands on this machine for a flow's or a step's directory in the spools, "flows/ID" or "flows/ID/ATTEMPT".
inline std::string folder_here(const FlowPlan& plan, const std::string& directory) {
  return plan.description.directory + "/" + std::string(kFlowFolderPrefix) + directory.substr(directory.find('/') + 1);
}

}  // namespace cjs
