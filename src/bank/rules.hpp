// Who may charge what, what it costs, and which account takes over. Pure decisions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "bank/client/gateway.hpp"

namespace cjs {

using Amount = std::int64_t;  // CPU-seconds
using Date = std::string;     // YYYY-MM-DD, which sorts as it should

// Far above any allocation, and still exact as a number in JSON or a spreadsheet.
inline constexpr Amount kMaxAmount = 999'999'999'999'999;
// What a job that states no walltime reserves.
inline constexpr Seconds kAssumedWalltime = 3600;
inline constexpr int kLowPercent = 10;

struct Account {
  std::string id;
  std::string owner;
  Date until;  // its last day
  bool grant = false;
  bool closed = false;
  bool warned = false;              // that it runs low, since the last deposit
  std::string main;                 // of a grant that is linked
  std::string chosen;               // a main account's default; empty: itself, as none was ever set
  std::vector<std::string> grants;  // a main account's open ones
  std::set<std::string> members;
  StringMap projects;  // the only clusters where it is valid, each with its code; empty: valid on all

  const std::string& head() const { return main.empty() ? id : main; }
  const std::string& default_id() const { return chosen.empty() ? id : chosen; }
};
using Accounts = std::map<std::string, Account>;

bool may_charge(const Accounts& accounts, const Account& account, const std::string& user);
// The account itself, then the grants linked into it.
std::vector<const Account*> family_of(const Accounts& accounts, const Account& head);
// A main account lasts as long as any account of its family.
Date valid_until(const Accounts& accounts, const Account& account);
// Where a job that names no account may go: the open main accounts that the user owns, else those that they are a
// member of, else their open grants.
std::vector<const Account*> heads_for(const Accounts& accounts, const std::string& user);
// Among those who are exempt, it stands for all.
inline constexpr const char* kEveryone = "*";
// Once there are accounts, all but the `exempt` need one; and whoever has one is charged. If everyone is exempt, the
// owners and members of all accounts are, as long as any is open: closing someone's last one frees them of nothing.
Roster roster_of(const Accounts& accounts, const std::set<std::string>& exempt);

// Both stop just above kMaxAmount, which no account can cover.
Amount times(Amount amount, std::int64_t factor);
Amount cost_of(std::int64_t rate, Seconds seconds);  // rounded up
// What one part of the job costs on the dearest cluster that it could win with this account. Nothing if there is none.
std::optional<Amount> price_of(const ReservationRequest& request, const Account& account);

// An account as one job sees it.
struct Offer {
  std::string id;
  bool grant = false;
  Date until;
  Amount available = 0;
  std::optional<Amount> price;  // nothing: not valid where the job can run
  Amount reserved = 0;

  Amount unspent() const { return available + reserved; }
};
// Why it cannot pay for the job, in words that follow its name; empty if it can.
std::string shortfall(const Offer& offer, const Date& today);
// Whether it could pay if the jobs that have reserved its time used none.
bool is_worth_waiting_for(const Offer& offer, const Date& today);
// Whether it has expired or is spent. Time that is only reserved may come back.
bool is_used_up(const Offer& offer, const Date& today);
// Those that are not used up, the one that ends first in front. On the same day a grant goes before paid time.
std::vector<Offer> in_succession(std::vector<Offer> offers, const Date& today);
bool runs_low(Amount available, Amount deposited);

// These throw Error with what would work.
Amount parse_hours(std::string_view text);
Date parse_date(std::string_view text);
JobId parse_job_label(std::string_view text);

// The ledger knows a pipeline as a job with a negative number.
inline JobId pipeline_id(std::int64_t run) { return {-run}; }
// "993", "993[4]" or "pipeline3"; empty for no job.
std::string job_label(JobId job);

}  // namespace cjs
