// The `cjs bank` commands that read.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bank/transaction.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

using ColumnType = Column::Type;

// A long statement comes in pages, so that it holds up no one's qsub.
constexpr std::int64_t kEntriesPerPage = 2000;

// A default expires at midnight, when no one is calling: it is replaced by the next job, or the next look.
void replace_used_up_defaults(BankTransaction& transaction) {
  const auto accounts = transaction.registry.accounts();
  for (const auto& [id, head] : *accounts) {
    if (transaction.may_read(*accounts, head)) transaction.replace_used_up_default(id);
  }
}

std::string state_word(const Balance& balance, bool expired) {
  const Amount unspent = balance.available + balance.reserved;
  if (expired) return "expired";
  if (unspent <= 0) return unspent < 0 ? "overdrawn" : "exhausted";
  if (runs_low(unspent, balance.deposited)) return "low";
  return balance.available <= 0 ? "reserved" : "open";
}

void add_account_row(BankTransaction& transaction, const Accounts& accounts, const Account& account,
                     BankAnswer& answer) {
  const Account& head = accounts.at(account.head());
  const Balance balance = transaction.ledger.balance(account.id);
  const Date until = valid_until(accounts, account);
  const std::string state = state_word(balance, until < transaction.today);
  const bool is_default = !head.grant && head.default_id() == account.id;
  answer.table.rows.push_back({account.id, account.grant ? "grant" : "main", head.grant ? "" : head.id,
                               is_default ? "yes" : "", account.owner, member_lines(account), project_lines(account),
                               until, state, std::to_string(balance.deposited), std::to_string(balance.spent),
                               std::to_string(balance.reserved), std::to_string(balance.available),
                               fmt::format("{:.2f}", std::floor(static_cast<double>(balance.available) / 36) / 100),
                               std::to_string(balance.gate_seconds)});
  if (is_default && state != "open" && state != "reserved" && head.owner == transaction.caller.user) {
    answer.warnings.push_back(
        fmt::format("your default account {} is {}", account.id, state == "low" ? "running low" : state));
  }
}

BankAnswer show_accounts(BankTransaction& transaction, const BankCommand& command) {
  replace_used_up_defaults(transaction);
  BankAnswer answer;
  answer.table.columns = {{"account"},
                          {"kind"},
                          {"family"},
                          {"default", ColumnType::flag},
                          {"owner"},
                          {"members", ColumnType::list, true},
                          {"projects", ColumnType::list, true},
                          {"until"},
                          {"state"},
                          {"deposited", ColumnType::number, true},
                          {"spent", ColumnType::number},
                          {"reserved", ColumnType::number},
                          {"available", ColumnType::number},
                          {"hours_left", ColumnType::number},
                          {"gate_seconds", ColumnType::number, true}};
  const auto accounts = transaction.registry.accounts();
  if (!command.account.empty()) {
    add_account_row(transaction, *accounts, transaction.find_open(command.account), answer);
    return answer;
  }
  for (const auto& [id, head] : *accounts) {
    if (head.closed || !head.main.empty()) continue;
    for (const Account* account : family_of(*accounts, head)) {
      if (transaction.may_read(*accounts, *account)) add_account_row(transaction, *accounts, *account, answer);
    }
  }
  if (answer.table.rows.empty())
    answer.message = transaction.caller.admin ? "no accounts are open" : "you have no open accounts";
  return answer;
}

// The days that a report covers.
std::pair<Date, Date> period_of(const BankCommand& command) {
  const Date from = command.from.empty() ? "" : parse_date(command.from);
  const Date until = parse_date(command.until.empty() ? "9999-12-31" : command.until);
  if (until < from) throw Error(fmt::format("--until {} is before --from {}", until, from));
  return {from, until};
}

BankAnswer account_statement(BankTransaction& transaction, const BankCommand& command) {
  constexpr std::array kKinds{"deposit", "reserve", "release", "charge", "refund"};
  const Account account = transaction.find(command.account);
  const std::pair<Date, Date> period = period_of(command);
  BankAnswer answer;
  answer.table.columns = {{"entry", ColumnType::number, true},
                          {"time", ColumnType::time},
                          {"account", ColumnType::text, true},
                          {"kind"},
                          {"user"},
                          {"job"},
                          {"cluster"},
                          {"seconds", ColumnType::number},
                          {"gate_seconds", ColumnType::number},
                          {"amount", ColumnType::number},
                          {"available", ColumnType::number},
                          {"note"}};
  std::int64_t read = 0;
  transaction.ledger.read(
      account.id, command.after_entry, kEntriesPerPage, [&](std::int64_t id, const Entry& entry, Amount available) {
        if (++read == kEntriesPerPage) answer.more_after_entry = id;
        if (const Date day = local_date(entry.time); day < period.first || day > period.second) return;
        answer.table.rows.push_back({std::to_string(id), std::to_string(entry.time), entry.account,
                                     kKinds.at(static_cast<std::size_t>(entry.kind)), entry.user, job_label(entry.job),
                                     entry.cluster, std::to_string(entry.seconds), std::to_string(entry.gate_seconds),
                                     std::to_string(after_entry({}, entry).available), std::to_string(available),
                                     entry.note});
      });
  return answer;
}

