// What is done for a step before and after its job. It may block, and touches nothing of the flow but its task.
#pragma once

#include "flow/engine/digests.hpp"
#include "flow/engine/step_job.hpp"

namespace cjs {

using ContentOf = std::function<FileContent(const StagedFile&)>;

// As they are now. Notes in the task where its inputs on clusters are, and their sizes.
Causes causes_of(StepTask& task, const ContentOf& content_of);

class StepWork {
 public:
  StepWork(Services& services, FlowStore& store) : services_(services), store_(store), digests_(services, store) {}
  const Digests& digests() const { return digests_; }

  enum class Outcome {
    up_to_date,
    lacks_inputs,  // it must run, and an intermediate has gone
    waits,         // for a cluster, as the task's state says; it is to be tried again
    changed,       // the task's state is in a new phase
  };
  // For a step whose makers are done.
  Outcome prepare(StepTask& task) const;
  // For one whose job has ended: puts its outputs in place if that has succeeded, and clears up.
  Outcome settle(StepTask& task) const;

 private:
  Outcome prepare_or_throw(StepTask& task) const;
  void settle_success(StepTask& task) const;
  void settle_failure(StepTask& task) const;
  FileContent replace_on_cluster(StepTask& task, std::size_t output) const;
  void check_inputs_again(StepTask& task, Causes& causes) const;

  Services& services_;
  FlowStore& store_;
  Digests digests_;
};

}  // namespace cjs
