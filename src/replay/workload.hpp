// Workload logs in the Standard Workload Format (SWF) of the Parallel Workloads Archive.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cjs::replay {

struct LoggedJob {
  std::int64_t submitted = 0;  // seconds since the site's first job
  std::int64_t run = 0;        // cut to `requested`, as a scheduler would
  std::int64_t requested = 0;  // `run`, where the log has none
  std::int64_t processors = 0;
  std::int64_t user = 0;
  bool operator==(const LoggedJob&) const = default;
};

struct Workload {
  std::int64_t processors = 0;
  std::vector<LoggedJob> jobs;  // in order of submission
};

// Plain or compressed. Leaves out jobs that never ran, or do not fit the machine.
Workload read_workload(const std::string& path);

// Each log is a site, and all end when the shortest does.
std::vector<Workload> side_by_side(std::vector<Workload> logs);
// Equal stretches of one log are equal sites. A stretch is whole weeks if it can be, so that their busy hours coincide.
std::vector<Workload> split_in_time(const Workload& log, std::int64_t sites);

}  // namespace cjs::replay
