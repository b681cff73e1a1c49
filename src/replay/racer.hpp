// A user who races: the shipped engine, driven in simulated time.
//
// A real core polls without end. Here a poll can show nothing unless a hint has been left, so a core sleeps until it
// has a job, a hint or an answer, and its clocks jump.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "replay/account.hpp"
#include "replay/estimates.hpp"
#include "store/memory_storage.hpp"

namespace cjs::replay {

// The configuration of a user with an account at each site.
std::shared_ptr<const Config> config_for(const std::vector<Workload>& sites, std::int64_t max_copies, bool packs,
                                         bool polls);

class Racer {
 public:
  // What all racers share.
  struct World {
    Timeline& timeline;
    const std::vector<EasySite>& sites;
    Gates& gates;
    std::shared_ptr<const Config> config;
    std::int64_t latency;
    bool sites_estimate;
  };

  explicit Racer(const World& world);

  // Jobs are numbered in order of submission.
  void submit(std::size_t job, const LoggedJob& logged);
  // As one array, whose subjobs are numbered from `first` on.
  void submit_array(std::size_t first, const std::vector<LoggedJob>& subjobs);
  // As qstat -T would say after a poll. Nothing if the job has no copy in a queue.
  std::optional<Estimated> estimate(std::size_t job);

 private:
  void add(JobId id, JobSpec spec);
  void step(const engine::Event& event);
  template <class Asked>
  void start(const std::string& entry, Asked asked);
  void wake();
  void work();

  const World& world_;
  MemoryStorage store_;
  engine::State state_{store_, "000000000001"};
  Account::Jobs jobs_;
  std::map<std::string, Account> accounts_;  // by entry
  engine::Milliseconds steady_ = 1;
  std::vector<engine::Event> answers_;  // of commands that take no time
  int awaited_ = 0;                     // commands that do
  bool is_woken_ = false;
  bool has_alarm_ = false;
};

}  // namespace cjs::replay
