// How many allocations short jobs share, how large those are, and which cluster has the jobs. Pure.
// docs/packing.md states the rule for users.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace cjs::race {

// The simulation lowers these, to keep its histories short.
struct PackingRule {
  std::int64_t fewest_jobs = 16;
  std::int64_t short_runs_seen = 3;  // before jobs that name no walltime count as short
  std::int64_t most_in_bundle = 128;
  // On one cluster. Results that are made faster than they come home would fill its disk, and the core's memory.
  std::int64_t most_uncollected = 2048;
};

// What a pack has left to do, on all clusters.
struct Workload {
  std::int64_t unstarted = 0;
  std::int64_t pace_ms = 0;  // what a job takes; 0: none has ended
  std::int64_t slots = 0;    // of the runners at work
  std::int64_t idle_slots = 0;
};

// One cluster's part in it. An offer is a directory that no runner has taken.
struct Share {
  bool is_open = false;  // it may get offers now
  std::int64_t slots = 0;
  std::int64_t busy_slots = 0;
  std::int64_t coming_slots = 0;  // of the runners that wait, or are about to
  std::int64_t offers = 0;
  std::int64_t offered_jobs = 0;
  std::int64_t pace_ms = 0;  // the Workload's

  std::int64_t idle_slots() const { return slots > busy_slots ? slots - busy_slots : 0; }
};

// What a runner is told of the work to come, and so how long it waits when it has none. It is only a hint.
enum class Outlook { open, more, none };

// A runner lasts for one job's walltime and some `spare` seconds, within which it begins jobs.
inline constexpr std::int64_t kLeastSpareSeconds = 30;
inline constexpr std::int64_t kShortSpareSeconds = 60;
inline constexpr std::int64_t kMostSpareSeconds = 3600;
inline constexpr std::int64_t kMostSlots = 16;

// For `waiting` jobs that have no copy yet.
std::int64_t bundle_size(const Workload& work, std::int64_t waiting, std::int64_t most);
// How many more runners would each find enough to do.
std::int64_t runners_of_use(const Workload& work);
// On one cluster. A few go first, since they may start at once and show that no more are needed.
std::int64_t most_waiting_runners(std::int64_t slots, std::int64_t seconds_waited);
// A short runner is barely longer than one job, and so fits wherever that would nearly have. A cluster's first is
// short, and one waits whenever others have waited for this long: they may be too long for a gap that the jobs would
// fit.
inline constexpr std::int64_t kShortRunnerAfterSeconds = 10;
std::int64_t spare_seconds(const Workload& work, std::int64_t job_walltime, bool is_short);
// Runners grow only on a cluster that has been starting them.
std::int64_t runner_slots(const Workload& work, const Share& share);

// Which cluster gets the next offer, if any. With `takes_all`, none has enough.
std::optional<std::size_t> next_to_feed(const std::vector<Share>& shares, bool takes_all);
// For each cluster, how many of its offers would be taken sooner elsewhere. `spare` are on their way already.
std::vector<std::int64_t> offers_to_move(std::vector<Share> shares, std::int64_t spare);

}  // namespace cjs::race
