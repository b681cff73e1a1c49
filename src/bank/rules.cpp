#include "bank/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <tuple>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

constexpr std::string_view kPipeline = "pipeline";

bool belongs_to(const Account& account, const std::string& user) {
  return account.owner == user || account.members.contains(user);
}

std::optional<std::int64_t> parse_digits(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : parse_integer(text);
}

std::int64_t product_up_to(std::int64_t ceiling, std::int64_t left, std::int64_t right) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? ceiling : std::min(product, ceiling);
}

}  // namespace

bool may_charge(const Accounts& accounts, const Account& account, const std::string& user) {
  return belongs_to(account, user) || belongs_to(accounts.at(account.head()), user);
}

std::vector<const Account*> family_of(const Accounts& accounts, const Account& head) {
  std::vector<const Account*> family{&head};
  for (const std::string& id : head.grants) family.push_back(&accounts.at(id));
  return family;
}

Date valid_until(const Accounts& accounts, const Account& account) {
  return std::ranges::max(family_of(accounts, account), {}, &Account::until)->until;
}

std::vector<const Account*> heads_for(const Accounts& accounts, const std::string& user) {
  std::map<int, std::vector<const Account*>> by_rank;
  for (const auto& [id, account] : accounts) {
    if (account.closed || !belongs_to(account, user)) continue;
    by_rank[account.grant ? 2 : account.owner == user ? 0 : 1].push_back(&account);
  }
  return by_rank.empty() ? std::vector<const Account*>{} : by_rank.begin()->second;
}

Roster roster_of(const Accounts& accounts, const std::set<std::string>& exempt) {
  Roster roster;
  if (exempt.contains(kEveryone)) {
    if (std::ranges::all_of(accounts, [](const auto& entry) { return entry.second.closed; })) return roster;
    for (const auto& [id, account] : accounts) {
      roster.exceptions.insert(account.owner);
      roster.exceptions.insert(account.members.begin(), account.members.end());
    }
  } else if (!accounts.empty()) {
    roster = {true, exempt};
  }
  std::erase_if(roster.exceptions, [&](const std::string& user) {
    return exempt.contains(user) && heads_for(accounts, user).empty() != roster.has_everyone;
  });
  return roster;
}

Amount times(Amount amount, std::int64_t factor) { return product_up_to(kMaxAmount + 1, amount, factor); }

Amount cost_of(std::int64_t rate, Seconds seconds) {
  return (product_up_to((kMaxAmount + 1) * 1000, rate, seconds) + 999) / 1000;
}

std::optional<Amount> price_of(const ReservationRequest& request, const Account& account) {
  std::optional<Amount> price;
  for (const auto& [cluster, rate] : request.rates) {
    if (!account.projects.empty() && !account.projects.contains(cluster)) continue;
    price = std::max(price.value_or(0), cost_of(rate, request.walltime > 0 ? request.walltime : kAssumedWalltime));
  }
  return price;
}

std::string shortfall(const Offer& offer, const Date& today) {
  if (offer.until < today) return "expired on " + offer.until;
  if (!offer.price) return "is valid on no cluster that can take the job";
  if (*offer.price <= offer.available) return "";
  if (offer.unspent() <= 0) return "has no time left";
  if (offer.reserved == 0)
    return fmt::format("has {} CPU-seconds left and the job needs {}", grouped(offer.available), grouped(*offer.price));
  return fmt::format("has {} CPU-seconds left, of which unfinished jobs have reserved {}, and the job needs {}",
                     grouped(offer.unspent()), grouped(offer.reserved), grouped(*offer.price));
}

bool is_worth_waiting_for(const Offer& offer, const Date& today) {
  return offer.until >= today && offer.price && *offer.price <= offer.unspent();
}

bool is_used_up(const Offer& offer, const Date& today) { return offer.until < today || offer.unspent() <= 0; }

std::vector<Offer> in_succession(std::vector<Offer> offers, const Date& today) {
  std::erase_if(offers, [&](const Offer& offer) { return is_used_up(offer, today); });
  std::ranges::sort(offers, {}, [](const Offer& offer) { return std::tuple(offer.until, !offer.grant, offer.id); });
  return offers;
}

bool runs_low(Amount available, Amount deposited) { return available * 100 < deposited * kLowPercent; }

Amount parse_hours(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto parts = split(text.substr(negative ? 1 : 0), '.');
  // Three decimals are refused because much of the world would read 1.500 as fifteen hundred.
  const bool shaped = parts.size() == 1 || (parts.size() == 2 && !parts[1].empty() && parts[1].size() <= 2);
  const auto whole = shaped ? parse_digits(parts[0]) : std::nullopt;
  const auto hundredths = parts.size() == 2 ? parse_digits((parts[1] + "0").substr(0, 2)) : 0;
  if (!whole || !hundredths) {
    throw Error(
        fmt::format("'{}' is not a number of hours: write 100000 or 1.25, with two decimals at most", one_line(text)));
  }
  const Amount amount = times(*whole, 3600) + *hundredths * 36;
  if (amount > kMaxAmount) throw Error(fmt::format("an account holds {} hours at most", grouped(kMaxAmount / 3600)));
  return negative ? -amount : amount;
}

Date parse_date(std::string_view text) {
  using namespace std::chrono;
  if (text.size() == 10 && text[4] == '-' && text[7] == '-') {
    const auto part = [&](std::size_t at, std::size_t size) { return parse_digits(text.substr(at, size)).value_or(0); };
    const year_month_day date{year(static_cast<int>(part(0, 4))), month(part(5, 2)), day(part(8, 2))};
    if (date.ok() && date.year() >= year(1970)) return Date(text);
  }
  throw Error(fmt::format("'{}' is not a date: write YYYY-MM-DD", one_line(text)));
}

std::string job_label(JobId job) {
  if (job.number <= 0) return job.number == 0 ? "" : fmt::format("{}{}", kPipeline, -job.number);
  const std::string text = to_string(job, "");
  return text.substr(0, text.size() - 1);
}

JobId parse_job_label(std::string_view text) {
  const std::string_view label = text.substr(0, text.find('.'));
  if (const auto run = label.starts_with(kPipeline) ? parse_digits(label.substr(kPipeline.size())) : std::nullopt)
    return pipeline_id(*run);
  const auto bracket = label.find('[');
  const auto number = parse_digits(label.substr(0, bracket));
  if (number && (bracket == std::string_view::npos || label.substr(bracket) == "[]")) return {*number};
  if (number && label.ends_with(']')) {
    if (const auto index = parse_digits(label.substr(bracket + 1, label.size() - bracket - 2)))
      return {*number, *index};
  }
  throw Error(fmt::format("'{}' is not a job id", one_line(text)));
}

}  // namespace cjs
