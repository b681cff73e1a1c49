// Reserving for a job, and charging it. Each states how things should stand, so repeating one changes nothing.
#include <fmt/format.h>

#include <algorithm>

#include "bank/transaction.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxLabelBytes = 255;

bool is_count(std::int64_t value) { return value >= 0 && value <= kMaxAmount; }

std::vector<Reservation> own_reservations(BankTransaction& transaction, const std::string& store, std::int64_t number) {
  auto found = transaction.ledger.reservations(number);
  std::erase_if(found,
                [&](const Reservation& one) { return one.user != transaction.caller.user || one.store != store; });
  return found;
}

Entry job_entry(const BankTransaction& transaction, const std::string& store, JobId job) {
  return {.time = transaction.time, .user = transaction.caller.user, .store = store, .job = job};
}

Offer offer_for(BankTransaction& transaction, const ReservationRequest& request, const Account& account) {
  const auto price = price_of(request, account);
  return transaction.offer(account, price ? std::optional(times(*price, request.parts)) : std::nullopt);
}

// " You may use ...", or nothing.
std::string usable_accounts(BankTransaction& transaction, const ReservationRequest& request, const Accounts& accounts) {
  std::vector<std::string> ids;
  for (const auto& [id, account] : accounts) {
    if (account.closed || !may_charge(accounts, account, transaction.caller.user)) continue;
    if (shortfall(offer_for(transaction, request, account), transaction.today).empty()) ids.push_back(id);
  }
  return ids.empty() ? "" : "; with -A you can charge " + join(ids, " or ");
}

std::string named_account(BankTransaction& transaction, const ReservationRequest& request, const Accounts& accounts) {
  const auto found = accounts.find(request.account);
  if (found == accounts.end() || !may_charge(accounts, found->second, transaction.caller.user)) {
    throw Error(fmt::format("you have no account '{}'{}", one_line(request.account),
                            usable_accounts(transaction, request, accounts)),
                pbs_status::kUnauthorized);
  }
  const Account& account = found->second;
  const std::string why =
      account.closed ? "is closed" : shortfall(offer_for(transaction, request, account), transaction.today);
  if (why.empty()) return account.id;
  throw Error(fmt::format("account {} {}{}", account.id, why, usable_accounts(transaction, request, accounts)),
              pbs_status::kExceedsLimits);
}

const Account& head_for_job(BankTransaction& transaction, const ReservationRequest& request, const Accounts& accounts) {
  const auto heads = heads_for(accounts, transaction.caller.user);
  if (heads.empty()) throw Error("all your accounts are closed", pbs_status::kExceedsLimits);
  if (heads.size() == 1) return *heads[0];
  const auto preferred =
      std::ranges::find(heads, transaction.registry.preferred_head(transaction.caller.user), &Account::id);
  if (preferred != heads.end()) return **preferred;
  throw Error(fmt::format("you have accounts in several families, and no default among them{}{}",
                          heads[0]->owner == transaction.caller.user ? " (see `cjs bank use`)" : "",
                          usable_accounts(transaction, request, accounts)));
}

std::string default_account(BankTransaction& transaction, const ReservationRequest& request, const Accounts& accounts) {
  const Account& head = head_for_job(transaction, request, accounts);
  const Offer current = offer_for(transaction, request, accounts.at(head.default_id()));
  const std::string why = shortfall(current, transaction.today);
  if (why.empty()) return current.id;
  if (!current.price && current.until >= transaction.today) {
    // The default still has time, but is not valid where this job can run. That must not change it for later jobs.
    throw Error(
        fmt::format("the default account {} {}{}", current.id, why, usable_accounts(transaction, request, accounts)),
        pbs_status::kExceedsLimits);
  }
  std::vector<Offer> offers;
  std::vector<std::string> reasons;
  for (const Account* account : family_of(accounts, head)) {
    offers.push_back(offer_for(transaction, request, *account));
    reasons.push_back(account->id + " " + shortfall(offers.back(), transaction.today));
  }
  const auto next = successor(offers, transaction.today);
  if (!next) {
    throw Error(fmt::format("no time left for this job: {}{}", join(reasons, "; "),
                            usable_accounts(transaction, request, accounts)),
                pbs_status::kExceedsLimits);
  }
  transaction.take_over(head.id, next->id,
                        fmt::format("{} {} (job {} of {})", current.id, why, request.number, transaction.caller.user));
  return next->id;
}

}  // namespace

