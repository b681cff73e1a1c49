// The pacer and the watchdog, on a made-up clock.
#include <catch2/catch.hpp>

#include "link/pacer.hpp"
#include "link/watchdog.hpp"

namespace cjs::test {
namespace {

struct ModelTransfer {
  double line_use = 0;
  double longest_wait = 0;  // of a request sent just behind a piece, beyond the round trip
};

// Twenty seconds to settle on a line of `first_rate`, forty more on one of `rate`, and twenty that are measured.
ModelTransfer model_transfer(double first_rate, double rate, double round_trip, bool upload) {
  Pacer pacer(round_trip);
  std::deque<std::pair<double, std::size_t>> replies;
  ModelTransfer result;
  double line_free = 0;
  for (double time = 0; time < 80;) {
    const auto next = pacer.next_send_time();
    if (!next || (!replies.empty() && replies.front().first <= *next)) {
      time = std::max(time, replies.front().first);
      pacer.answered(time, upload ? 0 : replies.front().second);
      replies.pop_front();
      continue;
    }
    time = std::max(time, *next);
    const std::size_t bytes = pacer.piece_bytes();
    const double busy = static_cast<double>(bytes) / (time < 20 ? first_rate : rate);
    pacer.sent(time, upload ? bytes : 0);
    line_free = std::max(line_free, time) + busy;
    replies.emplace_back(line_free + round_trip, bytes);
    if (time < 60) continue;
    result.line_use += busy / 20;
    result.longest_wait = std::max(result.longest_wait, line_free - time);
  }
  return result;
}

// The time of the first such verdict, with the same signs every half second.
double time_of(Watchdog& watchdog, double from, Watchdog::Verdict verdict, Watchdog::Signs signs) {
  for (int step = 1; step < 10'000; ++step) {
    if (watchdog.look(from + step * 0.5, signs) == verdict) return from + step * 0.5;
  }
  return -1;
}

}  // namespace

TEST_CASE("pieces fill any line, and a request waits behind little") {
  const double rate = GENERATE(0.34e6, 3e6, 100e6, 1e9);
  const double first_rate = GENERATE(0.34e6, 20e6);
  const double round_trip = GENERATE(0.001, 0.05, 0.3);
  const bool upload = GENERATE(false, true);
  CAPTURE(rate, first_rate, round_trip, upload);
  if (rate > 200e6 && round_trip > 0.01) return;  // more than the largest pieces can keep full
  const ModelTransfer transfer = model_transfer(first_rate, rate, round_trip, upload);
  CHECK(transfer.line_use > 0.95);
  CHECK(transfer.longest_wait < std::max(0.06, Pacer::kUnitBytes / rate) + 0.05);
}

TEST_CASE("the watchdog tells a dead line from a busy agent") {
  using enum Watchdog::Verdict;
  Watchdog watchdog(60, 0);
  SECTION("silence is asked about, and then given up on") {
    CHECK(time_of(watchdog, 0, ping, {}) == 20);
    CHECK(time_of(watchdog, 20, line_dead, {.waiting = true}) == 60);
  }
  SECTION("a server that answers earns its agent time") {
    CHECK(time_of(watchdog, 0, agent_stuck, {.line = true, .waiting = true}) == 600);
  }
  SECTION("an idle link stands") { CHECK(time_of(watchdog, 0, agent_stuck, {.line = true}) == -1); }
  SECTION("after a night's sleep it asks at once, and does not wait long") {
    CHECK(watchdog.look(30'000, {}) == ping);
    CHECK(time_of(watchdog, 30'000, line_dead, {.waiting = true}) == 30'015);
  }
  SECTION("a link that survived the sleep is kept") {
    CHECK(watchdog.look(30'000, {.waiting = true}) == ping);
    CHECK(watchdog.look(30'001, {.agent = true}) == fine);
    CHECK(time_of(watchdog, 30'001, ping, {}) == 30'021);
  }
}

}  // namespace cjs::test
