#include <random>

#include "bank/pricing.hpp"
#include "fixture.hpp"

namespace cjs {

using Catch::Contains;

TEST_CASE_METHOD(TestBank, "16 CPUs for an hour reserve 57,600, and 1,234 s cost 19,744, however often it is said") {
  open("main", "100000", "2030-12-31", false);
  Config config{.clusters = {{.name = "a"}, {.name = "b"}, {.name = "c"}}};
  JobDetails job{.row = {.id = {7}, .cluster = "b"}, .walltime_used = 1234, .gate_seconds = 9};
  job.spec.resources = {.chunks = {{.count = 2, .cpus = 8}}, .walltime = 3600};
  const ReservationRequest asked = reservation_request({7}, job.spec, config, {"a", "b", "c"});
  for (int i = 0; i < 2; ++i) apply_booking(bank.reserve("olga", asked), asked, config, job.spec);
  CHECK(amount("main", "reserved") == 57'600);
  CHECK(amount("main") == 360'000'000 - 57'600);

  for (int i = 0; i < 3; ++i) bank.settle("olga", usage_of(job, config));
  CHECK(amount("main", "spent") == 19'744);
  CHECK(amount("main") == 359'980'256);
  CHECK(amount("main", "gate_seconds") == 9);
  CHECK(column(admin({.action = "statement", .account = "main"}), "amount") ==
        Words{"360000000", "-57600", "57600", "-19744"});
}

TEST_CASE_METHOD(TestBank, "a job reserves at the dearest cluster where its account is valid, and pays the winner's") {
  admin({.action = "open",
         .account = "m",
         .names = {"a=p1", "b=p2"},
         .owner = "olga",
         .hours = "99",
         .until = "2031-01-01"});
  Config config{.clusters = {{.name = "a", .cpu_rate_milli = 333},
                             {.name = "b", .cpu_rate_milli = 1500, .gpu_rate_milli = 10'000},
                             {.name = "c", .cpu_rate_milli = 900'000}}};
  JobDetails job{.row = {.id = {1}, .cluster = "a"}, .walltime_used = 10};
  job.spec.resources = {.chunks = {{.cpus = 2, .gpus = 1}}, .walltime = 100};
  const ReservationRequest asked = reservation_request({1}, job.spec, config, {"a", "b", "c"});
  apply_booking(bank.reserve("olga", asked), asked, config, job.spec);
  CHECK(job.spec.cluster_accounts == StringMap{{"a", "p1"}, {"b", "p2"}});
  CHECK(amount("m", "reserved") == 1300);
  bank.settle("olga", usage_of(job, config));
  CHECK(amount("m", "spent") == 7);  // 6.66, rounded up
  CHECK_THROWS_WITH(bank.reserve("olga", reservation_request({2}, job.spec, config, {"c"})),
                    Contains("valid on no cluster"));
}

TEST_CASE("an account with no project codes goes by each cluster's entry") {
  const Config config{.clusters = {{.name = "a", .accounts = {{"m", "x"}}},
                                   {.name = "b", .account = "y"},
                                   {"c"},
                                   {.name = "d", .accounts = {{"*", "z"}}}}};
  JobSpec job;
  apply_booking({"m"}, reservation_request({1}, job, config, {"a", "b", "c", "d"}), config, job);
  CHECK(job.cluster_accounts == StringMap{{"a", "x"}, {"b", "y"}, {"c", ""}, {"d", "z"}});
}

TEST_CASE_METHOD(TestBank, "with no accounts, and for a user who has none, -A passes through") {
  CHECK(submit(1, 1, "anything").empty());
  open_family();
  CHECK(bank.reserve("otto", request(2, 1, "anything")).account.empty());
  CHECK(bank.reserve("otto", request(2, 1)).account.empty());
  CHECK_THROWS_WITH(bank.reserve("otto", request(2, 1, "main")), "you have no account 'main'");
  CHECK_THROWS_WITH(submit(3, 20, "mian"), "you have no account 'mian'; with -A you can charge late or main");
}

TEST_CASE_METHOD(TestBank, "the account that ends first and can pay takes over, and stays the default") {
  open_family();
  CHECK(submit(1, 95) == "main");
  CHECK(submit(2, 8) == "soon");
  CHECK(submit(3, 1) == "soon");
  CHECK(submit(4, 4) == "late");  // main could pay too, and ends the same day, but is not free
  CHECK(shown("late", "default") == "yes");
  CHECK_THROWS_WITH(submit(5, 47), Contains("no time left") && Contains("late has 165,600 CPU-seconds left"));
  CHECK_THROWS_WITH(submit(5, 2, "soon"), Contains("soon has 3,600 CPU-seconds left and the job needs 7,200"));
  CHECK(shown("late", "default") == "yes");
  CHECK_THAT(column(admin({.action = "history"}), "change").back(), Contains("from soon to late"));
  CHECK(std::ranges::count(notices, "jobs are now charged to late", &Notice::subject) == 1);
}

TEST_CASE_METHOD(TestBank, "an expired default is replaced, and the main account lasts as long as its family") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  time += 60 * 86400;
  CHECK_THROWS_WITH(submit(1, 1, "soon"), Contains("expired on 2030-07-31"));
  SECTION("by the next job") { CHECK(submit(1, 1) == "late"); }
  SECTION("by the next look") { CHECK(shown("late", "default") == "yes"); }
  time += 200 * 86400;
  CHECK(submit(2, 1, "main") == "main");
  time += 200 * 86400;
  CHECK_THROWS_WITH(submit(3, 1), Contains("main expired on 2031-06-30"));
}

TEST_CASE_METHOD(TestBank, "the owner is warned once for each time an account runs low") {
  open("main", "100", "2030-12-31", false);
  submit(1, 90);
  CHECK(notices.empty());
  submit(2, 1);
  submit(3, 1);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].user == "olga");
  CHECK(as("olga", {.action = "show"}).warnings == Words{"your default account main is running low"});
  admin({.action = "deposit", .account = "main", .hours = "100"});
  submit(4, 100);
  CHECK(notices.size() == 2);
}

TEST_CASE_METHOD(TestBank, "a changed job moves its reservation, and a refused change leaves it") {
  open_family();
  submit(1, 100);
  CHECK(submit(1, 60, "main") == "main");
  CHECK(amount("main", "reserved") == 60 * 3600);
  CHECK_THROWS(submit(1, 60, "late"));
  CHECK(amount("main", "reserved") == 60 * 3600);
  submit(1, 50, "late");
  CHECK(amount("main", "reserved") == 0);
  CHECK(amount("late") == 0);
}

TEST_CASE_METHOD(TestBank, "an array is charged subjob by subjob") {
  open("main", "100", "2030-12-31", false);
  ReservationRequest array = request(1, 2);
  array.parts = 10;
  bank.reserve("olga", array);
  for (const int index : {3, 4, 3}) bank.settle("olga", {"store", {1, index}, "main", "a", 2000, 100});
  bank.reserve("olga", array);
  CHECK(amount("main", "reserved") == 8 * 7200);
  bank.settle("olga", {"store", {1, JobId::kWholeArray}, "main", "a", 2000, 200});
  CHECK(amount("main", "reserved") == 0);
  CHECK(amount("main", "spent") == 400);

  admin({.action = "refund", .account = "main", .job = "1[3].mars"});
  CHECK(amount("main", "spent") == 200);
  admin({.action = "refund", .account = "main", .job = "1[]"});
  CHECK_THROWS_WITH(admin({.action = "refund", .account = "main", .job = "1[4]"}), Contains("no charge"));
}

TEST_CASE_METHOD(TestBank, "a job rerun after it finished pays for the new run only") {
  open("main", "100", "2030-12-31", false);
  submit(1, 1);
  bank.settle("olga", {"store", {1}, "main", "a", 1000, 100});
  submit(1, 1, "main");
  bank.settle("olga", {"store", {1}, "main", "a", 1000, 100, 0, false});
  CHECK(amount("main", "reserved") == 3600);
  bank.settle("olga", {"store", {1}, "main", "a", 2000, 130});
  CHECK(amount("main") == 360'000 - 160);
}

TEST_CASE_METHOD(TestBank, "a job with no walltime reserves an hour and pays for all that it used") {
  open("main", "2", "2030-12-31", false);
  bank.reserve("olga", {"store", 1, "", 1, 0, {{"a", 1000}}});
  CHECK(amount("main", "reserved") == 3600);
  bank.settle("olga", {"store", {1}, "main", "a", 1000, 9000});
  CHECK(amount("main") == -1800);
  CHECK(shown("main", "state") == "overdrawn");
}

TEST_CASE_METHOD(TestBank, "no one settles another's job, or charges an account that never admitted theirs") {
  open_family();
  submit(1, 1);
  bank.settle("otto", {"store", {1}, "main", "a", 1000, 100});
  CHECK(amount("main", "reserved") == 3600);
  bank.settle("olga", {"store", {1}, "late", "a", 1000, 100});
  CHECK(amount("main", "spent") + amount("late", "spent") == 0);
}

TEST_CASE_METHOD(TestBank, "absurd amounts are refused, not wrapped round") {
  open("main", "100", "2030-12-31", false);
  CHECK_THROWS_WITH(bank.reserve("olga", {"store", 1, "", kMaxSubjobs, INT64_MAX, {{"a", INT64_MAX}}}),
                    Contains("no time left"));
  CHECK_THROWS(bank.reserve("olga", {"store", 1, "", 1, 10, {{"a", -5}}}));
  CHECK_THROWS(bank.reserve("olga", {"store", 1, "", -1, 10, {{"a", 5}}}));
  submit(1, 1);
  CHECK_THROWS(bank.settle("olga", {"store", {1}, "main", "a", -1000, 10}));
  CHECK_THROWS(bank.settle("olga", {"store", {1}, "main", "a", INT64_MAX, kMaxAmount}));
  CHECK(amount("main") == 99 * 3600);
}

TEST_CASE_METHOD(TestBank, "whatever is repeated or refused, the ledger balances and agrees with a plain tally") {
  open_family();
  std::mt19937 random(GENERATE(1, 2, 3));
  std::map<std::string, Amount> spent;
  std::vector<Usage> unfinished;
  std::vector<Usage> finished;
  const Words ids{"main", "soon", "late", "empty"};
  for (std::int64_t number = 1; number < 300; ++number) {
    const std::int64_t cpus = 1 + static_cast<std::int64_t>(random() % 9);
    try {
      if (random() % 9 == 0) as("olga", {.action = "use", .account = ids[random() % 4]});
      const std::string account = submit(number, cpus, random() % 3 == 0 ? ids[random() % 4] : "");
      unfinished.push_back({"store", {number}, account, "a", cpus * 1000, static_cast<Seconds>(random() % 900)});
    } catch (const Error&) {
      // Out of time, for now.
    }
    if (!unfinished.empty() && random() % 5 != 0) {
      std::swap(unfinished[random() % unfinished.size()], unfinished.back());
      finished.push_back(unfinished.back());
      unfinished.pop_back();
      spent[finished.back().account] += finished.back().rate / 1000 * finished.back().seconds;
      bank.settle("olga", finished.back());
    }
    if (!finished.empty()) bank.settle("olga", finished[random() % finished.size()]);
  }
  CHECK(finished.size() > 50);
  for (const std::string& id : ids) {
    CHECK(amount(id, "spent") == spent[id]);
    CHECK(amount(id) >= 0);
  }
  CHECK(bank.reserved_jobs("olga", "store").size() == unfinished.size());
  CHECK_NOTHROW(admin({.action = "audit"}));
}

TEST_CASE("the journal cannot be rewritten, and the audit finds totals that were") {
  Database database(":memory:", {Ledger::kSchema});
  Ledger ledger(database);
  ledger.post({.account = "a", .amount = 5});
  CHECK_THROWS_WITH(database.run("UPDATE entries SET amount = 6"), Contains("append-only"));
  CHECK_THROWS_WITH(database.run("DELETE FROM entries"), Contains("append-only"));
  CHECK(ledger.audit().faults.empty());
  database.run("UPDATE balances SET available = 6");
  database.run("INSERT INTO reservations VALUES (1, 'u', 's', 'a', 1, 1)");
  CHECK(ledger.audit().faults.size() == 2);
}

}  // namespace cjs
