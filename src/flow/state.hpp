// How far a flow has come, and what its steps have made, as it is stored.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// Where an output can be had.
struct HeldFile {
  std::vector<std::string> clusters;
  std::int64_t bytes = 0;
  std::string path;  // of an intermediate, from those clusters' spools
  std::string here;  // of an intermediate that is on this machine

  bool is_somewhere() const { return !clusters.empty() || !here.empty(); }
};

// All that a step's results follow from, as digests.
struct Causes {
  std::string script;
  std::string options;
  std::string values;
  std::vector<std::pair<std::string, std::string>> inputs;  // by their names in the job; empty if it is not known
  bool operator==(const Causes&) const = default;
};

// A step's last success, in any run of its flow.
struct Made {
  Causes causes;
  std::vector<std::string> outputs;  // their digests
  std::vector<HeldFile> held;

  bool exists() const { return !causes.script.empty(); }
};

struct StepState {
  enum class Phase {
    waiting,
    submitting,  // its job may exist
    submitted,
    settling,  // its job has ended; what it made is being put in place
    done,
    failed,
  };
  Phase phase = Phase::waiting;
  std::int64_t attempt = 1;
  JobId job;
  std::string cluster;
  std::string reason;  // why it waits, or has failed
  std::vector<std::string> notes;
  std::string demand;  // why it must run although it may be up to date
  std::string cause;   // why it runs
  Made made;

  // Of this attempt.
  std::string directory;  // of its intermediates, from any spool
  std::string key;        // that its job is submitted under
  std::string workspace;  // here; empty for a job of format 1, which wrote straight to its outputs' places
  Causes given;
  std::vector<std::string> found;  // the marks of what was at its outputs' places here

  std::vector<HeldFile> held;  // format 1 had this in place of `made`
};

struct FlowState {
  enum class Phase { running, succeeded, failed, cancelled };
  // How many of the flow's clusters use its directory in place.
  enum class Sharing { none, some, all };
  Phase phase = Phase::running;
  bool cancelling = false;
  bool discarding = false;           // the intermediates go once it has stopped
  std::string directory;             // of its intermediates, from any spool
  std::vector<JobId> abandoned;      // jobs that `resume` has given up on, still to be deleted
  std::string owner;                 // the store_mark() of the store that made `directory`
  std::vector<std::string> adopted;  // the directories of earlier runs, which go with its own
  Sharing sharing = Sharing::none;
  int format = 1;
};

inline constexpr int kFlowFormat = 2;

}  // namespace cjs
