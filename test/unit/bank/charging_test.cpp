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

  for (int i = 0; i < 3; ++i) settle("olga", usage_of(job, config));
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
  settle("olga", usage_of(job, config));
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

TEST_CASE_METHOD(TestBank, "a job that the default cannot cover goes alone to the account that ends first") {
  open_family();
  CHECK(submit(1, 95) == "main");
  settle("olga", {"store", {1}, "main", "a", 95'000, 3600});
  notices.clear();
  CHECK(submit(2, 8) == "soon");
  CHECK(submit(3, 1) == "main");
  CHECK(submit(4, 6) == "late");
  CHECK_THROWS_WITH(submit(5, 47),
                    Contains("no time left") &&
                        Contains("late has 180,000 CPU-seconds left, of which unfinished jobs have reserved 21,600"));
  CHECK(shown("main", "default") == "yes");
  CHECK_THAT(column(admin({.action = "history"}), "change").back(), Contains("a job of olga went to soon"));
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].subject == "a job is charged to soon");
}

TEST_CASE_METHOD(TestBank, "a grant stays the default until it is spent") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  CHECK(submit(1, 10) == "soon");
  ReservationRequest coded = request(2, 1);
  coded.has_site_names = true;
  CHECK(bank.reserve("olga", coded).account == "late");  // main ends the same day, but is not free
  CHECK(shown("soon", "state") == "reserved");
  settle("olga", {"store", {1}, "soon", "a", 10'000, 1800});
  CHECK(submit(3, 5) == "soon");
  settle("olga", {"store", {3}, "soon", "a", 5000, 3600});
  CHECK(shown("late", "default") == "yes");
  CHECK(std::ranges::count(notices, "jobs are now charged to late", &Notice::subject) == 1);
}

TEST_CASE_METHOD(TestBank, "what can wait does so for reserved time, and never for time that is not there") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  submit(1, 9);
  const auto step = [&](std::int64_t number, std::int64_t cpu_hours, const std::string& account = "") {
    ReservationRequest asked = request(number, cpu_hours, account);
    asked.can_wait = true;
    return bank.reserve("olga", asked);
  };
  CHECK_THAT(step(2, 2).wait, Contains("account soon has 36,000 CPU-seconds left, of which unfinished jobs"));
  CHECK_FALSE(step(2, 2, "soon").wait.empty());
  CHECK_THROWS(step(2, 11, "soon"));
  CHECK(step(3, 40).account == "late");
  CHECK_THAT(step(4, 11).wait, Contains("account late"));
  settle("olga", {"store", {1}, "soon", "a", 9000, 1});
  CHECK(step(2, 2).account == "soon");
  CHECK(amount("main", "reserved") == 0);
}

TEST_CASE_METHOD(TestBank, "jobs with no walltime stay on the default, and the next account pays what that cannot") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  const ReservationRequest array{"store", 1, "", 40, 0, {{"a", 1000}}};
  CHECK(bank.reserve("olga", array).account == "soon");
  ReservationRequest altered = array;
  altered.account = "soon";
  CHECK(bank.reserve("olga", altered).account == "soon");
  CHECK(amount("late", "reserved") == 40 * 3600);
  for (int twice = 0; twice < 2; ++twice) {
    for (std::int64_t index = 0; index < 40; ++index) settle("olga", {"store", {1, index}, "soon", "a", 1000, 1100});
  }
  CHECK(amount("soon") == 0);
  CHECK(amount("late", "spent") == 44'000 - 36'000);
  CHECK(amount("late", "reserved") == 0);
  CHECK(column(admin({.action = "totals", .by = "user"}), "jobs") == Words{"40"});
  CHECK_NOTHROW(admin({.action = "audit"}));
}

TEST_CASE_METHOD(TestBank, "a job with a walltime that another account backs takes no time that is reserved") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  for (const std::int64_t number : {1, 2, 3}) CHECK(submit(number, 10) == "soon");
  const auto end = [&](std::int64_t number) {
    settle("olga", {.store = "store",
                    .id = {number},
                    .account = "soon",
                    .cluster = "a",
                    .rate = 10'000,
                    .seconds = 1,
                    .has_walltime = true});
  };
  for (const std::int64_t number : {2, 1, 3}) end(number);
  CHECK(amount("late", "spent") == 10);
  CHECK(amount("soon", "spent") == 20);
}

TEST_CASE_METHOD(TestBank, "a trial gets the answer and leaves no trace") {
  open_family();
  ReservationRequest asked = request(0, 30);
  asked.is_trial = asked.has_site_names = true;
  submit(1, 100);
  const auto changes = admin({.action = "history"}).table.rows;
  CHECK(bank.reserve("olga", asked).account == "late");
  CHECK(amount("late", "reserved") == 0);
  CHECK(admin({.action = "history"}).table.rows == changes);
  CHECK(notices.empty());
}

