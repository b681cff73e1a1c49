// One pack's turn in a placing pass: it gets runners on all its clusters, and they get its jobs.
// A packed job has one copy at a time: it is the runners that race.
#pragma once

#include <deque>

#include "engine/packs.hpp"

namespace cjs::engine {

class PackPass {
 public:
  PackPass(Turn& turn, const std::string& key, Pack& pack, PackCensus& census, std::vector<race::Load>& loads)
      : turn_(turn), state_(turn.state), key_(key), pack_(pack), census_(census), loads_(loads) {}

  // False once nothing is left of the pack.
  bool run();

 private:
  struct Site {
    Cluster* cluster;
    Pack::Site* known;
    Census* census;
    bool packs = false;
    bool takes_unpacked = false;
    bool is_on_probation = false;  // it gets no more until what it has has run, and that takes a runner
    std::int64_t runners_wanted = 0;
  };

  // pack_pass.cpp
  Seconds walltime_on(const Site& site) const;
  race::Candidate shape() const;
  Seconds placed_at(Token token) const;
  void read_backlog();
  void withdraw(const std::vector<Token>& tokens);
  void withdraw_all(Census& census);
  void dismiss_halted(const Census& census);
  void learn_from_runners(const Cluster& cluster, Pack::Site& known, Census& census);
  void add_site(Cluster& cluster);
  bool would_start(const race::Load& load, const Cluster& host) const;

  // feeding.cpp
  bool must_yield(std::size_t i) const;
  race::Share share_of(std::size_t i);
  bool has_all_it_can_do(std::size_t i) const;
  std::int64_t bundle_size(const Site& site, std::int64_t number) const;
  std::vector<JobId> take_jobs(JobTable::Edit& change, std::int64_t most);
  std::int64_t make_offer(const Site& site);
  std::vector<race::Share> bare_needs() const;
  void feed();
  void move_offers();

  // sizing.cpp
  void notice_starving(const Site& site) const;
  std::int64_t most_waiting(const Site& site) const;
  std::int64_t room_for_runners(std::size_t i) const;
  std::int64_t jobs_per_runner(const Site& site) const;
  bool lacks_short_runner(const Site& site);
  void adjust_runners(std::size_t i);
  void tell_outlook(std::size_t i);

  Turn& turn_;
  State& state_;
  const std::string& key_;
  Pack& pack_;
  PackCensus& census_;
  const bool parked_ = state_.placing.parked;
  std::deque<JobId> backlog_;
  std::int64_t waiting_ = 0;  // in the backlog
  std::optional<Job> job_;    // any one of them
  race::Workload work_;
  std::int64_t withdrawing_ = 0;  // directories, each counted as one unstarted job
  std::deque<Census> empty_;
  // For each cluster of the configuration, in its order.
  std::vector<race::Load>& loads_;
  std::vector<Route> routes_;
  std::vector<Site> sites_;
  std::vector<race::Share> shares_;
};

}  // namespace cjs::engine