std::vector<std::string> grouping_of(const BankCommand& command) {
  const std::vector<std::string> known{"account", "user", "month"};
  std::vector<std::string> keys;
  for (const std::string& word : split(command.by, ',')) {
    const std::string key = lower(trim(word));
    if (std::ranges::count(known, key) == 0)
      throw Error(fmt::format("totals cannot be by '{}': give any of account, user and month", one_line(word)));
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return keys.empty() ? known : keys;
}

BankAnswer usage_totals(BankTransaction& transaction, const BankCommand& command) {
  if (!command.account.empty()) transaction.find(command.account);
  const std::vector<std::string> keys = grouping_of(command);
  const auto [from, until] = period_of(command);
  const auto accounts = transaction.registry.accounts();
  std::map<std::vector<std::string>, Ledger::Total> groups;
  for (const Ledger::Total& total : transaction.ledger.totals(from, until)) {
    if (!command.account.empty() && command.account != total.account) continue;
    // Someone who has left an account may still see what they used of it.
    if (total.user != transaction.caller.user && !transaction.may_read(*accounts, accounts->at(total.account)))
      continue;
    std::vector<std::string> cells;
    cells.reserve(keys.size());
    for (const std::string& key : keys)
      cells.push_back(key == "user" ? total.user : key == "month" ? total.month : total.account);
    Ledger::Total& sum = groups[cells];
    sum.jobs += total.jobs;
    sum.charged += total.charged;
    sum.refunded += total.refunded;
  }
  BankAnswer answer{groups.empty() ? "nothing was charged" : ""};
  for (const std::string& key : keys) answer.table.columns.push_back({key});
  for (const char* name : {"jobs", "charged", "refunded", "spent", "hours"})
    answer.table.columns.push_back({name, ColumnType::number});
  for (const auto& [cells, sum] : groups) {
    const Amount spent = sum.charged - sum.refunded;
    std::vector<std::string>& row = answer.table.rows.emplace_back(cells);
    row.insert(row.end(), {std::to_string(sum.jobs), std::to_string(sum.charged), std::to_string(sum.refunded),
                           std::to_string(spent), fmt::format("{:.2f}", static_cast<double>(spent) / 3600)});
  }
  return answer;
}

BankAnswer change_history(BankTransaction& transaction, const BankCommand& command) {
  replace_used_up_defaults(transaction);
  if (!command.account.empty()) transaction.find(command.account);
  const auto accounts = transaction.registry.accounts();
  BankAnswer answer;
  answer.table.columns = {{"time", ColumnType::time}, {"user"}, {"account"}, {"change"}};
  for (const AccountChange& change : transaction.registry.changes()) {
    if (change.account.empty()) {
      if (command.account.empty() && transaction.caller.admin)
        answer.table.rows.push_back({std::to_string(change.time), change.user, "", change.what});
      continue;
    }
    const Account& account = accounts->at(change.account);
    const bool wanted = command.account.empty() || command.account == account.id || command.account == account.main;
    if (wanted && transaction.may_read(*accounts, account)) {
      answer.table.rows.push_back({std::to_string(change.time), change.user, change.account, change.what});
    }
  }
  return answer;
}

BankAnswer audit_ledger(BankTransaction& transaction) {
  transaction.require_admin("audit");
  const Ledger::Audit audit = transaction.ledger.audit();
  if (!audit.faults.empty()) throw Error("the ledger does not balance:\n" + join(audit.faults, "\n"));
  return {fmt::format("the ledger balances: {} entries", grouped(audit.entries))};
}

}  // namespace

std::optional<BankAnswer> report(BankTransaction& transaction, const BankCommand& command) {
  if (command.action == "show") return show_accounts(transaction, command);
  if (command.action == "statement") return account_statement(transaction, command);
  if (command.action == "totals") return usage_totals(transaction, command);
  if (command.action == "history") return change_history(transaction, command);
  if (command.action == "audit") return audit_ledger(transaction);
  return std::nullopt;
}

}  // namespace cjs
