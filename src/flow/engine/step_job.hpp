// The job that runs a step.
#pragma once

#include <functional>
#include <set>

#include "flow/engine/blueprint.hpp"
#include "pbs/server.hpp"

namespace cjs {

// What a step's makers have made of one of its inputs. Empty if no step makes it.
struct MadeInput {
  std::string digest;
  HeldFile held;
};

// All that work on one step needs, so that it can be done beside the flow.
struct StepTask {
  std::shared_ptr<const Blueprint> blueprint;
  std::size_t step = 0;
  std::int64_t flow = 0;
  FlowState::Sharing sharing = FlowState::Sharing::none;
  std::string directory;  // the flow's, from any spool
  StepState state;
  std::vector<MadeInput> inputs;

  const FlowPlan& plan() const { return blueprint->plan(); }
  const PlannedStep& planned() const { return plan().steps[step]; }
};

StepTask task_for(const FlowRecord& flow, std::shared_ptr<const Blueprint> blueprint, std::size_t step);

// Where the job gets an input from.
StagedFile source_of(const StepTask& task, std::size_t input);
// Whether the job's workspace is given it, rather than the job.
bool is_put_in_workspace(const StepTask& task, const StagedFile& source);
// Where the job leaves an output that has a place of its own, until that is replaced.
StagedFile landing_of(const StepTask& task, std::size_t output);
// Empty if the step names its own output files.
std::string log_of(const FlowPlan& plan, const PlannedStep& step);

// Without the flow's files. Throws Error if $IN would be too long.
JobSpec bare_job_for(const StepTask& task);

using MoveTime = std::function<Seconds(const std::string& from_cluster, std::int64_t bytes)>;
// It waits for the cluster that has most of its inputs for as long as moving them would take. So the time lost is at
// most twice what it would be with foresight.
JobSpec job_for(const StepTask& task, const MoveTime& move_time);

struct JobEnd {
  std::string cluster;
  std::string failure;  // empty if it has succeeded
  std::vector<std::string> notes;
  std::set<std::string> staged_in;  // paths from the spool
};
JobEnd end_of(const JobDetails& job);

}  // namespace cjs
