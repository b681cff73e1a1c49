// The users who race, each with a core of their own: the shipped race and placement, driven against simulated gates.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "race/race.hpp"
#include "replay/easy_site.hpp"
#include "replay/timeline.hpp"
#include "replay/workload.hpp"

namespace cjs::replay {

class Racers {
 public:
  // `began` is told when a job's script begins. A copy's id at its site is `first_id` or above.
  Racers(Timeline& timeline, std::vector<EasySite>& sites, std::size_t first_id, std::int64_t max_copies,
         std::int64_t latency, std::function<void(std::size_t job)> began)
      : timeline_(timeline),
        sites_(sites),
        first_id_(first_id),
        max_copies_(max_copies),
        latency_(latency),
        began_(std::move(began)) {}

  // Jobs are numbered in order of submission.
  void submit(std::size_t job, const LoggedJob& logged, std::size_t user);
  // The site has given a copy its processors.
  void start(std::size_t id);
  // Lets the core of each user with news add copies.
  void place();

  double gate_processor_seconds = 0;  // held by winners and losers that waited at a gate
  std::int64_t lost_starts = 0;

 private:
  struct Gate {
    std::size_t job;
    int serial;
    std::size_t site;
    race::GateState sight;
    std::optional<std::int64_t> waiting_since;
    std::vector<race::Action> under_way;
  };
  struct Racer {
    LoggedJob logged;
    std::size_t user;
    race::Race race;
    std::vector<std::size_t> gates;  // by serial, from 1
  };
  struct Station {
    std::multiset<std::int64_t> waiting;  // when each waiting copy was placed
    std::int64_t last_start = 0;
    std::int64_t newest_started = 0;
  };
  struct User {
    std::vector<Station> stations;
    std::set<std::size_t> unplaced;      // open jobs without a copy
    std::set<std::size_t> short_handed;  // open jobs that could use more
  };

  void apply(std::size_t job, const race::Event& event);
  void count_waiting(const Racer& racer, bool add);
  std::vector<std::size_t> sites_without_copy(const Racer& racer) const;
  void perform(std::size_t gate, race::Action action);
  race::Event carry_out(std::size_t gate, race::Action action);
  void open_or_shut(std::size_t gate);
  void leave_hint(std::size_t gate);
  void place_for(User& user);

  Timeline& timeline_;
  std::vector<EasySite>& sites_;
  std::size_t first_id_;
  std::int64_t max_copies_;
  std::int64_t latency_;
  std::function<void(std::size_t)> began_;
  std::unordered_map<std::size_t, Racer> racers_;
  std::deque<Gate> gates_;
  std::map<std::size_t, User> users_;
  std::set<std::size_t> users_with_news_;
};

}  // namespace cjs::replay
