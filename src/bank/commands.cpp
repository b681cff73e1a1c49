// The `cjs bank` commands that change something.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "bank/transaction.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {
namespace {

void check_account_id(const std::string& id) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto allowed = [&](char letter) { return plain(letter) || contains("._-", {&letter, 1}); };
  if (id.empty() || id.size() > 64 || !plain(id[0]) || !std::ranges::all_of(id, allowed)) {
    throw Error(
        fmt::format("'{}' cannot name an account: use up to 64 letters, digits, '.', '_' and '-', beginning "
                    "with a letter or digit",
                    one_line(id)));
  }
}

const std::string& known_user(const BankTransaction& transaction, const std::string& name) {
  if (name != one_line(name) || !transaction.is_user(name))
    throw Error("there is no user '" + one_line(name) + "' here");
  return name;
}

void set_projects(Account& account, const std::vector<std::string>& pairs) {
  for (const std::string& pair : pairs) {
    const auto equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos || pair != one_line(pair)) {
      throw Error("'" + one_line(pair) + "' is not CLUSTER=CODE");
    }
    account.projects[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
}

void post_with_note(BankTransaction& transaction, Entry entry, const BankCommand& command) {
  entry.note = one_line(command.note);
  transaction.ledger.post(entry);
}

BankAnswer standing_of(BankTransaction& transaction, const std::string& id) {
  const Offer offer = transaction.offer(transaction.find(id), 1);
  BankAnswer answer{fmt::format("{}: {} CPU-seconds available until {}", id, grouped(offer.available), offer.until)};
  if (offer.until < transaction.today) answer.warnings.push_back("account " + id + " has expired");
  return answer;
}

BankAnswer open_account(BankTransaction& transaction, const BankCommand& command) {
  check_account_id(command.account);
  if (const auto accounts = transaction.registry.accounts(); accounts->contains(command.account)) {
    throw Error("account " + command.account +
                (accounts->at(command.account).closed ? " was closed, and keeps its name" : " exists already"));
  }
  const Amount amount = parse_hours(command.hours);
  if (amount < 0) throw Error("an account cannot open with less than nothing");
  Account account{.id = command.account,
                  .owner = command.owner.empty() ? transaction.caller.user : known_user(transaction, command.owner),
                  .until = parse_date(command.until),
                  .grant = command.grant};
  set_projects(account, command.names);
  transaction.registry.save(account);
  transaction.record(account.id, fmt::format("opened as a {} of {}, until {}", account.grant ? "grant" : "main account",
                                             account.owner, account.until));
  post_with_note(transaction, transaction.entry(EntryKind::deposit, account.id, amount), command);
  return standing_of(transaction, account.id);
}

BankAnswer deposit_time(BankTransaction& transaction, const BankCommand& command) {
  Account account = transaction.find_open(command.account);
  if (command.hours.empty() && command.until.empty()) throw Error("give --hours, --until or both");
  if (!command.until.empty()) {
    const Date before = std::exchange(account.until, parse_date(command.until));
    transaction.record(account.id, fmt::format("end date changed from {} to {}", before, account.until));
  }
  if (!command.hours.empty()) {
    const Amount amount = parse_hours(command.hours);
    const Amount available = transaction.ledger.balance(account.id).available;
    if (amount < 0 && -amount > available) {
      throw Error(fmt::format("account {} has only {} CPU-seconds to take back", account.id, grouped(available)));
    }
    post_with_note(transaction, transaction.entry(EntryKind::deposit, account.id, amount), command);
    if (amount > 0) account.warned = false;
  }
  transaction.registry.save(account);
  return standing_of(transaction, account.id);
}

BankAnswer change_members(BankTransaction& transaction, const BankCommand& command) {
  Account account = command.remove ? transaction.find(command.account) : transaction.find_open(command.account);
  for (const std::string& user : command.names) {
    if (command.remove) {
      if (account.members.erase(user) == 0) throw Error(one_line(user) + " is not a member of " + account.id);
      transaction.record(account.id, "member " + user + " removed");
    } else if (account.members.insert(known_user(transaction, user)).second) {
      transaction.record(account.id, "member " + user + " added");
    }
  }
  transaction.registry.save(account);
  BankAnswer answer;
  for (const std::string& user : command.names) {
    if (!heads_for(*transaction.registry.accounts(), user).empty()) continue;
    answer.warnings.push_back(user + " has no account now, and " +
                              (transaction.roster().has(user) ? "cannot submit jobs" : "runs jobs uncharged"));
  }
  return answer;
}

BankAnswer change_exemptions(BankTransaction& transaction, const BankCommand& command) {
  if (!transaction.is_shared) throw Error("only a gateway has users to exempt");
  std::vector<std::string> users = command.names;
  for (const std::string& user : users) {
    if (!command.remove) known_user(transaction, user);
  }
  if (command.everyone) users.emplace_back(kEveryone);
  for (const std::string& user : users) {
    const std::string who = user == kEveryone ? "everyone" : one_line(user);
    const bool was_exempt = transaction.registry.exempt().contains(user);
    if (command.remove && !was_exempt) throw Error("there is no exemption for " + who);
    if (!command.remove && was_exempt) continue;
    transaction.registry.set_exempt(user, !command.remove);
    transaction.record("", (command.remove ? "exemption ended for " : "exempted ") + who);
  }
  const std::set<std::string> exempt = transaction.registry.exempt();
  return {"may run jobs without an account: " + (exempt.contains(kEveryone) ? "everyone"
                                                 : exempt.empty()           ? "nobody"
                                                                  : join({exempt.begin(), exempt.end()}, " "))};
}

BankAnswer change_projects(BankTransaction& transaction, const BankCommand& command) {
  Account account = transaction.find_open(command.account);
  if (!command.remove) set_projects(account, command.names);
  for (const std::string& cluster : command.names) {
    if (command.remove && account.projects.erase(cluster) == 0) {
      throw Error(account.id + " has no project code for " + one_line(cluster));
    }
  }
  const std::string what = account.projects.empty() ? "valid on every cluster"
                                                    : "valid on " + replace_all(project_lines(account), "\n", " ");
  transaction.registry.save(account);
  transaction.record(account.id, what);
  return {account.id + ": " + what};
}

void set_default(BankTransaction& transaction, const std::string& main, const std::string& id) {
  Account head = transaction.find(main);
  if (head.chosen == id) return;
  transaction.record(main, head.chosen.empty() ? "default set to " + id
                                               : fmt::format("default changed from {} to {}", head.chosen, id));
  head.chosen = id;
  transaction.registry.save(head);
}

// After a grant has left its family.
void drop_default(BankTransaction& transaction, const std::string& main, const std::string& id,
                  const std::string& how) {
  if (transaction.find(main).chosen == id) transaction.replace_default(main, id + " was " + how);
  if (transaction.find(main).chosen == id) transaction.take_over(main, main, id + " was " + how);
}

void link_grant(BankTransaction& transaction, const std::string& main, Account grant) {
  if (!grant.grant) throw Error(grant.id + " is not a grant, and only grants may be linked");
  if (grant.main == main) return;
  if (!grant.main.empty()) throw Error(grant.id + " is in the family of " + grant.main + ": unlink it first");
  grant.main = main;
  transaction.registry.save(grant);
  transaction.record(main, "grant " + grant.id + " linked");
}

void unlink_grant(BankTransaction& transaction, const std::string& main, Account grant) {
  if (grant.main != main) throw Error(grant.id + " is not linked into the family of " + main);
  grant.main.clear();
  transaction.registry.save(grant);
  transaction.record(main, "grant " + grant.id + " unlinked");
}

BankAnswer change_family(BankTransaction& transaction, const BankCommand& command) {
  const Account main = transaction.find_open(command.account);
  if (main.grant) throw Error(main.id + " is a grant, and a family needs a main account");
  for (const std::string& id : command.names) {
    (command.remove ? unlink_grant : link_grant)(transaction, main.id, transaction.find_open(id));
  }
  if (command.remove && std::ranges::count(command.names, main.chosen) > 0) {
    drop_default(transaction, main.id, main.chosen, "unlinked");
  }
  if (!command.first_default.empty() && command.first_default != main.chosen) {
    if (!main.chosen.empty()) {
      throw Error(fmt::format("the family of {} has a default already, which only {} may change, with `cjs bank use`",
                              main.id, main.owner),
                  pbs_status::kUnauthorized);
    }
    if (transaction.find_open(command.first_default).head() != main.id) {
      throw Error(command.first_default + " is not in the family of " + main.id);
    }
    set_default(transaction, main.id, command.first_default);
  }
  const Account changed = transaction.find(main.id);
  return {fmt::format("{}: grants {}; default {}", main.id, changed.grants.empty() ? "none" : join(changed.grants, " "),
                      changed.default_id())};
}

BankAnswer use_account(BankTransaction& transaction, const BankCommand& command) {
  const Account account = transaction.find_open(command.account);
  const auto accounts = transaction.registry.accounts();
  const Account& head = accounts->at(account.head());
  if (head.owner != transaction.caller.user) {
    throw Error(fmt::format("only {}, who owns {}, may change its default; `qsub -A` names the account for one job",
                            head.owner, head.id),
                pbs_status::kUnauthorized);
  }
  if (std::ranges::count(heads_for(*accounts, transaction.caller.user), &head) == 0) {
    throw Error(account.id + " is not linked into your family; `qsub -A` can still name it");
  }
  const Offer offer = transaction.offer(account, 1);
  const std::string why = shortfall(offer, transaction.today);
  if (offer.until < transaction.today) throw Error("account " + account.id + " " + why);
  if (heads_for(*accounts, head.owner).size() > 1 && transaction.registry.preferred_head(head.owner) != head.id) {
    transaction.record(head.id, "chosen for the jobs of " + head.owner + " that name no account");
  }
  transaction.registry.prefer_head(head.owner, head.id);
  set_default(transaction, head.id, account.id);
  BankAnswer answer{"new jobs are charged to " + account.id};
  if (is_used_up(offer, transaction.today))
    answer.warnings.push_back(account.id + " " + why + ", so the next job will need another account");
  return answer;
}

BankAnswer refund_job(BankTransaction& transaction, const BankCommand& command) {
  const Account account = transaction.find_open(command.account);
  const JobId job = parse_job_label(command.job);
  // Each user counts their own pipelines.
  if (const auto users = transaction.ledger.payees(account.id, job.number); job.number < 0 && users.size() > 1) {
    throw Error(fmt::format("{} each have a {} on {}; give the time back with `cjs bank deposit`", join(users, " and "),
                            job_label(job), account.id));
  }
  const Amount most = transaction.ledger.refundable(account.id, job);
  if (most <= 0)
    throw Error(fmt::format("job {} has no charge on {} left to refund", one_line(command.job), account.id));
  Entry entry =
      transaction.entry(EntryKind::refund, account.id, command.hours.empty() ? most : parse_hours(command.hours));
  if (entry.amount <= 0 || entry.amount > most) {
    throw Error(fmt::format("a refund of job {} must be above 0 and at most the {} CPU-seconds that it still costs",
                            one_line(command.job), grouped(most)));
  }
  entry.job = job;
  post_with_note(transaction, entry, command);
  return standing_of(transaction, account.id);
}

BankAnswer release_job(BankTransaction& transaction, const BankCommand& command) {
  const Account account = transaction.find(command.account);
  const Entry cause{.time = transaction.time,
                    .user = transaction.caller.user,
                    .job = {parse_job_label(command.job).number},
                    .note = one_line(command.note)};
  auto held = transaction.ledger.reservations(cause.job.number);
  std::erase_if(held, [&](const Reservation& one) { return one.account != account.id || one.parts == 0; });
  if (held.empty()) throw Error(fmt::format("job {} has nothing reserved on {}", one_line(command.job), account.id));
  for (Reservation& reservation : held) {
    reservation.parts = 0;
    transaction.ledger.set_reservation(reservation, cause);
  }
  return standing_of(transaction, account.id);
}

BankAnswer close_account(BankTransaction& transaction, const BankCommand& command) {
  Account account = transaction.find_open(command.account);
  if (!account.grants.empty()) {
    throw Error(fmt::format("{} stays open as long as its family: close or unlink {} first", account.id,
                            join(account.grants, " ")));
  }
  account.closed = true;
  transaction.registry.save(account);
  transaction.record(account.id, "closed");
  if (!account.main.empty()) drop_default(transaction, account.main, account.id, "closed");
  if (transaction.ledger.balance(account.id).reserved == 0) return {};
  return {.warnings = {"jobs already submitted will still be charged to " + account.id}};
}

}  // namespace

BankAnswer administer(BankTransaction& transaction, const BankCommand& command) {
  static const std::map<std::string, BankAnswer (*)(BankTransaction&, const BankCommand&)> kActions{
      {"open", open_account},    {"deposit", deposit_time},    {"member", change_members}, {"project", change_projects},
      {"family", change_family}, {"use", use_account},         {"refund", refund_job},     {"release", release_job},
      {"close", close_account},  {"exempt", change_exemptions}};
  const auto action = kActions.find(command.action);
  if (action == kActions.end()) throw Error("the bank has no command '" + one_line(command.action) + "'");
  if (command.action != "use") transaction.require_admin(command.action);
  return action->second(transaction, command);
}

}  // namespace cjs