TEST_CASE_METHOD(TestBank, "a pipeline pays as it goes, follows the default, and stops when nothing is left") {
  open("main", "1", "2030-12-31", false);
  open("grant", "1", "2030-07-31");
  admin({.action = "family", .account = "main", .names = {"grant"}, .first_default = "grant"});
  const auto read = [&](std::int64_t pc1, std::int64_t pc2) {
    return bank.meter("olga", {"store", 3, "", {{"pc1", 1000}, {"pc2", 2000}}, {{"pc1", pc1}, {"pc2", pc2}}});
  };
  CHECK(bank.meter("olga", {"store", 0, "", {{"pc1", 1000}}}).account == "grant");  // before it is stored
  for (const std::int64_t total : {100, 200, 200, 100, 900}) read(total, total);
  CHECK(amount("grant", "spent") == 1 + 2);
  CHECK(read(3'598'000, 1000).account == "main");
  CHECK_THAT(read(3'598'000, 1'811'000).wait, Contains("no time left"));
  CHECK(amount("main") == -20);
  admin({.action = "refund", .account = "main", .job = "pipeline3"});
  CHECK(read(3'598'000, 1'811'000).account == "main");
  CHECK(column(admin({.action = "statement", .account = "main"}), "job") == Words{"", "pipeline3", "pipeline3"});
  CHECK_THROWS(read(-1, 0));
}

TEST_CASE_METHOD(SharedBank, "at a gateway that has accounts, a job needs one unless its user is exempt") {
  const auto account_of = [&](const char* user) { return bank.reserve(user, request(time++, 1)).account; };
  CHECK(account_of("otto").empty());
  open_family();
  CHECK(account_of("mia") == "main");
  CHECK(admin({.action = "member", .account = "main", .names = {"mia"}, .remove = true}).warnings ==
        Words{"mia has no account now, and cannot submit jobs"});
  for (const char* user : {"mia", "otto"}) CHECK_THROWS_WITH(account_of(user), Contains("jobs here need an account"));
  CHECK_THROWS(bank.reserve("mia", request(2, 1, "anything")));
  CHECK_FALSE(bank.meter("mia", {"store", 1, "", {{"a", 1000}}}).wait.empty());
  CHECK_THROWS(as("mia", {.action = "exempt", .names = {"mia"}}));

  admin({.action = "exempt", .names = {"otto", "olga"}});
  CHECK(bank.roster() == Roster{true, {"otto"}});
  CHECK(account_of("otto").empty());
  CHECK(account_of("olga") == "main");
  admin({.action = "exempt", .everyone = true});
  CHECK(account_of("mia").empty());
  CHECK(account_of("olga") == "main");
  admin({.action = "exempt", .remove = true, .everyone = true});
  for (const char* id : {"soon", "late", "empty", "main"}) admin({.action = "close", .account = id});
  CHECK_THROWS(account_of("mia"));
}

TEST_CASE_METHOD(TestBank, "totals are by account, user and month, and a refund counts for the job's user") {
  open_family();
  const auto run = [&](const char* user, std::int64_t number, const char* account, Seconds seconds) {
    bank.reserve(user, request(number, 1, account));
    settle(user, {"store", {number}, account, "a", 1000, seconds});
  };
  run("olga", 1, "main", 100);
  run("mia", 2, "main", 1800);
  run("mia", 2, "main", 3600);  // rerun
  time += 30 * 86400;
  run("mia", 3, "late", 7);
  admin({.action = "refund", .account = "main", .hours = "0.5", .job = "2"});
  using Rows = std::vector<Words>;
  CHECK(admin({.action = "totals"}).table.rows == Rows{{"late", "mia", "2030-07", "1", "7", "0", "7", "0.00"},
                                                       {"main", "mia", "2030-06", "1", "3600", "0", "3600", "1.00"},
                                                       {"main", "mia", "2030-07", "0", "0", "1800", "-1800", "-0.50"},
                                                       {"main", "olga", "2030-06", "1", "100", "0", "100", "0.03"}});
  CHECK(column(admin({.action = "totals", .by = "User"}), "spent") == Words{"1807", "100"});
  CHECK(column(admin({.action = "totals", .account = "main", .until = "2030-06-30", .by = "month"}), "spent") ==
        Words{"3700"});
  CHECK(as("otto", {.action = "totals"}).table.rows.empty());
  CHECK_THROWS_WITH(admin({.action = "totals", .by = "week"}), Contains("'week'"));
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
  const auto spend = [&](std::int64_t number, std::int64_t cpu_hours) {
    submit(number, cpu_hours);
    settle("olga", {"store", {number}, "main", "a", cpu_hours * 1000, 3600});
  };
  spend(1, 90);
  CHECK(notices.empty());
  spend(2, 1);
  spend(3, 1);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].user == "olga");
  CHECK(as("olga", {.action = "show"}).warnings == Words{"your default account main is running low"});
  admin({.action = "deposit", .account = "main", .hours = "100"});
  spend(4, 100);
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
  for (const int index : {3, 4, 3}) settle("olga", {"store", {1, index}, "main", "a", 2000, 100});
  bank.reserve("olga", array);
  CHECK(amount("main", "reserved") == 8 * 7200);
  settle("olga", {"store", {1, JobId::kWholeArray}, "main", "a", 2000, 200});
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
  settle("olga", {"store", {1}, "main", "a", 1000, 100});
  submit(1, 1, "main");
  settle("olga", {"store", {1}, "main", "a", 1000, 100, 0, false});
  CHECK(amount("main", "reserved") == 3600);
  settle("olga", {"store", {1}, "main", "a", 2000, 130});
  CHECK(amount("main") == 360'000 - 160);
}

