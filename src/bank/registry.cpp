#include "bank/registry.hpp"

#include "base/text.hpp"

namespace cjs {

const std::string_view Registry::kSchema = R"(
  CREATE TABLE accounts (id TEXT PRIMARY KEY, owner TEXT, until TEXT, is_grant INTEGER, closed INTEGER, warned INTEGER,
    main TEXT, chosen TEXT, members TEXT, projects TEXT) WITHOUT ROWID;
  CREATE TABLE preferences (user TEXT PRIMARY KEY, head TEXT) WITHOUT ROWID;
  CREATE TABLE changes (id INTEGER PRIMARY KEY, time INTEGER, user TEXT, account TEXT, what TEXT);
)";

const std::string_view Registry::kSchema2 = R"(
  CREATE TABLE exempt (user TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE overflows (main TEXT PRIMARY KEY, day TEXT) WITHOUT ROWID;
)";

std::shared_ptr<const Accounts> Registry::accounts() {
  if (cached_) return cached_;
  auto all = std::make_shared<Accounts>();
  database_.run("SELECT * FROM accounts", {}, [&](const Row& row) {
    Account account{row.text(0),         row.text(1),         row.text(2), row.integer(3) != 0,
                    row.integer(4) != 0, row.integer(5) != 0, row.text(6), row.text(7)};
    for (const std::string& member : split(row.text(8), '\n')) account.members.insert(member);
    for (const std::string& line : split(row.text(9), '\n')) {
      account.projects[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
    }
    all->emplace(row.text(0), std::move(account));
  });
  for (const auto& [id, account] : *all) {
    if (!account.main.empty() && !account.closed) all->at(account.main).grants.push_back(id);
  }
  return cached_ = all;
}

void Registry::save(const Account& account) {
  database_.run(
      "REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {account.id, account.owner, account.until, std::int64_t{account.grant}, std::int64_t{account.closed},
       std::int64_t{account.warned}, account.main, account.chosen, member_lines(account), project_lines(account)});
  reload();
}

std::string Registry::preferred_head(const std::string& user) {
  return database_.text("SELECT head FROM preferences WHERE user = ?", {user});
}

void Registry::prefer_head(const std::string& user, const std::string& head) {
  database_.run("REPLACE INTO preferences VALUES (?, ?)", {user, head});
}

std::set<std::string> Registry::exempt() {
  std::set<std::string> users;
  database_.run("SELECT user FROM exempt", {}, [&](const Row& row) { users.insert(row.text(0)); });
  return users;
}

void Registry::set_exempt(const std::string& user, bool is_exempt) {
  database_.run(is_exempt ? "REPLACE INTO exempt VALUES (?)" : "DELETE FROM exempt WHERE user = ?", {user});
}

bool Registry::is_first_overflow(const std::string& main, const Date& today) {
  if (database_.text("SELECT day FROM overflows WHERE main = ?", {main}) == today) return false;
  database_.run("REPLACE INTO overflows VALUES (?, ?)", {main, today});
  return true;
}

void Registry::record(const AccountChange& change) {
  database_.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?)",
                {change.time, change.user, change.account, change.what});
}

std::vector<AccountChange> Registry::changes() {
  std::vector<AccountChange> found;
  database_.run("SELECT time, user, account, what FROM changes ORDER BY id", {}, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(1), row.text(2), row.text(3)});
  });
  return found;
}

std::string project_lines(const Account& account) {
  std::vector<std::string> lines;
  lines.reserve(account.projects.size());
  for (const auto& [cluster, code] : account.projects) lines.push_back(cluster + "=" + code);
  return join(lines, "\n");
}

std::string member_lines(const Account& account) {
  return join({account.members.begin(), account.members.end()}, "\n");
}

}  // namespace cjs
