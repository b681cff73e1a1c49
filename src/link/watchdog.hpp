// Tells a frozen link from an idle or busy one. Pure; times are in seconds, on a clock that runs during sleep.
#pragma once

#include <algorithm>

namespace cjs {

class Watchdog {
 public:
  enum class Verdict { fine, ping, line_dead, agent_stuck };
  struct Signs {
    bool line = false;     // something has come from the far end, if only from its SSH server
    bool agent = false;    // the agent has read or written
    bool waiting = false;  // a request is unanswered
  };

  Watchdog(double patience, double time) : patience_(patience), last_look_(time) {}

  // The longest that may pass between looks.
  double interval() const { return std::clamp(patience_ / 30, 0.5, 2.0); }

  Verdict look(double time, Signs signs) {
    const double passed = time - last_look_;
    last_look_ = time;
    if (passed > kSleepSeconds) {
      // We were not listening, so the silence proves nothing. But few connections survive it: ask, and wait less.
      line_quiet_ = patience_ * 3 / 4;
      next_ping_ = 0;
    } else {
      line_quiet_ += passed;
      agent_quiet_ += passed;
    }
    if (signs.agent || !signs.waiting) agent_quiet_ = 0;
    if (signs.agent || signs.line) {
      line_quiet_ = 0;
      next_ping_ = 0;
    }

    if (line_quiet_ >= patience_) return Verdict::line_dead;
    // A file system that stalls for minutes is common, and a new login may cost the user a code.
    if (agent_quiet_ >= 10 * patience_) return Verdict::agent_stuck;
    if (line_quiet_ < std::max(next_ping_, patience_ / 3)) return Verdict::fine;
    next_ping_ = line_quiet_ + patience_ / 12;
    return Verdict::ping;
  }

 private:
  static constexpr double kSleepSeconds = 5;

  double patience_;
  double last_look_;
  double line_quiet_ = 0;
  double agent_quiet_ = 0;
  double next_ping_ = 0;
};

}  // namespace cjs
