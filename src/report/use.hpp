// What is remembered of a job after the job itself has been forgotten.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pbs/server.hpp"

namespace cjs::report {

// These values are stored.
enum class Outcome { none, succeeded, failed, cancelled };

// One cluster's part in one finish of a job. A job that is tried again after it has finished has several finishes, and
// each counts what was used since the one before.
struct Use {
  static constexpr Seconds kUnseen = -1;

  std::string cluster;
  std::int64_t runs = 0;  // of the job so far, which tells its finishes apart
  Seconds ended = 0;
  bool raced = false;  // this cluster and another had a copy
  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  Seconds seconds = 0;

  // Only where it ended.
  Outcome outcome = Outcome::none;
  Seconds wait = kUnseen;
  Seconds gate_seconds = 0;
  Seconds cpu_used = 0;
  // What was asked for is 0 unless the use of it was measured whole.
  Seconds cpu_asked = 0;
  std::int64_t memory_used_bytes = 0;
  std::int64_t memory_asked_bytes = 0;
  Seconds walltime_asked = 0;

  bool operator==(const Use&) const = default;
};

// Whether it is a job or subjob that started and has finished.
bool counts(const JobRow& row);
// Whether the script names a launcher whose tasks are children of the scheduler, where the wrapper cannot measure them.
bool launches_tasks(std::string_view script);
// The job's latest finish, given what is known of it `so_far`. Empty if it has not run since an earlier one.
std::vector<Use> uses_of(const JobDetails& job, bool has_tasks, const std::vector<Use>& so_far);

}  // namespace cjs::report
