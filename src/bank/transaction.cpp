#include "bank/transaction.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {

Date local_date(Seconds time) {
  const std::tm local = local_calendar(time);
  return fmt::format("{:04}-{:02}-{:02}", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday);
}

Roster BankTransaction::roster() {
  return roster_of(*registry.accounts(), is_shared ? registry.exempt() : std::set<std::string>{kEveryone});
}

Account BankTransaction::find(const std::string& id) {
  const auto accounts = registry.accounts();
  const auto found = accounts->find(id);
  if (found != accounts->end() && may_read(*accounts, found->second)) return found->second;
  std::vector<std::string> known;
  for (const auto& [other, account] : *accounts) {
    if (!account.closed && may_read(*accounts, account)) known.push_back(other);
  }
  throw Error(fmt::format("{} no account '{}'{}", caller.admin ? "there is" : "you have", one_line(id),
                          known.empty() ? "" : "; the nearest is " + nearest(id, known)));
}

Account BankTransaction::find_open(const std::string& id) {
  Account account = find(id);
  if (account.closed) throw Error("account " + id + " is closed");
  return account;
}

void BankTransaction::require_admin(const std::string& action) const {
  if (!caller.admin) throw Error("only an admin may run `cjs bank " + action + "`", pbs_status::kUnauthorized);
}

Entry BankTransaction::entry(EntryKind kind, const std::string& account, Amount amount) const {
  return {.kind = kind, .account = account, .amount = amount, .time = time, .user = caller.user};
}

void BankTransaction::record(const std::string& account, const std::string& what) {
  registry.record({time, caller.user, account, what});
}

Offer BankTransaction::offer(const Account& account, std::optional<Amount> price) {
  const Balance balance = ledger.balance(account.id);
  return {account.id,        account.grant, valid_until(*registry.accounts(), account),
          balance.available, price,         balance.reserved};
}

void BankTransaction::take_over(const std::string& main, const std::string& next, const std::string& because) {
  Account head = registry.accounts()->at(main);
  const std::string what = fmt::format("default changed from {} to {}: {}", head.default_id(), next, because);
  head.chosen = next;
  registry.save(head);
  registry.record({time, "(automatic)", main, what});
  notices.push_back({head.owner, "jobs are now charged to " + next, fmt::format("Account {}: {}.", main, what)});
}

void BankTransaction::replace_default(const std::string& main, const std::string& because) {
  const auto accounts = registry.accounts();
  std::vector<Offer> offers;
  for (const Account* account : family_of(*accounts, accounts->at(main))) offers.push_back(offer(*account, 1));
  if (const auto next = in_succession(offers, today); !next.empty()) take_over(main, next[0].id, because);
}

void BankTransaction::replace_used_up_default(const std::string& main) {
  const auto accounts = registry.accounts();
  const Account& head = accounts->at(main);
  if (head.grants.empty()) return;
  const Offer current = offer(accounts->at(head.default_id()), 1);
  if (is_used_up(current, today)) replace_default(main, current.id + " " + shortfall(current, today));
}

void BankTransaction::warn_if_low(const std::string& id) {
  const auto accounts = registry.accounts();
  Account account = accounts->at(id);
  const Balance balance = ledger.balance(id);
  if (account.warned || account.closed || !runs_low(balance.available + balance.reserved, balance.deposited)) return;
  account.warned = true;
  registry.save(account);
  const std::string text =
      fmt::format("Account {} has {} of its {} CPU-seconds left, of which unfinished jobs have reserved {}.", id,
                  grouped(balance.available + balance.reserved), grouped(balance.deposited), grouped(balance.reserved));
  for (const std::string& owner : std::set{account.owner, accounts->at(account.head()).owner}) {
    notices.push_back({owner, "account " + id + " is running low", text});
  }
}

}  // namespace cjs
