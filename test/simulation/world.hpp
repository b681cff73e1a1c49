// What every part of one history shares: its random numbers, its trace, and the referee's notes.
#pragma once

#include <fmt/core.h>

#include <compare>
#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "race/race.hpp"

namespace cjs::simulation {

// Names a copy: its directory, and its jobs in the scheduler.
struct Token {
  std::size_t job = 0;
  int serial = 0;
  auto operator<=>(const Token&) const = default;
};

enum class Promise {
  once,
  nothing_lost,
  no_end_on_a_guess,
  withdrawn_stays_withdrawn,
  nothing_left_behind,
  every_job_ends
};

// What really happened to a job, whatever the core believes.
struct Truth {
  int starts = 0;
  int starts_allowed = 1;  // one more for each rerun that PBS would also make
  bool purged = false;     // the site removed files of one of its copies
  bool died_before_start = false;
  std::set<int> kept;    // the copies whose directories the core has said stay
  race::Race committed;  // what the user is shown
};

class World {
 public:
  World(std::uint64_t seed, bool tracing) : random_(seed), tracing_(tracing) {}

  // The standard distributions differ between libraries, and a seed must replay anywhere.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  template <class Items>
  auto any_of(Items& items) {
    return items.empty() ? items.end() : std::next(items.begin(), static_cast<std::ptrdiff_t>(below(items.size())));
  }

  template <class... Values>
  void trace(fmt::format_string<Values...> format, Values&&... values) const {
    if (tracing_) fmt::print("{:5} {}\n", step, fmt::format(format, std::forward<Values>(values)...));
  }
  bool is_tracing() const { return tracing_; }

  void require(bool holds, Promise promise, std::size_t job, const char* otherwise) {
    if (holds || broken.contains(promise)) return;
    broken[promise] = fmt::format("step {}: job {} {}", step, job, otherwise);
    trace("BROKEN: job {} {}", job, otherwise);
  }

  std::size_t step = 0;
  bool calm = false;  // the faults have stopped
  std::vector<Truth> jobs;
  std::map<Promise, std::string> broken;

 private:
  std::mt19937_64 random_;
  bool tracing_;
};

}  // namespace cjs::simulation