Booking reserve_for(BankTransaction& transaction, const ReservationRequest& request) {
  if (request.number <= 0 || request.parts < 1 || request.parts > kMaxSubjobs || request.walltime < 0 ||
      request.store.size() > kMaxLabelBytes ||
      std::ranges::any_of(request.rates, [](const auto& rate) { return rate.second < 0; })) {
    throw Error("the bank cannot make sense of this request");
  }
  const auto accounts = transaction.registry.accounts();
  const auto users = charged_users(*accounts);
  const auto earlier = own_reservations(transaction, request.store, request.number);
  if (earlier.empty() && !users.contains(transaction.caller.user) &&
      (users.empty() || !accounts->contains(request.account))) {
    return {};
  }

  const Entry cause =
      job_entry(transaction, request.store, {request.number, request.parts > 1 ? JobId::kWholeArray : JobId::kPlain});
  ReservationRequest rest = request;
  std::string id;
  const auto open = std::ranges::find_if(earlier, [](const Reservation& one) { return one.parts > 0; });
  if (open != earlier.end()) {
    rest.parts = open->parts;  // subjobs that have been charged need nothing more
    if (rest.account.empty()) rest.account = open->account;
    // What a job already holds it keeps, even if the account has since expired or been overdrawn.
    const auto price = price_of(rest, accounts->at(open->account));
    if (rest.account == open->account && price && *price <= open->price) {
      id = open->account;
    } else {
      transaction.ledger.set_reservation({open->user, open->store, open->number, open->account}, cause);
    }
  }
  if (id.empty()) {
    id = rest.account.empty() ? default_account(transaction, rest, *accounts)
                              : named_account(transaction, rest, *accounts);
  }
  const Account& account = accounts->at(id);
  transaction.ledger.set_reservation(
      {transaction.caller.user, request.store, request.number, id, price_of(rest, account).value_or(0), rest.parts},
      cause);
  transaction.warn_if_low(id);
  return {id, account.projects};
}

void charge_for(BankTransaction& transaction, const Usage& usage) {
  if (usage.rate < 0 || !is_count(usage.seconds) || !is_count(usage.gate_seconds) ||
      usage.cluster.size() > kMaxLabelBytes) {
    throw Error("the bank cannot make sense of this report");
  }
  const auto reservations = own_reservations(transaction, usage.store, usage.id.number);
  const Ledger::Paid paid = transaction.ledger.paid(transaction.caller.user, usage.store, usage.id);
  Entry entry = job_entry(transaction, usage.store, usage.id);
  const bool subjob_is_news = usage.id.is_subjob() && !paid.ever;
  for (Reservation reservation : reservations) {
    if (reservation.parts == 0 || !(usage.id.is_subjob() ? subjob_is_news : usage.over)) continue;
    reservation.parts = usage.id.is_subjob() ? reservation.parts - 1 : 0;
    transaction.ledger.set_reservation(reservation, entry);
  }

  // An array is paid for subjob by subjob, and no job by an account that never admitted it.
  if (usage.id.is_array() || std::ranges::count(reservations, usage.account, &Reservation::account) == 0) return;
  entry.kind = EntryKind::charge;
  entry.account = usage.account;
  entry.cluster = one_line(usage.cluster);
  entry.seconds = std::max<Seconds>(0, usage.seconds - paid.seconds);
  entry.gate_seconds = std::max<Seconds>(0, usage.gate_seconds - paid.gate_seconds);
  entry.amount = cost_of(usage.rate, entry.seconds);
  const bool first_news_of_a_run = !paid.ever && !usage.cluster.empty();
  if (!subjob_is_news && !first_news_of_a_run && entry.seconds == 0 && entry.gate_seconds == 0) return;
  transaction.ledger.post(entry);
  transaction.warn_if_low(usage.account);
}

}  // namespace cjs
