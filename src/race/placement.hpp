// Which jobs get a copy on which cluster next. Pure.
//
// Were every job queued everywhere in the same order, all clusters would start the same jobs at once and waste most
// starts. So each job first gets one copy, on the least loaded cluster, and further copies queue up behind those in
// the opposite order: a cluster that runs out of its own share takes work from the far end of another's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace cjs::race {

struct Load {
  std::int64_t room = 0;     // for more copies; 0 while it cannot be reached
  std::int64_t waiting = 0;  // our copies
  std::int64_t others_waiting = 0;
  bool stalled = false;             // our copies have long waited there, and none has started
  std::int64_t newest_started = 0;  // when the newest of our copies that has started there was placed
  // A host starts a copy at once, so it takes only what fits now.
  std::optional<std::int64_t> free_cpus;
  std::optional<std::int64_t> open_seconds;
  bool rerunnable_only = false;
  bool is_in_use = false;  // some of a host's slots are
};

struct Candidate {
  std::vector<std::size_t> allowed;  // clusters that could take it and have no copy of it; of equals, the first wins
  std::int64_t copies = 0;
  std::int64_t placed_at = 0;  // of its first copy
  std::int64_t cpus = 1;
  std::int64_t walltime = 0;
  bool rerunnable = true;
  bool is_exclusive = false;
};

struct Placement {
  std::size_t candidate;
  std::size_t cluster;
  bool operator==(const Placement&) const = default;
};

struct Policy {
  std::int64_t now = 0;
  std::int64_t max_copies = 0;  // 0: no limit
  bool burst = false;           // jobs are still arriving: the newest get only their first copy for now
};

inline constexpr std::int64_t kBurstSeconds = 5;
inline constexpr std::int64_t kOvertakenSeconds = 30;
inline constexpr std::int64_t kStalledSeconds = 60;

bool fits(const Candidate& job, const Load& load);

// `candidates` are in order of priority. The placements are in the order in which to submit them.
std::vector<Placement> place(std::vector<Load> loads, std::vector<Candidate> candidates, const Policy& policy);

}  // namespace cjs::race
