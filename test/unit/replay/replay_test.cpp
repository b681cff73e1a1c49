#include "replay/replay.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "replay/easy_site.hpp"
#include "replay/report.hpp"

namespace cjs::replay {
namespace {

using Ids = std::vector<std::size_t>;
const Strategy kHome = {"home site", Strategy::Kind::home};
const Strategy kRace = {"race", Strategy::Kind::race};

}  // namespace

TEST_CASE("a job jumps the queue only if it cannot delay the first in line") {
  EasySite site(10);
  site.submit({0, 6, 100});
  site.submit({1, 9, 100});  // sure to start at 100, leaving 1 processor over
  site.submit({2, 2, 101});
  site.submit({3, 2, 100});
  site.submit({4, 1, 500});
  site.submit({5, 1, 500});
  CHECK(site.schedule(0) == Ids{0, 3, 4});
  site.remove(0);
  site.remove(3);
  CHECK(site.schedule(100) == Ids{1});
}

TEST_CASE("deleting the first in line lets the next start") {
  EasySite site(4);
  site.submit({0, 2, 10});
  site.submit({1, 4, 10});
  site.submit({2, 2, 50});
  CHECK(site.schedule(0) == Ids{0});
  site.remove(1);
  CHECK(site.schedule(1) == Ids{2});
}

TEST_CASE("a site's plan fills gaps without delaying an earlier job") {
  EasySite site(4);
  site.submit({0, 3, 100});
  site.schedule(0);
  site.submit({1, 4, 50});
  site.submit({2, 1, 200});
  site.submit({3, 1, 90});
  CHECK(site.plan(10) == std::map<std::size_t, std::int64_t>{{1, 100}, {2, 150}, {3, 10}});
}

TEST_CASE("estimates learn by how much a site's are too long") {
  Workload site{1};
  for (std::int64_t day = 0; day < 20; ++day) {
    site.jobs.push_back({day * 86400, 1000, 4000, 1, 1});
    site.jobs.push_back({day * 86400 + 10, 10, 10, 1, 2});
  }
  const Result result = replay({site}, kRace, {.asks_estimates = true, .sites_estimate = true});
  REQUIRE(result.estimated.size() == 20);
  CHECK(accuracy_of(result.estimated, false).median_error == 3000);
  CHECK(accuracy_of(result.estimated, true).median_error < 100);
  const Result untold = replay({site}, kRace, {.asks_estimates = true});
  CHECK(accuracy_of(untold.estimated, true).jobs == 17);
  CHECK(accuracy_of(untold.estimated, true).median_error < 10);
}

TEST_CASE("waits and slowdowns are those worked out by hand") {
  const Workload site = {1, {{0, 100, 100, 1, 1}, {0, 5, 5, 1, 1}}};
  const Result result = replay({site, {1}}, kHome, {});
  CHECK(result.followers.mean == 50);
  CHECK(result.followers.p95 == 100);
  CHECK(result.followers.mean_slowdown == (1 + 10.5) / 2);
  CHECK_THAT(as_csv({result}), Catch::EndsWith("\nhome site,followers,2,50.0,100,5.750,10.500,0,0.00000\n"));
  CHECK(replay({site, {1}}, {"", Strategy::Kind::least_loaded}, {}).followers.mean == 0);
}

TEST_CASE("on two idle sites the holder starts at once, and the loser waits at its gate") {
  const Result result = replay({{4, {{0, 100, 100, 4, 1}}}, {4}}, kRace, {.latency = 1});
  CHECK(result.followers.mean == 2);  // to prepare, and to submit
  CHECK(result.lost_starts == 1);
  CHECK(result.gate_processor_seconds == 4 * 2);  // to notice the winner, and to retire the loser
}

TEST_CASE("a racing job takes the site that frees up first, whatever was requested") {
  const Workload ends_late = {1, {{0, 1000, 1000, 1, 1}, {100, 50, 50, 1, 2}}};
  const Workload ends_early = {1, {{10, 190, 5000, 1, 3}}};
  CHECK(replay({ends_late, ends_early}, kRace, {.latency = 0}).followers.p95 == 100);
  CHECK(replay({ends_late, ends_early}, {"", Strategy::Kind::least_loaded}, {}).followers.p95 == 900);
}

TEST_CASE("a copy that starts before the holder waits at its gate until the holder has been demoted") {
  const Workload busy = {1, {{0, 1000, 1000, 1, 1}, {100, 50, 50, 1, 2}}};
  const Result result = replay({busy, {1}}, kRace, {.latency = 10});
  CHECK(result.followers.p95 == 50);                // to prepare, submit, notice the claim, demote and grant
  CHECK(result.gate_processor_seconds == 20 + 30);  // the first job's loser, and the second job's winner
}

TEST_CASE("a job has no more copies than the strategy allows") {
  const std::vector<Workload> idle = {{1, {{0, 100, 100, 1, 1}}}, {1}, {1}, {1}};
  CHECK(replay(idle, {"", Strategy::Kind::race, 2}, {}).lost_starts == 1);
  CHECK(replay(idle, kRace, {}).lost_starts == 3);
}

TEST_CASE("jobs beyond max_queued wait in their core, and keep the site busy") {
  const Workload site = {2, std::vector<LoggedJob>(200, {0, 10, 10, 2, 1})};
  const Result result = replay({site, {1}}, kRace, {.latency = 0});
  CHECK(result.followers.mean == 10 * 199 / 2.0);
  CHECK(result.lost_starts == 0);  // the other site is too small
}

TEST_CASE("a packed sweep runs each job once, in few allocations that are seldom idle") {
  const std::int64_t run = GENERATE(1, 20);  // bundled, and not
  const Workload site = {8, {{0, 4000, 4000, 8, 1}, {3700, 10, 10, 1, 1}}};
  const Conditions conditions{.latency = GENERATE(0, 1), .sweep = Sweep{160, run, 120, 1, 1}};
  const Result alone = replay({site}, kHome, conditions);
  const Result packed = replay({site}, strategies_for_sweeps().back(), conditions);
  REQUIRE(packed.sweeps.size() == 1);
  CHECK(packed.followers.jobs == 160);
  CHECK(alone.sweeps[0].first_start == 400);
  CHECK(packed.sweeps[0].first_start == 400);
  CHECK(packed.sweeps[0].last_end < alone.sweeps[0].last_end + 60);
  CHECK(packed.submissions < 50);
  CHECK(packed.idle_processor_seconds >= 0);
}

TEST_CASE("a packed sweep uses a gap that its jobs would fit, and long allocations do not") {
  // Three processors are free until 4,800, when a job that needs all four starts.
  const Workload site = {4, {{0, 4800, 4800, 1, 1}, {10, 50'000, 50'000, 4, 1}, {3700, 1, 1, 4, 1}}};
  const Conditions conditions{.sweep = Sweep{60, 20, 300, 1, 1}};
  CHECK(replay({site}, kHome, conditions).sweeps.at(0).last_end < 1200);
  CHECK(replay({site}, strategies_for_sweeps().back(), conditions).sweeps.at(0).last_end < 1200);
}

TEST_CASE("every job of a random workload starts once under every strategy") {
  const std::int64_t latency = GENERATE(0, 3, 30);
  std::mt19937 random(latency);
  const auto up_to = [&](std::int64_t limit) { return 1 + static_cast<std::int64_t>(random() % limit); };
  std::vector<Workload> sites = {{4}, {8}, {8}, {32}};
  for (Workload& site : sites) {
    for (std::int64_t time = 0; site.jobs.size() < 60; time += up_to(20) - 1) {
      site.jobs.push_back({time, up_to(100), 100, up_to(site.processors), up_to(3)});
    }
  }
  for (const Strategy& strategy : strategies_for(sites.size())) {
    // It throws on a second start, or none, and if a copy is left behind.
    const Result result = replay(sites, strategy, {60, latency});
    CHECK(result.followers.jobs + result.others.jobs == 240);
    CHECK(result.others.jobs > 0);
  }
}

}  // namespace cjs::replay
