#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

namespace cjs::replay {

// Simulated time, in seconds. What is due at the same time happens in the order in which it was planned.
class Timeline {
 public:
  std::int64_t now() const { return now_; }
  void after(std::int64_t seconds, std::function<void()> happen) {
    planned_.emplace(now_ + seconds, std::move(happen));
  }

  // Moves on to the next time at which anything is due, and lets it all happen. False if nothing is.
  bool advance() {
    if (planned_.empty()) return false;
    now_ = planned_.begin()->first;
    while (!planned_.empty() && planned_.begin()->first == now_) planned_.extract(planned_.begin()).mapped()();
    return true;
  }

 private:
  std::int64_t now_ = 0;
  std::multimap<std::int64_t, std::function<void()>> planned_;
};

}  // namespace cjs::replay
