#include "race/race.hpp"

#include <catch2/catch.hpp>

#include "race/evidence.hpp"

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

GateState running() { return {.verdict = Verdict::go, .taken_by = "a1", .sealable = false, .runs = 1}; }

GateState ended_by(Exit::Cause cause) {
  GateState gate = running();
  gate.exit = Exit{cause};
  return gate;
}

// Copy 1 runs, and copy 2 has been cleared away.
Race running_on_a() {
  Race race = queued_twice(true);
  race::apply(race, Seen{1, running()});
  race::apply(race, Cancelled{2});
  race::apply(race, Retired{2});
  return race;
}

constexpr std::int64_t kPoll = 60;

void list(Race& race, int serial, std::optional<SiteState> state) {
  race::apply(race, Listed{serial, race.find(serial)->allocation.remote_id,
                           state ? std::optional(SiteWord{*state}) : std::nullopt});
}

// So many answers about copy 1, a poll apart. No state: the id is unknown.
void reply(Race& race, int count, std::optional<SiteState> state, bool has_pulse = false) {
  for (int i = 0; i < count && race.find(1) != nullptr; ++i) {
    const Copy& copy = *race.find(1);
    race::apply(race, Answered{1,
                               copy.allocation.remote_id,
                               state ? Answered::Reply::word : Answered::Reply::unknown_id,
                               {state.value_or(SiteState::running)},
                               has_pulse ? copy.allocation.doubt.pulse + 1 : 7,
                               kPoll,
                               kPoll});
  }
}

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
  CHECK(effects(race) == Effects{{cancel, 1}, {revoke, 1}});
  race::apply(race, Cancelled{1});
  CHECK(effects(race) == Effects{{retire, 1}});
  race::apply(race, Retired{1, 204});
  CHECK(race.gate_seconds == 3);
}

TEST_CASE("the holder changes only when its ticket has been read back") {
  Race race = queued_twice(true);
  race::apply(race, Seen{2, {.claimed_by = "b1"}, 200});
  CHECK(effects(race) == Effects{{demote, 1}});

  SECTION("a reply that shows the same ticket changes nothing") {
    race::apply(race, Seen{1, {.entrusted = true}});
    CHECK(effects(race) == Effects{{demote, 1}});
  }
  SECTION("a claimant that then finds no room has cost the first copy nothing") {
    race::apply(race, Seen{1, {.ticket = 1}});
    CHECK(effects(race) == Effects{{grant, 2}});
    race::apply(race, Seen{2, {.verdict = Verdict::go, .taken_by = "b1"}});
    race::apply(race, Seen{2, {.verdict = Verdict::lose, .loss = Loss::room}});
    CHECK(effects(race).front() == Effect{entrust, 1});
  }
  SECTION("on lose the claimant is granted") {
    race::apply(race, Seen{1, {.verdict = Verdict::lose}});
    CHECK(effects(race) == Effects{{cancel, 1}, {grant, 2}});
  }
  SECTION("on go the holder has won") {
    race::apply(race, Seen{1, running()});
    CHECK(effects(race) == Effects{{cancel, 2}, {revoke, 2}});
  }
}

TEST_CASE("qdel is pending until the holder is revoked") {
  Race race = queued_twice(true);
  race::apply(race, Delete{});
  CHECK(effects(race) == Effects{{revoke, 1}, {cancel, 2}});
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

TEST_CASE("absence from listings is only a reason to ask") {
  Race race = running_on_a();
  for (int i = 0; i < 10; ++i) list(race, 1, std::nullopt);
  CHECK(effects(race) == Effects{{ask, 1}});

  SECTION("a job with a pulse runs on, whatever its scheduler says") {
    reply(race, 100, GENERATE(std::optional<SiteState>(), SiteState::ended), true);
    CHECK(effects(race) == Effects{{ask, 1}});
  }
  SECTION("a silent job that its scheduler knows is left alone") {
    reply(race, 100, SiteState::suspended);
    CHECK(effects(race).empty());
  }
  SECTION("one that is silent and denied is cancelled, collected and kept") {
    reply(race, kStalePolls, std::nullopt);
    CHECK(effects(race) == Effects{{ask, 1}});
    reply(race, 1, std::nullopt);
    CHECK(effects(race) == Effects{{seal, 1}});
    race::apply(race, Seen{1, running(), 0, true});
    CHECK(effects(race) == Effects{{cancel, 1}});
    race::apply(race, Cancelled{1});
    race::apply(race, Collected{1});
    CHECK(race.find(1)->run.kept);
  }
}

TEST_CASE("a job that was killed waits a little for its scheduler's account") {
  Race race = running_on_a();
  race::apply(race, Seen{1, ended_by(Exit::Cause::terminated)});
  CHECK(effects(race) == Effects{{ask, 1}});
  reply(race, 1, GENERATE(SiteState::ended, SiteState::running));
  CHECK(effects(race) == Effects{{collect, 1}});
}

TEST_CASE("an interrupted job is followed back into the queue, or cancelled before it is collected") {
  Race race = running_on_a();
  race::apply(race, Seen{1, ended_by(Exit::Cause::interrupted)});
  CHECK(effects(race) == Effects{{ask, 1}});
  SECTION("requeued") {
    reply(race, 1, SiteState::waiting);
    CHECK(effects(race).empty());
  }
  SECTION("ended") {
    reply(race, 1, SiteState::ended);
    race::apply(race, Seen{1, ended_by(Exit::Cause::interrupted), 0, true});
    CHECK(effects(race) == Effects{{cancel, 1}});
    race::apply(race, Cancelled{1});
    CHECK(effects(race) == Effects{{collect, 1}});
  }
}

TEST_CASE("a copy that got its go and died is forwarded again, even if its id never came") {
  Race race;
  race::apply(race, Place{"a", "/spool", true, 100});
  race::apply(race, Prepared{1, true});
  race::apply(race, Seen{1, {.verdict = Verdict::go}});
  list(race, 1, std::nullopt);
  reply(race, kStalePolls + 1, std::nullopt);
  CHECK(effects(race) == Effects{{seal, 1}});

  race::apply(race, Seen{1, {.verdict = Verdict::go}, 0, true});  // the spool cannot be written
  CHECK(effects(race) == Effects{{seal, 1}});
  race::apply(race, Seen{1, {.verdict = Verdict::lose, .loss = Loss::sealed}, 0, true});
  CHECK(race.is_open());
}

TEST_CASE("neither a full quota nor a scheduler that denies its jobs comes to count as a refusal") {
  const Loss loss = GENERATE(Loss::room, Loss::sealed);
  Race race;
  for (int serial = 1; serial <= 3 * kMaxFailedStarts; ++serial) {
    race::apply(race, Place{"a", "/spool", true, 100});
    race::apply(race, Prepared{serial, true});
    race::apply(race, Seen{serial, {.verdict = Verdict::lose, .loss = loss}});
  }
  CHECK(race.refusals.empty());
  CHECK(race.setbacks.at("a").count == 3 * kMaxFailedStarts);
}

TEST_CASE("a holder that the site holds keeps its place in the queue, but stops being the holder") {
  Race race = queued_twice(true);
  list(race, 1, SiteState::held);
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{demote, 1}});
  race::apply(race, Seen{1, {.ticket = 1}});
  CHECK(effects(race) == Effects{{entrust, 2}});
  race::apply(race, Seen{1, {.entrusted = true}});  // an old look
  CHECK(race.find(1)->is_waiting());
  CHECK_FALSE(race.find(1)->run.entrusted);
}

