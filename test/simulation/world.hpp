// What every part of one history shares: its time, its processes, its random numbers and its trace.
#pragma once

#include <fmt/format.h>

#include <iterator>
#include <map>
#include <memory>

#include "cjs/job.hpp"
#include "test/simulation/process.hpp"

namespace cjs::simulation {

// What a history is mostly about.
enum class Theme { any, placement, packing, passing };

class World {
 public:
  World(std::uint64_t seed, bool tracing) : is_tracing(tracing), random_(seed) {}

  // SplitMix64. The standard distributions differ between libraries, and a seed must replay anywhere.
  std::int64_t below(std::int64_t limit) {
    std::uint64_t bits = random_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return static_cast<std::int64_t>((bits ^ (bits >> 31)) % static_cast<std::uint64_t>(limit));
  }
  bool one_in(std::int64_t odds) { return below(odds) == 0; }
  template <class Items>
  auto any_of(Items& items) {
    return items.empty() ? items.end() : std::next(items.begin(), below(std::ssize(items)));
  }
  // Up to `longest`, and as likely to be short as long.
  Milliseconds span(Milliseconds longest) { return below(1 + (longest >> below(5))); }
  // Between two steps of a process on a busy machine.
  Milliseconds moment() { return !calm && one_in(10) ? below(2000) : below(30); }

  std::weak_ptr<Process> spawn(Process process) {
    return agenda_.emplace(now, std::make_shared<Process>(std::move(process)))->second;
  }
  static void kill(const std::weak_ptr<Process>& process) {
    if (const auto alive = process.lock()) *alive = {};
  }
  Milliseconds next_step() const { return agenda_.empty() ? INT64_MAX : agenda_.begin()->first; }
  void step() {
    auto due = agenda_.extract(agenda_.begin());
    now = due.key();
    const Milliseconds pause = due.mapped()->step();
    due.key() = now + pause;
    if (pause >= 0) agenda_.insert(std::move(due));
  }

  template <class... Values>
  void trace(fmt::format_string<Values...> format, Values&&... values) const {
    if (is_tracing) fmt::print("{:8} {}\n", now, fmt::format(format, std::forward<Values>(values)...));
  }

  Seconds wall() const { return wall_at_zero + now / 1000; }

  const bool is_tracing;
  Milliseconds now = 1;
  Seconds wall_at_zero = 1'700'000'000;
  Milliseconds last_news = 0;  // when a wrapper last left a hint
  bool calm = false;           // the faults have stopped

 private:
  std::uint64_t random_;
  std::multimap<Milliseconds, std::shared_ptr<Process>> agenda_;
};

}  // namespace cjs::simulation
