#include "replay/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>

#include "base/table.hpp"
#include "cjs/error.hpp"
#include "replay/easy_site.hpp"
#include "replay/racer.hpp"
#include "replay/timeline.hpp"

namespace cjs::replay {
namespace {

constexpr std::int64_t kEstimateAfterSeconds = 90;  // every copy has been through a poll by then
constexpr std::int64_t kMostSweptJobs = 10'000'000;
constexpr std::int64_t kSlowdownBoundSeconds = 10;

struct ReplayedJob {
  LoggedJob logged;
  std::size_t home;
  std::size_t user;
  bool follows;
  std::optional<std::int64_t> wait;
  std::optional<Estimated> estimated;
};

// None comes in the first interval, while the sites are still empty.
void add_sweeps(const std::vector<Workload>& sites, const Sweep& sweep, std::size_t first_user, std::mt19937_64& random,
                std::vector<ReplayedJob>& jobs) {
  std::int64_t last = 0;
  for (const ReplayedJob& job : jobs) last = std::max(last, job.logged.submitted);
  const std::int64_t every = sweep.every_hours * 3600;
  if (last < every) throw Error("the logs end before the first sweep: give --every fewer hours");
  if (last / every * sweep.jobs > kMostSweptJobs)
    throw Error(fmt::format("these sweeps have over {} jobs in all", grouped(kMostSweptJobs)));
  if (sweep.processors > std::ranges::min(sites, {}, &Workload::processors).processors)
    throw Error("the sweep's jobs are too large for one of the sites");
  for (std::size_t count = 0; static_cast<std::int64_t>(count + 1) * every <= last; ++count) {
    for (std::int64_t index = 0; index < sweep.jobs; ++index) {
      const std::int64_t run = (sweep.run + 1) / 2 + static_cast<std::int64_t>(random() % (sweep.run / 2 * 2 + 1));
      const LoggedJob job{static_cast<std::int64_t>(count + 1) * every, std::min(run, sweep.requested), sweep.requested,
                          sweep.processors};
      jobs.push_back({job, count % sites.size(), first_user + count, true});
    }
  }
}

// A user of one log is nobody in another. Who follows depends on the seed alone, so that strategies can be compared.
std::vector<ReplayedJob> jobs_of(const std::vector<Workload>& sites, const Conditions& conditions) {
  std::mt19937_64 random(conditions.seed);
  std::vector<bool> follows;
  std::vector<ReplayedJob> jobs;
  for (std::size_t site = 0; site < sites.size(); ++site) {
    std::map<std::int64_t, std::size_t> users;
    for (const LoggedJob& job : sites[site].jobs) {
      const auto [user, is_new] = users.emplace(job.user, follows.size());
      if (is_new)
        follows.push_back(!conditions.sweep && static_cast<std::int64_t>(random() % 100) < conditions.share_percent);
      jobs.push_back({job, site, user->second, follows[user->second]});
    }
  }
  if (conditions.sweep) add_sweeps(sites, *conditions.sweep, follows.size(), random, jobs);
  std::ranges::stable_sort(jobs, {}, [](const ReplayedJob& job) { return job.logged.submitted; });
  return jobs;
}

std::pair<double, double> mean_and_p95(std::vector<double> values) {
  if (values.empty()) return {};
  const auto p95 = values.begin() + (std::ssize(values) * 95 - 1) / 100;
  std::ranges::nth_element(values, p95);
  return {std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()), *p95};
}

Waits waits_of(const std::vector<ReplayedJob>& jobs, std::size_t sites, bool follows) {
  std::vector<std::vector<double>> by_home(sites);
  std::vector<double> waits;
  std::vector<double> slowdowns;
  for (const ReplayedJob& job : jobs) {
    if (job.follows != follows) continue;
    if (!job.wait) throw std::logic_error("a replayed job never started");
    waits.push_back(static_cast<double>(*job.wait));
    by_home[job.home].push_back(waits.back());
    slowdowns.push_back(std::max(1.0, static_cast<double>(*job.wait + job.logged.run) /
                                          static_cast<double>(std::max(job.logged.run, kSlowdownBoundSeconds))));
  }
  Waits summary{waits.size()};
  std::tie(summary.mean, summary.p95) = mean_and_p95(std::move(waits));
  std::tie(summary.mean_slowdown, summary.p95_slowdown) = mean_and_p95(std::move(slowdowns));
  for (std::vector<double>& home : by_home) summary.mean_by_home.push_back(mean_and_p95(std::move(home)).first);
  return summary;
}

class Replay {
 public:
  Replay(const std::vector<Workload>& sites, Strategy strategy, const Conditions& conditions)
      : strategy_(std::move(strategy)),
        jobs_(jobs_of(sites, conditions)),
        random_(conditions.seed),
        gates_(timeline_, sites_, jobs_.size(), conditions.latency,
               [this](std::size_t job, std::size_t site) { begin(job, site); }),
        world_{timeline_,
               sites_,
               gates_,
               config_for(sites, strategy_.max_copies, strategy_.packs, conditions.asks_estimates),
               conditions.latency,
               conditions.sites_estimate},
        asks_estimates_(conditions.asks_estimates),
        sweep_size_(conditions.sweep ? static_cast<std::size_t>(conditions.sweep->jobs) : 0) {
    for (const Workload& site : sites) sites_.emplace_back(site.processors);
  }

