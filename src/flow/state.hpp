// How far a flow has come, as it is stored.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct HeldFile {
  std::vector<std::string> clusters;
  std::int64_t bytes = 0;
};

struct StepState {
  enum class Phase {
    waiting,
    submitting,  // its job may exist
    submitted,
    settling,  // its job has succeeded; its intermediates are being measured and replicated
    done,
    failed,
  };
  Phase phase = Phase::waiting;
  std::int64_t attempt = 1;
  JobId job;
  std::string cluster;
  std::string reason;
  std::vector<std::string> notes;
  std::vector<HeldFile> held;  // for each output
  std::string directory;       // of this attempt's intermediates; empty: the flow's
};

struct FlowState {
  enum class Phase { running, succeeded, failed, cancelled };
  Phase phase = Phase::running;
  bool cancelling = false;
  bool discarding = false;       // the intermediates go once it has stopped
  std::string directory;         // of its intermediates, from any spool
  std::vector<JobId> abandoned;  // jobs that `resume` has given up on, still to be deleted
  std::string owner;             // the store_mark() of the store that made `directory`
};

}  // namespace cjs
