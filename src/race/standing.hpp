// Whether like jobs fail at once on one cluster and not on the others. Pure.
//
// Failing is fast, so a broken cluster wins every race, and has failed many times before any other has ended one job.
// It is therefore judged on its failures alone, and the others' results can only clear it or confirm that.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cjs::race {

enum class Trust {
  good,
  doubted,  // its first jobs are still to show how they do, and it gets no more until then
  bad,
};

// How one cluster has done with the jobs of one likeness.
struct Standing {
  std::string entry;        // the digest of its settings, which may mend it
  std::int64_t passes = 0;  // runs that did not fail at once
  std::int64_t failures = 0;
  // The latest failures, with no pass in between.
  struct Row {
    std::int64_t count = 0;
    std::int64_t first_at = 0;
    std::int64_t last_at = 0;
    std::int64_t longest_seconds = 0;
    int last_status = 0;
    bool is_confirmed = false;  // meanwhile a like job has done better elsewhere
    bool is_excused = false;    // until it fails again
    bool operator==(const Row&) const = default;
  } row;
  Trust trust = Trust::good;
  bool operator==(const Standing&) const = default;
};
using Standings = std::map<std::string, Standing>;  // by cluster

struct EndedRun {
  std::string cluster;
  int status = 0;
  std::int64_t began = 0;
  std::int64_t seconds = 0;
  std::int64_t walltime = 0;
};
struct LiveCopy {
  std::string cluster;
  std::int64_t began = 0;  // 0: it waits
};

// For a script that has ended by itself.
void count_run(Standings& standings, const EndedRun& run, std::int64_t now);
// Sets each one's `trust`.
void judge(Standings& standings, const std::vector<LiveCopy>& live, std::int64_t now);
// A like job is submitted, so the user may have mended the script or the cluster.
void give_another_chance(Standings& standings, bool has_unfinished_jobs, std::int64_t now);
bool has_failures(const Standings& standings);

}  // namespace cjs::race
