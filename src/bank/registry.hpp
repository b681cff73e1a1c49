// The accounts as they are now, and the record of who changed them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bank/rules.hpp"
#include "store/sqlite.hpp"

namespace cjs {

struct AccountChange {
  Seconds time = 0;
  std::string user;
  std::string account;  // empty: the whole bank
  std::string what;
};

class Registry {
 public:
  static const std::string_view kSchema;
  static const std::string_view kSchema2;
  explicit Registry(Database& database) : database_(database) {}

  // As they were when it was called.
  std::shared_ptr<const Accounts> accounts();
  void save(const Account& account);
  // After a transaction was undone.
  void reload() { cached_.reset(); }

  // Which family a user who has several last chose.
  std::string preferred_head(const std::string& user);
  void prefer_head(const std::string& user, const std::string& head);

  // Those who may run jobs without an account.
  std::set<std::string> exempt();
  void set_exempt(const std::string& user, bool is_exempt);

  // Whether the owner has yet to hear today that the default was passed over.
  bool is_first_overflow(const std::string& main, const Date& today);

  void record(const AccountChange& change);
  std::vector<AccountChange> changes();

 private:
  Database& database_;
  std::shared_ptr<const Accounts> cached_;
};

// "hamel=p1234", a line each.
std::string project_lines(const Account& account);
std::string member_lines(const Account& account);

}  // namespace cjs
