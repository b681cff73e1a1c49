#include "race/placement.hpp"

#include <catch2/catch.hpp>

namespace cjs::race {
namespace {

using Plan = std::vector<Placement>;

constexpr std::int64_t kNow = 1000;
const Load kIdle = {.room = 100};
const Candidate kNewJob = {.allowed = {0, 1}};

}  // namespace

TEST_CASE("first copies are dealt out, and further ones queue behind them in the opposite order") {
  CHECK(place({kIdle, kIdle}, {kNewJob, kNewJob, kNewJob}, {kNow}) ==
        Plan{{0, 0}, {1, 1}, {2, 0}, {2, 1}, {1, 0}, {0, 1}});
}

TEST_CASE("the first copy goes where the wait looks shortest") {
  const Policy one_copy = {kNow, 1};
  CHECK(place({{.room = 9, .others_waiting = 5}, kIdle}, {kNewJob}, one_copy) == Plan{{0, 1}});
  CHECK(place({{.room = 9, .stalled = true}, {.room = 9, .waiting = 5}}, {kNewJob}, one_copy) == Plan{{0, 1}});
}

TEST_CASE("an exclusive job has a host to itself") {
  const Load host = {.room = 4, .free_cpus = 4};
  const Candidate plain = {.allowed = {0}};
  const Candidate exclusive = {.allowed = {0}, .is_exclusive = true};
  CHECK(place({host}, {exclusive, plain}, {kNow}) == Plan{{0, 0}});
  CHECK(place({host}, {plain, exclusive, plain}, {kNow}) == Plan{{0, 0}, {2, 0}});
}

TEST_CASE("a cluster gets no more copies than it has room for") {
  CHECK(place({{.room = 1}, {.room = 0}}, {kNewJob, kNewJob}, {kNow}) == Plan{{0, 0}});
}

TEST_CASE("during a burst only jobs that have waited a while get further copies") {
  const Candidate older = {.allowed = {1}, .copies = 1, .placed_at = kNow - kBurstSeconds};
  CHECK(place({kIdle, kIdle}, {older, kNewJob}, {.now = kNow, .burst = true}) == Plan{{1, 0}, {0, 1}});
}

TEST_CASE("a job that later ones have overtaken comes before first copies") {
  const Candidate overtaken = {.allowed = {1}, .copies = 1, .placed_at = 100};
  CHECK(place({{.room = 0}, {.room = 1, .newest_started = 900}}, {overtaken, kNewJob}, {kNow}) == Plan{{0, 1}});
  CHECK(place({{.room = 0}, {.room = 1, .newest_started = 100}}, {overtaken, kNewJob}, {kNow}) == Plan{{1, 1}});
}

TEST_CASE("a host takes what fits now, and such a job gets no other copy") {
  const Load host = {.room = 100, .free_cpus = 1};
  CHECK(place({kIdle, host}, {kNewJob, kNewJob}, {kNow}) == Plan{{0, 1}, {1, 0}});
}

TEST_CASE("a host whose window will close takes only jobs that end in time or can be put back") {
  const Load host = {.room = 100, .free_cpus = 8, .open_seconds = 600};
  CHECK(place({host}, {{.allowed = {0}, .walltime = 600}}, {kNow}).size() == 1);
  CHECK(place({host}, {{.allowed = {0}, .walltime = 601}}, {kNow}).empty());
  CHECK(place({host}, {{.allowed = {0}}}, {kNow}).size() == 1);
  CHECK(place({host}, {{.allowed = {0}, .rerunnable = false}}, {kNow}).empty());
}

}  // namespace cjs::race
