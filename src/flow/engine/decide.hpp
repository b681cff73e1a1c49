// What a flow does next. Pure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "flow/plan.hpp"
#include "flow/state.hpp"
#include "pbs/server.hpp"

namespace cjs {

struct FlowRecord {
  std::int64_t id = 0;
  FlowPlan plan;
  FlowState state;
  std::vector<StepState> steps;
};

bool is_ready(const FlowRecord& flow, std::size_t step);
bool is_under_way(const StepState& step);
// What the flow is once no step is under way or ready.
FlowState::Phase final_phase(const FlowRecord& flow);

// Where a step's intermediates are, from any spool.
const std::string& directory_of(const FlowRecord& flow, std::size_t step);
// Makes the flow that of the store `owner`. If it was another's, which may still use its directory, the flow goes on
// in `fresh_directory`: it reads what is in the old one, and never removes that.
void take_over(FlowRecord& flow, const std::string& owner, const std::string& fresh_directory);

// As Stager::replicate() takes it. Each attempt has its own path, so an old copy can never pass for a new one.
StagedFile intermediate(const FlowRecord& flow, std::size_t step, std::size_t output);

using MoveTime = std::function<Seconds(const std::string& from_cluster, std::int64_t bytes)>;
// It waits for the cluster that has most of its inputs for as long as moving them would take. So the time lost is at
// most twice what it would be with foresight.
JobSpec job_for(const FlowRecord& flow, std::size_t step, const MoveTime& move_time);

// Takes in the end of a step's job. Returns the steps that have changed.
std::vector<std::size_t> record_end(FlowRecord& flow, std::size_t step, const JobDetails& job);

// Makes ready again what has failed, the steps in `stuck`, and those whose lost intermediates any of these needs.
// An intermediate that no cluster holds is lost. A step that has not started and needs one is stuck too.
void plan_resumption(FlowRecord& flow, std::vector<bool> stuck, const std::vector<bool>& started);

// Whether both have the same steps, with the same files.
bool has_same_shape(const FlowPlan& before, const FlowPlan& after);

}  // namespace cjs