TEST_CASE_METHOD(TestBank, "a job with no walltime reserves an hour and pays for all that it used") {
  open("main", "2", "2030-12-31", false);
  bank.reserve("olga", {"store", 1, "", 1, 0, {{"a", 1000}}});
  CHECK(amount("main", "reserved") == 3600);
  settle("olga", {"store", {1}, "main", "a", 1000, 9000});
  CHECK(amount("main") == -1800);
  CHECK(shown("main", "state") == "overdrawn");
}

TEST_CASE_METHOD(TestBank, "no one settles another's job, or charges an account that never admitted theirs") {
  open_family();
  submit(1, 1);
  settle("otto", {"store", {1}, "main", "a", 1000, 100});
  CHECK(amount("main", "reserved") == 3600);
  settle("olga", {"store", {1}, "late", "a", 1000, 100});
  CHECK(amount("main", "spent") + amount("late", "spent") == 0);
}

TEST_CASE_METHOD(TestBank, "absurd amounts are refused, not wrapped round") {
  open("main", "100", "2030-12-31", false);
  CHECK_THROWS_WITH(bank.reserve("olga", {"store", 1, "", kMaxSubjobs, INT64_MAX, {{"a", INT64_MAX}}}),
                    Contains("no time left"));
  CHECK_THROWS(bank.reserve("olga", {"store", 1, "", 1, 10, {{"a", -5}}}));
  CHECK_THROWS(bank.reserve("olga", {"store", 1, "", -1, 10, {{"a", 5}}}));
  submit(1, 1);
  CHECK_THROWS(settle("olga", {"store", {1}, "main", "a", -1000, 10}));
  CHECK_THROWS(settle("olga", {"store", {1}, "main", "a", INT64_MAX, kMaxAmount}));
  CHECK(amount("main") == 99 * 3600);
}

TEST_CASE_METHOD(TestBank, "whatever is repeated or refused, the ledger balances and agrees with a plain tally") {
  open_family();
  std::mt19937 random(GENERATE(1, 2, 3));
  const bool is_backed = GENERATE(false, true);
  std::map<std::string, Amount> spent;
  std::vector<Usage> unfinished;
  std::vector<Usage> finished;
  const Words ids{"main", "soon", "late", "empty"};
  for (std::int64_t number = 1; number < 300; ++number) {
    const std::int64_t cpus = 1 + static_cast<std::int64_t>(random() % 9);
    try {
      if (random() % 9 == 0) as("olga", {.action = "use", .account = ids[random() % 4]});
      ReservationRequest asked = request(number, cpus, random() % 3 == 0 ? ids[random() % 4] : "");
      asked.has_site_names = !is_backed;
      const std::string account = bank.reserve("olga", asked).account;
      unfinished.push_back(
          {"store", {number}, account, "a", cpus * 1000, static_cast<Seconds>(random() % 900), 0, true, true});
    } catch (const Error&) {
      // Out of time, for now.
    }
    if (!unfinished.empty() && random() % 5 != 0) {
      std::swap(unfinished[random() % unfinished.size()], unfinished.back());
      finished.push_back(unfinished.back());
      unfinished.pop_back();
      spent[finished.back().account] += finished.back().rate / 1000 * finished.back().seconds;
      settle("olga", finished.back());
    }
    if (!finished.empty()) settle("olga", finished[random() % finished.size()]);
  }
  CHECK(finished.size() > 50);
  Amount moved = 0;
  for (const std::string& id : ids) {
    moved += amount(id, "spent") - spent[id];
    CHECK((is_backed || amount(id, "spent") == spent[id]));
    CHECK(amount(id) >= 0);
  }
  CHECK(moved == 0);
  CHECK(bank.reserved_jobs("olga", "store").size() == unfinished.size());
  CHECK_NOTHROW(admin({.action = "audit"}));
}

TEST_CASE("the journal cannot be rewritten, and the audit finds totals that were") {
  Database database(":memory:", {Ledger::kSchema, Ledger::kSchema2});
  Ledger ledger(database);
  ledger.post({.account = "a", .amount = 5});
  CHECK_THROWS_WITH(database.run("UPDATE entries SET amount = 6"), Contains("append-only"));
  CHECK_THROWS_WITH(database.run("DELETE FROM entries"), Contains("append-only"));
  CHECK(ledger.audit().faults.empty());
  database.run("UPDATE balances SET available = 6");
  database.run("INSERT INTO reservations VALUES (1, 'u', 's', 'a', 1, 1, '')");
  CHECK(ledger.audit().faults.size() == 2);
}

}  // namespace cjs
