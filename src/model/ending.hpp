// How a job ends, and why a request about one is turned down, in no scheduler's words.
#pragma once

#include "cjs/error.hpp"

namespace cjs {

enum class Ending {
  none,
  exited,      // its script ran
  deleted,     // by the user, started or not
  dependency,  // one of its dependencies can never be met
  refused,     // by every cluster
  unknown,     // its records on the cluster were lost
};

// What stopped a script that did not end by itself.
enum class Kill { none, walltime, memory, deleted, unrecorded };

class JobError : public Error {
 public:
  enum class Kind { unknown_job, finished, wrong_state, running, not_rerunnable, waits_for_itself };
  explicit JobError(Kind kind) : Error("the job is not in a state for that"), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace cjs
