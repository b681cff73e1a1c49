// Reserving for a job, and charging it. Each states how things should stand, so repeating one changes nothing.
#include <fmt/core.h>

#include <algorithm>

#include "bank/visit.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxLabelBytes = 255;

bool is_count(std::int64_t value) { return value >= 0 && value <= kMaxAmount; }

std::vector<Reservation> own_reservations(Visit& visit, const std::string& store, std::int64_t number) {
  auto found = visit.ledger.reservations(number);
  std::erase_if(found, [&](const Reservation& one) { return one.user != visit.caller.user || one.store != store; });
  return found;
}

Entry job_entry(const Visit& visit, const std::string& store, JobId job) {
  return {.time = visit.time, .user = visit.caller.user, .store = store, .job = job};
}

Offer offer_for(Visit& visit, const Claim& claim, const Account& account) {
  const auto price = price_of(claim, account);
  return visit.offer(account, price ? std::optional(times(*price, claim.parts)) : std::nullopt);
}

// " You may use ...", or nothing.
std::string usable_accounts(Visit& visit, const Claim& claim, const Accounts& accounts) {
  std::vector<std::string> ids;
  for (const auto& [id, account] : accounts) {
    if (account.closed || !may_charge(accounts, account, visit.caller.user)) continue;
    if (shortfall(offer_for(visit, claim, account), visit.today).empty()) ids.push_back(id);
  }
  return ids.empty() ? "" : "; with -A you can charge " + join(ids, " or ");
}

std::string named_account(Visit& visit, const Claim& claim, const Accounts& accounts) {
  const auto found = accounts.find(claim.account);
  if (found == accounts.end() || !may_charge(accounts, found->second, visit.caller.user)) {
    throw Error(
        fmt::format("you have no account '{}'{}", one_line(claim.account), usable_accounts(visit, claim, accounts)),
        pbs_status::kUnauthorized);
  }
  const Account& account = found->second;
  const std::string why = account.closed ? "is closed" : shortfall(offer_for(visit, claim, account), visit.today);
  if (why.empty()) return account.id;
  throw Error(fmt::format("account {} {}{}", account.id, why, usable_accounts(visit, claim, accounts)),
              pbs_status::kExceedsLimits);
}

const Account& head_for_job(Visit& visit, const Claim& claim, const Accounts& accounts) {
  const auto heads = heads_for(accounts, visit.caller.user);
  if (heads.empty()) throw Error("all your accounts are closed", pbs_status::kExceedsLimits);
  if (heads.size() == 1) return *heads[0];
  const auto preferred = std::ranges::find(heads, visit.registry.preferred_head(visit.caller.user), &Account::id);
  if (preferred != heads.end()) return **preferred;
  throw Error(fmt::format("you have accounts in several families, and no default among them{}{}",
                          heads[0]->owner == visit.caller.user ? " (see `cjs bank use`)" : "",
                          usable_accounts(visit, claim, accounts)));
}

std::string default_account(Visit& visit, const Claim& claim, const Accounts& accounts) {
  const Account& head = head_for_job(visit, claim, accounts);
  const Offer current = offer_for(visit, claim, accounts.at(head.default_id()));
  const std::string why = shortfall(current, visit.today);
  if (why.empty()) return current.id;
  if (!current.price && current.until >= visit.today) {
    // It has not run out: where one job can run is no reason to move all later ones to another account.
    throw Error(fmt::format("the default account {} {}{}", current.id, why, usable_accounts(visit, claim, accounts)),
                pbs_status::kExceedsLimits);
  }
  std::vector<Offer> offers;
  std::vector<std::string> reasons;
  for (const Account* account : family_of(accounts, head)) {
    offers.push_back(offer_for(visit, claim, *account));
    reasons.push_back(account->id + " " + shortfall(offers.back(), visit.today));
  }
  const auto next = successor(offers, visit.today);
  if (!next) {
    throw Error(
        fmt::format("no time left for this job: {}{}", join(reasons, "; "), usable_accounts(visit, claim, accounts)),
        pbs_status::kExceedsLimits);
  }
  visit.take_over(head.id, next->id,
                  fmt::format("{} {} (job {} of {})", current.id, why, claim.number, visit.caller.user));
  return next->id;
}

}  // namespace

Booking reserve_for(Visit& visit, const Claim& claim) {
  if (claim.number <= 0 || claim.parts < 1 || claim.parts > kMaxSubjobs || claim.walltime < 0 ||
      claim.store.size() > kMaxLabelBytes ||
      std::ranges::any_of(claim.rates, [](const auto& rate) { return rate.second < 0; })) {
    throw Error("the bank cannot make sense of this request");
  }
  const auto accounts = visit.registry.accounts();
  const auto users = charged_users(*accounts);
  const auto earlier = own_reservations(visit, claim.store, claim.number);
  if (earlier.empty() && !users.contains(visit.caller.user) && (users.empty() || !accounts->contains(claim.account))) {
    return {};
  }

  const Entry cause =
      job_entry(visit, claim.store, {claim.number, claim.parts > 1 ? JobId::kWholeArray : JobId::kPlain});
  Claim rest = claim;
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
      visit.ledger.set_reservation({open->user, open->store, open->number, open->account}, cause);
    }
  }
  if (id.empty()) {
    id = rest.account.empty() ? default_account(visit, rest, *accounts) : named_account(visit, rest, *accounts);
  }
  const Account& account = accounts->at(id);
  visit.ledger.set_reservation(
      {visit.caller.user, claim.store, claim.number, id, price_of(rest, account).value_or(0), rest.parts}, cause);
  visit.warn_if_low(id);
  return {id, account.projects};
}

void charge_for(Visit& visit, const Usage& usage) {
  if (usage.rate < 0 || !is_count(usage.seconds) || !is_count(usage.gate_seconds) ||
      usage.cluster.size() > kMaxLabelBytes) {
    throw Error("the bank cannot make sense of this report");
  }
  const auto reservations = own_reservations(visit, usage.store, usage.id.number);
  const Ledger::Paid paid = visit.ledger.paid(visit.caller.user, usage.store, usage.id);
  Entry entry = job_entry(visit, usage.store, usage.id);
  const bool subjob_is_news = usage.id.is_subjob() && !paid.ever;
  for (Reservation reservation : reservations) {
    if (reservation.parts == 0 || !(usage.id.is_subjob() ? subjob_is_news : usage.over)) continue;
    reservation.parts = usage.id.is_subjob() ? reservation.parts - 1 : 0;
    visit.ledger.set_reservation(reservation, entry);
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
  visit.ledger.post(entry);
  visit.warn_if_low(usage.account);
}

}  // namespace cjs
