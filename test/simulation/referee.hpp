// What really happened to each job, whatever the engine believes, and the promises that are checked against it.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "config/config.hpp"
#include "store/memory_storage.hpp"
#include "test/simulation/world.hpp"

namespace cjs::simulation {

struct Submission;

// Of a job or subjob.
struct Truth {
  Submission* submission = nullptr;
  JobId id;
  int starts = 0;
  int starts_allowed = 1;  // one more for each rerun that the user asks for, or that PBS would also make
  int running = 0;
  int mishaps = 0;  // what sites have done to its copies
  int passes = 0;   // of its gates
  int records = 0;  // of its ends
  Milliseconds run_time = 0;
  bool succeeded = false;  // a run ended by itself, with status 0
  bool recorded_end = false;
  bool is_home = false;
  bool purged = false;
  bool suspended = false;
  bool requeued = false;
  bool may_run_unseen = false;  // in a job of the scheduler that only its gate has told of
  bool stopped = false;         // by qdel or qrerun
  bool met_breakage = false;    // a run failed for its cluster's sake
  bool forced = false;          // by qdel -W force

  // What each of its runs is said to take. Few values keep the gates' texts few.
  Seconds seconds() const { return run_time < 500 ? 0 : 1; }
};

// One qsub, or a runner.
struct Submission {
  JobId id;
  JobSpec spec;
  int exit_status = 0;
  bool may_run_here = false;
  bool is_forgotten = false;  // an older store has been put back
  bool has_ended = false;     // as the user has been shown, at any time
  bool has_failed = false;
  std::deque<Truth> members;
};

// The submissions of like jobs to one cluster, as the engine has heard of them.
struct Request {
  int complaints = 0;
  Milliseconds first_complaint = 0;
  Milliseconds last_complaint = 0;
  bool was_taken_before = false;
};

class Referee {
 public:
  Referee(World& world, MemoryStorage& store) : world_(world), store_(store) {}

  // `promise` is one of those in docs/testing.md.
  void require(bool holds, const char* promise, JobId job, const char* otherwise);

  Submission* submission(std::int64_t number);
  Truth& truth(JobId id);  // a runner gets one when it is first asked for
  void forget_later_runners();
  Request& request(const std::string& cluster, const Truth& truth);
  // As committed. Null if there is no such record.
  const Job* job(const Truth& truth) const;
  const race::Copy* copy(const Truth& truth, const std::string& directory) const;

  bool is_kept(const std::string& directory) const;  // for `history`, which outlasts any here

  void script_begins(Truth& truth, const std::string& directory, bool is_here);
  void job_changed(JobId id, const Config& config);
  void audit(const Submission& submission);
  void audit_runner(const Submission& runner);
  // The evidence that its script is alive has been taken away, or cannot be had in time.
  bool may_pass_for_dead(const Truth& truth) const;

  std::deque<Submission> submissions;
  std::deque<Submission> runners;

  struct Pause {
    Seconds from = 0;
    Seconds until = 0;
  };
  std::map<std::string, Pause> pauses;  // by cluster, as the user was told

  std::string broken;  // the first promise to be

  // What has happened in this history that excuses something.
  bool jobs_were_denied = false;
  bool copies_were_held = false;
  bool was_reconfigured = false;
  bool was_restored = false;
  bool restore_is_unseen = false;  // the core does not see that its files were put back
  bool clock_jumped = false;
  bool lost_a_step = false;

 private:
  void check_dependency(JobId child, const Dependency& dependency);
  void check_end(const Job& job, const Truth& truth);
  void check_refusals(const Job& job, const Truth& truth);

  std::map<std::tuple<std::string, std::string, bool>, Request> requests_;
  World& world_;
  MemoryStorage& store_;
};

}  // namespace cjs::simulation
