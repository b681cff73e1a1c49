// The `cjs bank` commands that read.
#include <fmt/format.h>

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
void replace_expired_defaults(BankTransaction& transaction) {
  const auto accounts = transaction.registry.accounts();
  for (const auto& [id, head] : *accounts) {
    if (head.grants.empty() || !transaction.may_read(*accounts, head)) continue;
    const Date until = valid_until(*accounts, accounts->at(head.default_id()));
    if (until < transaction.today) transaction.replace_default(id, head.default_id() + " expired on " + until);
  }
}

std::string state_word(const Balance& balance, bool expired) {
  if (expired) return "expired";
  if (balance.available <= 0) return balance.available < 0 ? "overdrawn" : "exhausted";
  return runs_low(balance.available, balance.deposited) ? "low" : "open";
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
  if (is_default && state != "open" && head.owner == transaction.caller.user) {
    answer.warnings.push_back(
        fmt::format("your default account {} is {}", account.id, state == "low" ? "running low" : state));
  }
}

BankAnswer show_accounts(BankTransaction& transaction, const BankCommand& command) {
  replace_expired_defaults(transaction);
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

std::string job_label(JobId job) {
  const std::string text = to_string(job, "");
  return job.number == 0 ? "" : text.substr(0, text.size() - 1);
}

BankAnswer account_statement(BankTransaction& transaction, const BankCommand& command) {
  constexpr std::array kKinds{"deposit", "reserve", "release", "charge", "refund"};
  const Account account = transaction.find(command.account);
  const Date from = command.from.empty() ? "" : parse_date(command.from);
  const Date until = parse_date(command.until.empty() ? "9999-12-31" : command.until);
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
        if (const Date day = local_date(entry.time); day < from || day > until) return;
        answer.table.rows.push_back({std::to_string(id), std::to_string(entry.time), entry.account,
                                     kKinds.at(static_cast<std::size_t>(entry.kind)), entry.user, job_label(entry.job),
                                     entry.cluster, std::to_string(entry.seconds), std::to_string(entry.gate_seconds),
                                     std::to_string(after_entry({}, entry).available), std::to_string(available),
                                     entry.note});
      });
  return answer;
}

BankAnswer change_history(BankTransaction& transaction, const BankCommand& command) {
  replace_expired_defaults(transaction);
  if (!command.account.empty()) transaction.find(command.account);
  const auto accounts = transaction.registry.accounts();
  BankAnswer answer;
  answer.table.columns = {{"time", ColumnType::time}, {"user"}, {"account"}, {"change"}};
  for (const AccountChange& change : transaction.registry.changes()) {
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
  if (command.action == "history") return change_history(transaction, command);
  if (command.action == "audit") return audit_ledger(transaction);
  return std::nullopt;
}

}  // namespace cjs
