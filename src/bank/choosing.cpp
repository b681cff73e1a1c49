#include "bank/choosing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {
namespace {

class Chooser {
 public:
  Chooser(BankTransaction& transaction, const ReservationRequest& request)
      : transaction_(transaction), request_(request), user_(transaction.caller.user), today_(transaction.today) {}

  Choice named() {
    const auto found = accounts_->find(request_.account);
    if (found == accounts_->end() || !may_charge(*accounts_, found->second, user_))
      throw refusal(fmt::format("you have no account '{}'", one_line(request_.account)), pbs_status::kUnauthorized);
    if (found->second.closed) throw refusal("account " + found->first + " is closed");
    const Offer offer = offer_of(found->second);
    if (const auto choice = take_or_await(offer)) return *choice;
    throw refusal("account " + objection(offer) + walltime_hint({offer}));
  }

  Choice by_default() {
    const std::string main = head().id;
    transaction_.replace_used_up_default(main);
    accounts_ = transaction_.registry.accounts();
    const Offer current = offer_of(accounts_->at(accounts_->at(main).default_id()));
    if (const auto choice = take_or_await(current)) return *choice;
    if (!current.price && !is_used_up(current, today_)) throw refusal("the default account " + objection(current));

    std::vector<Offer> family;
    for (const Account* account : family_of(*accounts_, accounts_->at(main))) family.push_back(offer_of(*account));
    for (const Offer& next : in_succession(family, today_)) {
      if (may_stay(current, next) && can_back(next, current)) return {current.id, next.id};
      const auto choice = take_or_await(next);
      if (!choice) continue;
      if (choice->wait.empty()) tell_of_overflow(main, current, next.id);
      return *choice;
    }
    std::vector<std::string> reasons;
    reasons.reserve(family.size());
    for (const Offer& offer : family) reasons.push_back(objection(offer));
    throw refusal("no time left for this job: " + join(reasons, "; ") + walltime_hint(family));
  }

 private:
  Offer offer_of(const Account& account) {
    const auto price = price_of(request_, account);
    return transaction_.offer(account, price ? std::optional(times(*price, request_.parts)) : std::nullopt);
  }

  std::string objection(const Offer& offer) const { return offer.id + " " + shortfall(offer, today_); }

  std::optional<Choice> take_or_await(const Offer& offer) const {
    if (shortfall(offer, today_).empty()) return Choice{offer.id};
    if (!request_.can_wait || !is_worth_waiting_for(offer, today_)) return std::nullopt;
    return Choice{.wait = "account " + objection(offer)};
  }

  // Whether the job is left on a default that cannot reserve for it. An assumed hour is no reason to move it. Nor is a
  // walltime that may well not be used, unless a site must be told beforehand which of the two pays.
  bool may_stay(const Offer& own, const Offer& next) const {
    if (request_.walltime == 0) return true;
    const bool look_alike =
        !request_.has_site_names && accounts_->at(own.id).projects == accounts_->at(next.id).projects;
    return look_alike && own.price && *own.price / request_.parts <= own.unspent();
  }

  // It must be valid wherever the job may then run.
  bool can_back(const Offer& surety, const Offer& own) const {
    const auto is_valid = [&](const Offer& offer, const std::string& cluster) {
      const StringMap& projects = accounts_->at(offer.id).projects;
      return projects.empty() || projects.contains(cluster);
    };
    const auto is_covered = [&](const auto& rate) {
      return !is_valid(own, rate.first) || is_valid(surety, rate.first);
    };
    return own.price && *own.price <= surety.available && std::ranges::all_of(request_.rates, is_covered);
  }

  std::string walltime_hint(const std::vector<Offer>& offers) const {
    const auto has_time = [&](const Offer& offer) { return offer.price && !is_used_up(offer, today_); };
    return request_.walltime == 0 && std::ranges::any_of(offers, has_time)
               ? "; a job that states no walltime reserves an hour"
               : "";
  }

  void tell_of_overflow(const std::string& main, const Offer& current, const std::string& next) {
    if (!transaction_.registry.is_first_overflow(main, today_)) return;
    const std::string what = fmt::format("a job of {} went to {}: {}", user_, next, objection(current));
    transaction_.registry.record({transaction_.time, "(automatic)", main, what});
    transaction_.notices.push_back(
        {accounts_->at(main).owner, "a job is charged to " + next,
         fmt::format("Account {}: {}. {} stays the default. This is said once a day.", main, what, current.id)});
  }

  const Account& head() {
    const auto heads = heads_for(*accounts_, user_);
    if (heads.empty()) {
      const bool had_one =
          std::ranges::any_of(*accounts_, [&](const auto& one) { return may_charge(*accounts_, one.second, user_); });
      if (had_one) throw Error("all your accounts are closed", pbs_status::kExceedsLimits);
      throw Error(fmt::format("jobs here need an account, and you have none; an admin can run "
                              "`cjs bank member ACCOUNT {0}` or `cjs bank exempt {0}`",
                              user_),
                  pbs_status::kUnauthorized);
    }
    if (heads.size() == 1) return *heads[0];
    const auto preferred = std::ranges::find(heads, transaction_.registry.preferred_head(user_), &Account::id);
    if (preferred != heads.end()) return **preferred;
    throw refusal(fmt::format("you have accounts in several families, and no default among them{}",
                              heads[0]->owner == user_ ? " (see `cjs bank use`)" : ""),
                  1);
  }

  Error refusal(const std::string& why, int status = pbs_status::kExceedsLimits) {
    std::vector<std::string> usable;
    for (const auto& [id, account] : *accounts_) {
      if (!account.closed && may_charge(*accounts_, account, user_) && shortfall(offer_of(account), today_).empty())
        usable.push_back(id);
    }
    return Error(why + (usable.empty() ? "" : "; with -A you can charge " + join(usable, " or ")), status);
  }

  BankTransaction& transaction_;
  const ReservationRequest& request_;
  const std::string& user_;
  const Date& today_;
  std::shared_ptr<const Accounts> accounts_ = transaction_.registry.accounts();
};

}  // namespace

bool concerns_bank(BankTransaction& transaction, const std::string& account) {
  const Roster roster = transaction.roster();
  return roster.has(transaction.caller.user) ||
         (roster != Roster{} && transaction.registry.accounts()->contains(account));
}

Choice choose_account(BankTransaction& transaction, const ReservationRequest& request) {
  Chooser chooser(transaction, request);
  return request.account.empty() ? chooser.by_default() : chooser.named();
}

}  // namespace cjs
