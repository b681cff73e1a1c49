#include "race/placement.hpp"

#include <algorithm>
#include <tuple>

namespace cjs::race {

bool fits(const Candidate& job, const Load& load) {
  if (load.room <= 0 || (load.rerunnable_only && !job.rerunnable)) return false;
  if (load.free_cpus && (*load.free_cpus < job.cpus || (job.is_exclusive && load.is_in_use))) return false;
  if (!load.open_seconds) return true;
  // With no walltime nothing says that it ends in time, so it must be one that can be put back.
  return job.walltime > 0 ? job.walltime <= *load.open_seconds : job.rerunnable && *load.open_seconds > 0;
}

namespace {

auto expected_wait(const Load& load) {
  return std::tuple(!load.free_cpus, load.stalled, load.waiting, load.others_waiting);
}

class Planner {
 public:
  Planner(std::vector<Load> loads, std::vector<Candidate> candidates, const Policy& policy)
      : loads_(std::move(loads)), jobs_(std::move(candidates)), policy_(policy) {}

  std::vector<Placement> plan() {
    // A job that later ones have overtaken elsewhere must not starve behind an endless supply of first copies.
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      const std::int64_t since = jobs_[job].placed_at + kOvertakenSeconds;
      while (jobs_[job].copies > 0 && add_copy(job, [&](const Load& load) { return load.newest_started > since; })) {
      }
    }
    const auto anywhere = [](const Load& /*load*/) { return true; };
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      if (jobs_[job].copies == 0) add_copy(job, anywhere);
    }
    for (std::size_t job = jobs_.size(); job-- > 0;) {
      if (jobs_[job].copies == 0 || (policy_.burst && policy_.now < jobs_[job].placed_at + kBurstSeconds)) continue;
      while (add_copy(job, anywhere)) {
      }
    }
    return std::move(placements_);
  }

 private:
  template <class Filter>
  bool add_copy(std::size_t index, const Filter& filter) {
    Candidate& job = jobs_[index];
    if (policy_.max_copies > 0 && job.copies >= policy_.max_copies) return false;
    std::optional<std::size_t> best;
    for (const std::size_t cluster : job.allowed) {
      const Load& load = loads_[cluster];
      if (!fits(job, load) || !filter(load)) continue;
      if (!best || expected_wait(load) < expected_wait(loads_[*best])) best = cluster;
    }
    if (!best) return false;
    Load& load = loads_[*best];
    --load.room;
    ++load.waiting;
    if (job.copies++ == 0) job.placed_at = policy_.now;
    std::erase(job.allowed, *best);
    if (load.free_cpus) {
      *load.free_cpus = job.is_exclusive ? 0 : *load.free_cpus - job.cpus;
      load.is_in_use = true;
      job.allowed.clear();  // it is about to start
    }
    placements_.push_back({index, *best});
    return true;
  }

  std::vector<Load> loads_;
  std::vector<Candidate> jobs_;
  Policy policy_;
  std::vector<Placement> placements_;
};

}  // namespace

std::vector<Placement> place(std::vector<Load> loads, std::vector<Candidate> candidates, const Policy& policy) {
  return Planner(std::move(loads), std::move(candidates), policy).plan();
}

}  // namespace cjs::race