TEST_CASE("the copy that is likeliest to start becomes the holder, also for cjs sync") {
  Race race = queued_twice(true);
  race::apply(race, Favour{2});
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{demote, 1}});
  race::apply(race, Seen{1, {.ticket = 1}});
  CHECK(effects(race) == Effects{{entrust, 2}});
  race::apply(race, Seen{2, {.entrusted = true}});
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{cancel, 1}});
}

TEST_CASE("a frozen race starts and removes nothing, but collects what ran") {
  Race race = queued_twice(false);
  race::apply(race, Freeze{true});
  race::apply(race, Seen{1, {.claimed_by = "a1"}});
  CHECK(effects(race).empty());
  race::apply(race, Seen{1, ended_by(Exit::Cause::finished)});
  race::apply(race, Collected{1});
  CHECK(race.outcome == Outcome::collected);
  CHECK(race.find(1)->run.kept);
}

TEST_CASE("after a restore, a hold cancels no copy before its gate has been read") {
  Race race = queued_twice(false);
  race::apply(race, Freeze{true});
  race::apply(race, Freeze{false});
  race::apply(race, Withdraw{});
  CHECK(effects(race) == Effects{{revoke, 1}, {revoke, 2}});
  race::apply(race, Seen{1, running()});
  race::apply(race, Seen{2, {.verdict = Verdict::lose}});
  CHECK(race.winner() == race.find(1));
  CHECK(effects(race) == Effects{{revoke, 2}});  // the other store may have passed it on
  race::apply(race, Seen{2, {.verdict = Verdict::lose}});
  CHECK(effects(race) == Effects{{cancel, 2}});
}

TEST_CASE("of a copy that was submitted twice, the job that got in is the one to cancel") {
  Race race = queued_twice(true);
  race::apply(race, Delete{});
  race::apply(race, Seen{1, {.verdict = Verdict::go, .taken_by = "a2", .sealable = false, .runs = 1}});
  race::apply(race, Cancelled{1, "a1"});
  CHECK(race.winner()->allocation.remote_id == "a2");
  CHECK(effects(race).front() == Effect{cancel, 1});
}

TEST_CASE("a holder's directory is purged") {
  Race race = queued_twice(true);
  race::apply(race, Seen{1, {.present = false}});
  CHECK(race.holder == 1);

  SECTION("if it goes on waiting in the queue, another copy takes over") {
    reply(race, kStalePolls - 1, SiteState::waiting);
    CHECK(race.holder == 1);
    reply(race, 1, SiteState::waiting);
    CHECK(race.holder == 2);
  }
  SECTION("what is left of its files comes home") {
    race::apply(race, Seen{1, {.present = false, .has_job_files = true}});
    reply(race, 2, SiteState::ended);
    race::apply(race, Cancelled{1});
    CHECK(effects(race).front() == Effect{collect, 1});
  }
  SECTION("if it has left the queue, only qrerun repeats the job") {
    reply(race, 2, SiteState::ended);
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
    race::apply(race, Seen{serial, {.verdict = Verdict::lose, .loss = Loss::inputs}});
  }
  CHECK_THAT(race.refusals["a"], Catch::Contains("its inputs were missing"));
}

TEST_CASE("cjs sync leaves only a holder that can start by itself") {
  Race race = queued_twice(false);
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{entrust, 1}});
  race::apply(race, Seen{1, {.entrusted = true}});
  race::apply(race, Park{});
  CHECK(effects(race) == Effects{{cancel, 2}});
}

}  // namespace cjs::race