  Result run() {
    plan_submission(0);
    while (timeline_.advance()) {
      for (EasySite& site : sites_) start_jobs(site);
    }
    if (!gates_.is_empty()) throw std::logic_error("a replayed job left a copy behind");
    Result result{strategy_.name, waits_of(jobs_, sites_.size(), true), waits_of(jobs_, sites_.size(), false),
                  gates_.gate_processor_seconds};
    result.lost_starts = gates_.lost_starts;
    for (const ReplayedJob& job : jobs_) {
      if (job.estimated) result.estimated.push_back(*job.estimated);
      const double used = static_cast<double>(job.logged.processors) * static_cast<double>(job.logged.run);
      result.used_processor_seconds += used;
      if (job.follows) result.followers_processor_seconds += used;
    }
    result.submissions =
        strategy_.kind == Strategy::Kind::race ? gates_.submissions : static_cast<std::int64_t>(result.followers.jobs);
    result.idle_processor_seconds = gates_.idle_processor_seconds;
    if (sweep_size_ > 0) result.sweeps = sweep_times();
    return result;
  }

 private:
  std::vector<SweepTimes> sweep_times() const {
    std::map<std::size_t, SweepTimes> by_user;
    for (const ReplayedJob& job : jobs_) {
      if (!job.follows) continue;
      SweepTimes& times = by_user.try_emplace(job.user, SweepTimes{*job.wait}).first->second;
      times = {std::min(times.first_start, *job.wait), std::max(times.last_end, *job.wait + job.logged.run)};
    }
    std::vector<SweepTimes> times;
    times.reserve(by_user.size());
    for (const auto& [user, its] : by_user) times.push_back(its);
    return times;
  }

  // Each sweep has a core of its own, which has learnt nothing from the last.
  void submit_sweep(std::size_t first) {
    std::vector<LoggedJob> subjobs;
    subjobs.reserve(sweep_size_);
    for (std::size_t index = 0; index < sweep_size_; ++index) subjobs.push_back(jobs_[first + index].logged);
    racers_.try_emplace(jobs_[first].user, world_).first->second.submit_array(first, subjobs);
    plan_submission(first + sweep_size_);
  }

  void plan_submission(std::size_t number) {
    if (number == jobs_.size()) return;
    timeline_.after(jobs_[number].logged.submitted - timeline_.now(), [this, number] {
      const ReplayedJob& job = jobs_[number];
      if (job.follows && strategy_.kind == Strategy::Kind::race) {
        if (sweep_size_ > 0) return submit_sweep(number);
        racers_.try_emplace(job.user, world_).first->second.submit(number, job.logged);
        if (asks_estimates_)
          timeline_.after(kEstimateAfterSeconds, [this, number] { estimate(jobs_[number], number); });
      } else {
        site_for(job).submit({number, job.logged.processors, job.logged.requested});
      }
      plan_submission(number + 1);
    });
  }

  void estimate(ReplayedJob& job, std::size_t number) {
    if (job.wait) return;
    const auto estimated = racers_.at(job.user).estimate(number);
    if (!job.wait) job.estimated = estimated;
  }

  EasySite& site_for(const ReplayedJob& job) {
    if (!job.follows || strategy_.kind == Strategy::Kind::home) return sites_[job.home];
    std::vector<EasySite*> large_enough;
    for (EasySite& site : sites_) {
      if (site.processors() >= job.logged.processors) large_enough.push_back(&site);
    }
    if (strategy_.kind == Strategy::Kind::random) return draw_by_size(large_enough);
    return *std::ranges::min(large_enough, {}, [&](EasySite* site) { return site->backlog_seconds(timeline_.now()); });
  }

  // An even draw would only show that a small site cannot take a large one's load.
  EasySite& draw_by_size(const std::vector<EasySite*>& sites) {
    std::uint64_t total = 0;
    for (const EasySite* site : sites) total += site->processors();
    auto site = sites.begin();
    for (auto drawn = static_cast<std::int64_t>(random_() % total); drawn >= (*site)->processors(); ++site) {
      drawn -= (*site)->processors();
    }
    return **site;
  }

  void start_jobs(EasySite& site) {
    // A copy that has already lost frees its processors at once.
    for (auto ids = site.schedule(timeline_.now()); !ids.empty(); ids = site.schedule(timeline_.now())) {
      for (const std::size_t id : ids) {
        if (id >= jobs_.size()) {
          gates_.start(id);
        } else {
          begin(id, static_cast<std::size_t>(&site - sites_.data()));
          timeline_.after(jobs_[id].logged.run, [&site, id] { site.remove(id); });
        }
      }
    }
  }

  void begin(std::size_t number, std::size_t site) {
    ReplayedJob& job = jobs_[number];
    if (job.wait) throw std::logic_error("a replayed job started twice");
    job.wait = timeline_.now() - job.logged.submitted;
    if (job.estimated) job.estimated->real = {timeline_.now(), site};
  }

  Strategy strategy_;
  std::vector<ReplayedJob> jobs_;
  std::mt19937_64 random_;
  Timeline timeline_;
  std::vector<EasySite> sites_;
  Gates gates_;
  Racer::World world_;
  bool asks_estimates_;
  std::size_t sweep_size_;
  std::map<std::size_t, Racer> racers_;  // by user
};

}  // namespace

std::vector<Strategy> strategies_for(std::size_t sites) {
  using enum Strategy::Kind;
  std::vector<Strategy> strategies = {{"home site", home}, {"random site", random}, {"least loaded", least_loaded}};
  if (sites > 2) strategies.push_back({"race 2", race, 2});
  if (sites > 3) strategies.push_back({"race 3", race, 3});
  strategies.push_back({"race all " + std::to_string(sites), race});
  strategies.push_back({"race and pack", race, 0, true});
  return strategies;
}

std::vector<Strategy> strategies_for_sweeps() {
  using enum Strategy::Kind;
  return {{"alone", home}, {"cjs, unpacked", race}, {"cjs, packed", race, 0, true}};
}

Result replay(const std::vector<Workload>& sites, const Strategy& strategy, const Conditions& conditions) {
  return Replay(sites, strategy, conditions).run();
}

}  // namespace cjs::replay
