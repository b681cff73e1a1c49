#pragma once

#include <catch2/catch.hpp>

#include "bank/bank.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {

inline constexpr Seconds kMidJune2030 = 1'907'755'200;

// A bank in memory, with a clock that the test sets.
struct TestBank {
  bool is_shared = false;
  Seconds time = kMidJune2030;
  std::vector<Notice> notices;
  Bank bank{":memory:",
            {[this] { return time; }, [](const std::string& name) { return name != "nobody"; },
             [this](const Notice& notice) { notices.push_back(notice); }},
            is_shared};

  BankAnswer admin(const BankCommand& command) { return bank.run({"root", true}, command); }
  BankAnswer as(const std::string& user, const BankCommand& command) { return bank.run({user}, command); }

  void open(const std::string& id, const std::string& hours, const std::string& until, bool grant = true) {
    admin({.action = "open", .account = id, .owner = "olga", .hours = hours, .until = until, .grant = grant});
  }
  // olga's, with mia as a member. `empty` is exhausted.
  void open_family() {
    open("main", "100", "2030-12-31", false);
    open("soon", "10", "2030-07-31");
    open("late", "50", "2031-06-30");
    open("empty", "0", "2030-06-30");
    admin({.action = "family", .account = "main", .names = {"soon", "late", "empty"}});
    admin({.action = "member", .account = "main", .names = {"mia"}});
  }

  static ReservationRequest request(std::int64_t number, std::int64_t cpu_hours, const std::string& account = "") {
    return {"store", number, account, 1, 3600, {{"a", cpu_hours * 1000}}};
  }
  std::string submit(std::int64_t number, std::int64_t cpu_hours, const std::string& account = "") {
    return bank.reserve("olga", request(number, cpu_hours, account)).account;
  }

  void settle(const std::string& user, const Usage& usage) { bank.settle(user, {usage}); }

  static std::vector<std::string> column(const BankAnswer& answer, const std::string& name) {
    const auto at = std::ranges::find(answer.table.columns, name, &Column::name) - answer.table.columns.begin();
    std::vector<std::string> cells;
    cells.reserve(answer.table.rows.size());
    for (const auto& row : answer.table.rows) cells.push_back(row.at(at));
    return cells;
  }
  std::string shown(const std::string& id, const std::string& name) {
    return column(admin({.action = "show", .account = id}), name).at(0);
  }
  Amount amount(const std::string& id, const std::string& name = "available") { return std::stoll(shown(id, name)); }
};

struct SharedBank : TestBank {
  SharedBank() : TestBank{.is_shared = true} {}
};

using Words = std::vector<std::string>;

}  // namespace cjs
