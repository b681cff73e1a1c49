// Replays workloads on simulated sites, with users choosing where their jobs go in one of several ways.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/estimates.hpp"
#include "replay/workload.hpp"

namespace cjs::replay {

struct Strategy {
  enum class Kind { home, random, least_loaded, race };
  std::string name;
  Kind kind = Kind::home;
  std::int64_t max_copies = 0;  // 0: no limit
  bool packs = false;
};

// Home, random, least loaded, then racing with 2, 3 and all copies, as far as these differ with so many sites.
// The last is cjs's default, which also packs.
std::vector<Strategy> strategies_for(std::size_t sites);

// An array of short jobs, which one more user submits again and again, at each site in turn.
struct Sweep {
  std::int64_t jobs = 0;
  std::int64_t run = 0;  // seconds on average: each takes from half to one and a half times as long
  std::int64_t requested = 0;
  std::int64_t processors = 1;
  std::int64_t every_hours = 173;  // a week and a few hours, so that they come at all times
};
// Every job by itself at the sweep's site, then raced, then packed.
std::vector<Strategy> strategies_for_sweeps();

struct Conditions {
  std::int64_t share_percent = 100;  // of users who follow the strategy; the others stay at home
  std::int64_t latency = 1;          // seconds for a core to act on a site, or to notice what happened there
  std::uint64_t seed = 1;
  bool asks_estimates = false;  // of each racing job that still waits a poll after its submission
  bool sites_estimate = false;
  std::optional<Sweep> sweep;  // then only its user follows the strategy
};

struct Waits {
  std::size_t jobs = 0;
  double mean = 0;  // seconds from submission to the script's start
  double p95 = 0;
  double mean_slowdown = 0;  // (wait + run) / max(run, 10 s), and at least 1
  double p95_slowdown = 0;
  std::vector<double> mean_by_home;
};

// Seconds from a sweep's submission.
struct SweepTimes {
  std::int64_t first_start = 0;
  std::int64_t last_end = 0;
};

struct Result {
  std::string strategy;
  Waits followers;
  Waits others;
  double gate_processor_seconds = 0;
  double used_processor_seconds = 0;
  std::int64_t lost_starts = 0;
  std::vector<Estimated> estimated;
  std::int64_t submissions = 0;  // to the sites, for those who follow
  double idle_processor_seconds = 0;
  double followers_processor_seconds = 0;
  std::vector<SweepTimes> sweeps;
};

Result replay(const std::vector<Workload>& sites, const Strategy& strategy, const Conditions& conditions);

}  // namespace cjs::replay
