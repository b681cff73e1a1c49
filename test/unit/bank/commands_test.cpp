#include "fixture.hpp"

namespace cjs {

using Catch::Contains;

TEST_CASE_METHOD(TestBank, "only admins administer, and only the main account's owner changes the default") {
  open_family();
  for (const char* action : {"open", "deposit", "member", "project", "family", "refund", "release", "close", "audit"}) {
    CHECK_THROWS_WITH(as("olga", {.action = action, .account = "main"}), Contains("only an admin"));
  }
  CHECK_THROWS_WITH(as("mia", {.action = "use", .account = "late"}), Contains("only olga"));
  CHECK_THROWS_WITH(admin({.action = "use", .account = "late"}), Contains("only olga"));
  admin({.action = "family", .account = "main", .first_default = "soon"});
  CHECK_THROWS_WITH(admin({.action = "family", .account = "main", .first_default = "late"}), Contains("only olga"));
  CHECK(bank.reserve("mia", request(1, 1)).account == "soon");
  as("olga", {.action = "use", .account = "late"});
  CHECK(bank.reserve("mia", request(2, 1)).account == "late");

  const BankAnswer history = as("mia", {.action = "history", .account = "main"});
  CHECK(history.table.rows.back() == Words{std::to_string(time), "olga", "main", "default changed from soon to late"});
}

TEST_CASE_METHOD(TestBank, "an outsider learns nothing, and a grant's own people see only the grant") {
  open_family();
  for (const char* action : {"show", "statement", "history", "use"}) {
    CHECK_THROWS_WITH(as("otto", {.action = action, .account = "main"}), "you have no account 'main'");
  }
  CHECK(as("otto", {.action = "show"}).table.rows.empty());
  CHECK(as("otto", {.action = "history"}).table.rows.empty());
  admin({.action = "member", .account = "late", .names = {"gus"}});
  CHECK(column(as("gus", {.action = "show"}), "account") == Words{"late"});
  CHECK_THROWS(bank.reserve("gus", request(1, 60)));
  CHECK(bank.reserve("gus", request(1, 1)).account == "late");
  admin({.action = "member", .account = "main", .names = {"mia"}, .remove = true});
  CHECK(bank.roster() == Roster{false, {"gus", "olga"}});
}

TEST_CASE_METHOD(TestBank, "only grants are linked, to one family, and a refused command changes nothing") {
  open_family();
  open("other", "1", "2030-12-31", false);
  open("spare", "1", "2030-12-31");
  CHECK_THROWS_WITH(admin({.action = "family", .account = "main", .names = {"spare", "other"}}),
                    Contains("only grants"));
  CHECK(shown("spare", "family").empty());
  CHECK_THROWS_WITH(admin({.action = "family", .account = "other", .names = {"late"}}), Contains("unlink it first"));
  CHECK_THROWS_WITH(admin({.action = "family", .account = "late", .names = {"spare"}}), Contains("needs a main"));
  CHECK_THROWS_WITH(admin({.action = "family", .account = "main", .first_default = "spare"}), Contains("not in the"));
  CHECK_THROWS_WITH(as("olga", {.action = "use", .account = "spare"}), Contains("not linked"));
}

TEST_CASE_METHOD(TestBank, "a default that is unlinked or closed is replaced, and closed accounts are not shown") {
  open_family();
  as("olga", {.action = "use", .account = "soon"});
  submit(1, 1);
  admin({.action = "family", .account = "main", .names = {"soon"}, .remove = true});
  CHECK(shown("late", "default") == "yes");
  CHECK_THROWS(bank.reserve("mia", request(2, 1, "soon")));
  CHECK_THROWS_WITH(admin({.action = "close", .account = "main"}), Contains("close or unlink empty late"));
  for (const char* id : {"late", "soon"}) admin({.action = "close", .account = id});
  CHECK(column(as("olga", {.action = "show"}), "account") == Words{"main", "empty"});
  CHECK(shown("main", "until") == "2030-12-31");
  CHECK(submit(3, 1) == "main");
  CHECK_THROWS_WITH(submit(4, 1, "late"), Contains("late is closed"));
  settle("olga", {"store", {1}, "soon", "a", 1000, 5});
  CHECK(column(as("olga", {.action = "statement", .account = "soon"}), "amount").back() == "-5");
}

TEST_CASE_METHOD(TestBank, "closing someone's last account does not let them run free") {
  open("main", "1", "2030-12-31", false);
  admin({.action = "open", .account = "other", .hours = "1", .until = "2030-12-31"});
  admin({.action = "close", .account = "main"});
  CHECK_THROWS_WITH(submit(1, 1), "all your accounts are closed");
  admin({.action = "close", .account = "other"});
  CHECK(submit(1, 1, "main").empty());
}

TEST_CASE_METHOD(TestBank, "with two families the bank does not guess") {
  open("one", "9", "2030-12-31", false);
  open("two", "9", "2030-12-31", false);
  CHECK_THROWS_WITH(submit(1, 1), Contains("cjs bank use") && Contains("one or two"));
  as("olga", {.action = "use", .account = "two"});
  CHECK(submit(1, 1) == "two");
}

TEST_CASE_METHOD(TestBank, "deposits, refunds and releases stay within what there is") {
  open("main", "10", "2030-12-31", false);
  submit(1, 2);
  submit(2, 2);
  settle("olga", {"store", {1}, "main", "a", 2000, 3600});
  CHECK_THROWS_WITH(admin({.action = "deposit", .account = "main", .hours = "-7"}), Contains("only 21,600"));
  CHECK_THROWS_WITH(admin({.action = "refund", .account = "main", .hours = "3", .job = "1"}), Contains("7,200"));
  admin({.action = "refund", .account = "main", .hours = "0.5", .job = "1.mars"});
  admin({.action = "refund", .account = "main", .job = "1"});
  CHECK_THROWS(admin({.action = "refund", .account = "main", .job = "1"}));
  settle("olga", {"store", {1}, "main", "a", 2000, 3600});
  admin({.action = "release", .account = "main", .job = "2"});
  CHECK(amount("main") == 36'000);
  CHECK_THROWS_WITH(admin({.action = "deposit", .account = "main", .hours = "277777777777"}), Contains("cannot count"));
  CHECK_NOTHROW(admin({.action = "audit"}));
}

TEST_CASE_METHOD(TestBank, "mistakes in opening an account are named") {
  open("main", "10", "2030-12-31", false);
  CHECK_THROWS_WITH(open("main", "1", "2030-12-31"), Contains("exists already"));
  CHECK_THROWS_WITH(open("=cmd", "1", "2030-12-31"), Contains("cannot name an account"));
  CHECK_THROWS_WITH(open("x", "-1", "2030-12-31"), Contains("less than nothing"));
  CHECK_THROWS_WITH(admin({.action = "member", .account = "main", .names = {"nobody"}}), Contains("no user 'nobody'"));
  CHECK_THROWS_WITH(admin({.action = "project", .account = "main", .names = {"a"}}), Contains("CLUSTER=CODE"));
  CHECK_THROWS_WITH(admin({.action = "close", .account = "Mian"}), Contains("the nearest is main"));
}

TEST_CASE_METHOD(TestBank, "a statement comes in pages, and can be cut by date") {
  open("main", "0", "2030-12-31", false);
  for (int i = 0; i < 2100; ++i) {
    time += i == 2050 ? 10 * 86400 : 0;
    admin({.action = "deposit", .account = "main", .hours = "1"});
  }
  const BankAnswer first = admin({.action = "statement", .account = "main"});
  const BankAnswer rest = admin({.action = "statement", .account = "main", .after_entry = first.more_after_entry});
  CHECK(first.table.rows.size() + rest.table.rows.size() == 2101);
  CHECK(rest.more_after_entry == 0);
  CHECK(column(rest, "available").back() == "7560000");
  CHECK(admin({.action = "statement", .account = "main", .from = "2030-06-20", .after_entry = first.more_after_entry})
            .table.rows.size() == 50);
}

}  // namespace cjs
