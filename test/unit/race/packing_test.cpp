#include "race/packing.hpp"

#include <catch2/catch.hpp>
#include <numeric>
#include <random>

namespace cjs::race {
namespace {

using Counts = std::vector<std::int64_t>;

Share working(std::int64_t slots, std::int64_t busy, std::int64_t offers) {
  return {.is_open = true, .slots = slots, .busy_slots = busy, .offers = offers};
}

Share waiting(std::int64_t offers) { return {.is_open = true, .coming_slots = 4, .offers = offers}; }

}  // namespace

TEST_CASE("only subjobs that have been seen to be quick are bundled, and less so towards the end") {
  CHECK(bundle_size({.slots = 8}, 10'000, 128) == 1);
  CHECK(bundle_size({.pace_ms = 5000, .slots = 8}, 10'000, 128) == 1);
  CHECK(bundle_size({.pace_ms = 100, .slots = 8}, 10'000, 128) == 40);
  CHECK(bundle_size({.pace_ms = 5, .slots = 8}, 10'000, 128) == 128);
  CHECK(bundle_size({.pace_ms = 100, .slots = 8}, 160, 128) == 10);
}

TEST_CASE("a runner is asked for only if it would find work") {
  CHECK(runners_of_use({.unstarted = 20}) == 20);
  CHECK(runners_of_use({.unstarted = 3, .pace_ms = 60'000, .slots = 8, .idle_slots = 3}) == 0);
  CHECK(runners_of_use({.unstarted = 5000, .pace_ms = 5, .slots = 8}) == 0);
  CHECK(runners_of_use({.unstarted = 100, .pace_ms = 2000, .slots = 8}) == 42);
}

TEST_CASE("a runner is no longer than its work, and the first is barely longer than a job") {
  CHECK(spare_seconds({.unstarted = 100'000}, 600, true) == 60);
  CHECK(spare_seconds({.unstarted = 100'000}, 600, false) == kMostSpareSeconds);
  CHECK(spare_seconds({.unstarted = 32}, 600, false) == 1200);
  CHECK(spare_seconds({.unstarted = 1000, .pace_ms = 10, .slots = 8}, 60, false) == 60);
}

TEST_CASE("runners widen only where many have started and much is left") {
  const Workload much{.unstarted = 100'000, .pace_ms = 5000, .slots = 64};
  CHECK(runner_slots(much, working(8, 8, 8)) == 1);
  CHECK(runner_slots(much, working(64, 64, 64)) == 8);
  CHECK(runner_slots({.unstarted = 200, .pace_ms = 5000, .slots = 64}, working(64, 64, 64)) == 1);
}

TEST_CASE("idle slots are fed first, then busy ones, then queues") {
  CHECK(next_to_feed({waiting(0), working(4, 4, 1), working(4, 1, 2)}, false) == 2);
  CHECK(next_to_feed({waiting(0), working(4, 4, 1)}, false) == 1);
  CHECK(next_to_feed({waiting(0), working(4, 4, 4)}, false) == 0);
  CHECK_FALSE(next_to_feed({waiting(4), working(4, 4, 4)}, false));
  CHECK(next_to_feed({waiting(4)}, true) == 0);
}

TEST_CASE("slots are offered two seconds of quick jobs") {
  const auto is_fed = [](std::int64_t pace_ms, std::int64_t offers) {
    const Share share{
        .is_open = true, .slots = 4, .busy_slots = 4, .offers = offers, .offered_jobs = offers, .pace_ms = pace_ms};
    return next_to_feed({share}, false).has_value();
  };
  CHECK_FALSE(is_fed(5000, 4));
  CHECK(is_fed(500, 15));
  CHECK_FALSE(is_fed(500, 16));
  CHECK_FALSE(is_fed(1, 32));
}

TEST_CASE("offers leave a queue for slots that would run dry") {
  CHECK(offers_to_move({waiting(4), working(2, 2, 0)}, 0) == Counts{2, 0});
  CHECK(offers_to_move({waiting(4), working(2, 2, 0)}, 2) == Counts{0, 0});
  CHECK(offers_to_move({working(2, 2, 1), working(2, 2, 0)}, 0) == Counts{0, 0});
  CHECK(offers_to_move({working(2, 2, 1), working(2, 1, 0)}, 0) == Counts{1, 0});
  CHECK(offers_to_move({waiting(4), waiting(0)}, 0) == Counts{1, 0});
}

TEST_CASE("offers that have been moved stay where they are") {
  std::mt19937 random(19);
  const auto up_to = [&](std::int64_t most) { return static_cast<std::int64_t>(random() % (most + 1)); };
  for (int round = 0; round < 5000; ++round) {
    std::vector<Share> shares;
    for (int count = 0; count < 3; ++count) {
      const std::int64_t slots = up_to(3);
      shares.push_back(slots == 0 ? waiting(up_to(4)) : working(slots, up_to(slots), up_to(5)));
    }
    const Counts moved = offers_to_move(shares, 0);
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i].offers -= moved[i];
    for (auto left = std::reduce(moved.begin(), moved.end()); left > 0; --left)
      ++shares.at(next_to_feed(shares, false).value()).offers;
    REQUIRE(offers_to_move(shares, 0) == Counts{0, 0, 0});
  }
}

}  // namespace cjs::race
