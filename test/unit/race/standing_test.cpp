#include "race/standing.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace cjs::race;

namespace {

struct Record {
  Standings standings;
  std::int64_t now = 1000;

  void end(const std::string& cluster, int status, int times = 1, std::int64_t seconds = 1) {
    for (int count = 0; count < times; ++count) count_run(standings, {cluster, status, now - seconds, seconds}, now);
  }
  Trust trust(const std::string& cluster, const std::vector<LiveCopy>& live = {}) {
    judge(standings, live, now);
    return standings[cluster].trust;
  }
};

}  // namespace

TEST_CASE("a new cluster gets no more after one failure until its wave has shown, and none after two") {
  Record record;
  record.end("a", 127);
  CHECK(record.trust("a") == Trust::good);
  CHECK(record.trust("a", {{"a", 0}}) == Trust::doubted);
  record.end("a", 127);
  CHECK(record.trust("a") == Trust::bad);
  CHECK_FALSE(record.standings["a"].row.is_confirmed);
  record.now += 10;
  CHECK(record.trust("a", {{"b", 999}}) == Trust::bad);
  CHECK(record.standings["a"].row.is_confirmed);
}

TEST_CASE("a few failures in a wave that goes on running clear the cluster") {
  Record record;
  const std::vector<LiveCopy> wave(20, {"a", 999});
  record.end("a", 1, 4);
  CHECK(record.trust("a", wave) == Trust::doubted);
  record.now += 10;
  CHECK(record.trust("a", wave) == Trust::good);
}

TEST_CASE("a cluster that breaks is not cleared by the jobs that it had begun before") {
  Record record;
  record.end("a", 0, 50);
  record.end("a", 1, 2);
  CHECK(record.trust("a") == Trust::good);
  record.end("a", 1);
  record.end("a", 0, 1, 500);
  CHECK(record.trust("a", {{"a", 400}}) == Trust::bad);
  record.end("a", 0);
  CHECK(record.trust("a") == Trust::good);
}

TEST_CASE("a late failure is the job's own") {
  Record record;
  record.end("a", 1, 5, 61);
  CHECK(record.trust("a") == Trust::good);
}

TEST_CASE("a new submission lifts a suspicion at once, and a confirmed verdict after an hour") {
  Record record;
  record.end("a", 1, 3);
  give_another_chance(record.standings, true, record.now);
  CHECK(record.trust("a") == Trust::bad);
  give_another_chance(record.standings, false, record.now);
  CHECK(record.trust("a") == Trust::good);
  record.end("a", 1);
  record.end("b", 0);
  give_another_chance(record.standings, false, record.now + 3599);
  CHECK(record.trust("a") == Trust::bad);
  give_another_chance(record.standings, true, record.now + 3600);
  CHECK(record.trust("a") == Trust::good);
}

TEST_CASE("where some inputs fail anywhere, a sound cluster is rarely left out for good") {
  const unsigned percent = GENERATE(5U, 20U, 50U);
  std::mt19937 random(percent);
  int left_out = 0;
  for (int array = 0; array < 200; ++array) {
    Record record;
    for (int subjob = 0; subjob < 200; ++subjob) {
      const std::string cluster(1, static_cast<char>('a' + random() % 3));
      if (record.trust(cluster) != Trust::bad) record.end(cluster, random() % 100 < percent ? 1 : 0);
    }
    for (const char* cluster : {"a", "b", "c"}) left_out += record.trust(cluster) == Trust::bad ? 1 : 0;
  }
  CHECK(left_out < 600 / 20);
}
