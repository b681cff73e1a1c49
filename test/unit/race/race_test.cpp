#include "race/race.hpp"

#include <catch2/catch.hpp>

namespace cjs::race {
namespace {

using Effects = std::vector<Effect>;
using enum Action;

// Copy 1 on "a" and copy 2 on "b", both queued.
Race queued_twice(bool unattended) {
  Race race;
  for (const std::string cluster : {"a", "b"}) {
    race::apply(race, Place{cluster, "/spool", unattended, 100});
    race::apply(race, Prepared{race.last_serial, race.holder == race.last_serial});
    race::apply(race, Submitted{race.last_serial, cluster + "1", true});
  }
  return race;
}

Sight running() { return {.verdict = Verdict::go, .taken_by = "a1", .runs = 1}; }

Sight ended_by(Exit::Cause cause) {
  Sight sight = running();
  sight.exit = Exit{cause};
  return sight;
}

// Copy 1 runs, and copy 2 has been cleared away.
Race running_on_a() {
  Race race = queued_twice(true);
  race::apply(race, Seen{1, running()});
  race::apply(race, Retired{2});
  race::apply(race, Cancelled{2});
  return race;
}

void list(Race& race, int serial, Listed::As as) { race::apply(race, Listed{*race.find(serial), as}); }

}  // namespace

TEST_CASE("an entrusted holder needs nothing from the core") {
  const Race race = queued_twice(true);
  CHECK(race.holder == 1);
  CHECK(effects(race).empty());
}

TEST_CASE("on an attended race the first claim is granted, and the second waits") {
  Race race = queued_twice(false);
  CHECK(race.holder == 0);
  race::apply(race, Seen{2, {.claimed_by = "b1"}, 200});
  race::apply(race, Seen{1, {.claimed_by = "a1"}, 201});
  CHECK(effects(race) == Effects{{grant, 2}});

  race::apply(race, Seen{2, {.verdict = Verdict::go, .claimed_by = "b1"}, 202});
  CHECK(effects(race) == Effects{{retire, 1}, {cancel, 1}});
  race::apply(race, Retired{1, 204});
  CHECK(race.gate_seconds == 3);
}

TEST_CASE("the holder changes only when lose has been read back") {
  Race race = queued_twice(true);
  race::apply(race, Seen{2, {.claimed_by = "b1"}, 200});
  CHECK(effects(race) == Effects{{revoke, 1}});

  SECTION("a reply that shows no verdict changes nothing") {
    race::apply(race, Seen{1, {.entrusted = true}});
    CHECK(effects(race) == Effects{{revoke, 1}});
  }
  SECTION("on lose the claimant is granted") {
    race::apply(race, Seen{1, {.verdict = Verdict::lose}});
    CHECK(effects(race) == Effects{{retire, 1}, {cancel, 1}, {grant, 2}});
  }
  SECTION("on go the holder has won") {
    race::apply(race, Seen{1, running()});
    CHECK(effects(race) == Effects{{retire, 2}, {cancel, 2}});
  }
  SECTION("a lose written where a purge took the go does not count") {
    race::apply(race, Seen{1, {.verdict = Verdict::lose, .taken_by = "a1"}});
    REQUIRE(race.winner() != nullptr);
    CHECK(race.winner()->serial == 1);
  }
}

TEST_CASE("qdel is pending until the holder is revoked") {
  Race race = queued_twice(true);
  race::apply(race, Delete{});
  CHECK(effects(race) == Effects{{revoke, 1}, {retire, 2}, {cancel, 2}});
  CHECK_FALSE(race.is_decided());

  SECTION("in time") {
    race::apply(race, Seen{1, {.verdict = Verdict::lose}});
    CHECK(race.is_decided());
  }
  SECTION("too late: the job is stopped and its results are collected") {
    race::apply(race, Seen{1, running()});
    CHECK(effects(race).front() == Effect{cancel, 1});
    race::apply(race, Cancelled{1});
    race::apply(race, Seen{1, ended_by(Exit::Cause::interrupted)});
    CHECK(effects(race).front() == Effect{collect, 1});
  }
}

TEST_CASE("a directory is retired only after its results are home") {
  Race race = running_on_a();
  race::apply(race, Seen{1, ended_by(Exit::Cause::finished)});
  CHECK(effects(race) == Effects{{collect, 1}});
  race::apply(race, Collected{1});
  CHECK(race.outcome == Outcome::collected);
  CHECK(effects(race) == Effects{{retire, 1}});
  race::apply(race, Retired{1});
  CHECK(race.copies.empty());
}

TEST_CASE("one listing without a running job proves nothing") {
  Race race = running_on_a();
  list(race, 1, Listed::As::absent);
  CHECK(effects(race).empty());
  list(race, 1, Listed::As::absent);
  CHECK(effects(race) == Effects{{seal, 1}});
}

TEST_CASE("an interrupted job that one listing missed is cancelled before it is collected") {
  Race race = running_on_a();
  race::apply(race, Seen{1, ended_by(Exit::Cause::interrupted)});
  CHECK(effects(race).empty());
  list(race, 1, Listed::As::absent);
  race::apply(race, Seen{1, ended_by(Exit::Cause::interrupted), 0, true});
  CHECK(effects(race) == Effects{{cancel, 1}});
  race::apply(race, Cancelled{1});
  CHECK(effects(race) == Effects{{collect, 1}});
}

TEST_CASE("a copy that wrote its own go and died is forwarded again, even if its id never came") {
  Race race;
  race::apply(race, Place{"a", "/spool", true, 100});
  race::apply(race, Prepared{1, true});
  race::apply(race, Seen{1, {.verdict = Verdict::go}});
  list(race, 1, Listed::As::absent);
  list(race, 1, Listed::As::absent);
  CHECK(effects(race) == Effects{{seal, 1}});

  race::apply(race, Seen{1, {.verdict = Verdict::go}, 0, true});  // the disk was too full for the seal
  CHECK(effects(race) == Effects{{seal, 1}});
  race::apply(race, Seen{1, {.verdict = Verdict::go, .sealed = true}, 0, true});
  CHECK(race.is_open());
}

TEST_CASE("of a copy that was submitted twice, the job that got in is the one to cancel") {
  Race race = queued_twice(true);
  race::apply(race, Delete{});
  race::apply(race, Seen{1, {.verdict = Verdict::go, .taken_by = "a2", .runs = 1}});
  race::apply(race, Cancelled{1, "a1"});
  CHECK(race.winner()->remote_id == "a2");
  CHECK(effects(race).front() == Effect{cancel, 1});
}

TEST_CASE("a holder's directory is purged") {
  Race race = queued_twice(true);
  race::apply(race, Seen{1, {.present = false}});
  CHECK(race.holder == 1);

  SECTION("if it still waits in the queue, another copy takes over") {
    list(race, 1, Listed::As::waiting);
    CHECK(race.holder == 2);
  }
  SECTION("if it has left the queue, only qrerun repeats the job") {
    list(race, 1, Listed::As::absent);
    list(race, 1, Listed::As::absent);
    CHECK(race.outcome == Outcome::unknown);
    CHECK_FALSE(race.has_live_copy());
    race::apply(race, Rerun{});
    CHECK(race.is_open());
  }
}

TEST_CASE("an evicted job runs again only if it is rerunnable") {
  Race race = running_on_a();
  race.rerunnable = GENERATE(true, false);
  race::apply(race, Seen{1, ended_by(Exit::Cause::evicted)});
  race::apply(race, Collected{1});
  CHECK(race.is_open() == race.rerunnable);
}

TEST_CASE("a cluster on which every start fails comes to count as refusing the job") {
  Race race;
  for (int serial = 1; serial <= kMaxFailedStarts; ++serial) {
    CHECK(race.refusals.empty());
    race::apply(race, Place{"a", "/spool", true, 100});
    race::apply(race, Prepared{serial, true});
    race::apply(race, Seen{serial, {.lacked_inputs = true, .verdict = Verdict::lose}});
  }
  CHECK_THAT(race.refusals["a"], Catch::Contains("its inputs were missing"));
}

TEST_CASE("cjs sync leaves only a holder that can start by itself") {
  Race race = queued_twice(false);
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{entrust, 1}});
  race::apply(race, Seen{1, {.entrusted = true}});
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{retire, 2}, {cancel, 2}});
}

}  // namespace cjs::race
