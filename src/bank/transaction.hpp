// One caller's transaction, and the steps that the bank's operations share.
#pragma once

#include <memory>
#include <optional>

#include "bank/bank.hpp"

namespace cjs {

struct BankTransaction {
  Ledger& ledger;
  Registry& registry;
  const Caller& caller;
  Seconds time;
  Date today;
  const std::function<bool(const std::string&)>& is_user;
  bool is_shared;
  std::vector<Notice> notices;

  Roster roster();

  bool may_read(const Accounts& accounts, const Account& account) const {
    return caller.admin || may_charge(accounts, account, caller.user);
  }
  // To an outsider, an account that exists and one that does not look the same.
  Account find(const std::string& id);
  Account find_open(const std::string& id);
  void require_admin(const std::string& action) const;

  Entry entry(EntryKind kind, const std::string& account, Amount amount) const;
  void record(const std::string& account, const std::string& what);
  Offer offer(const Account& account, std::optional<Amount> price);
  // Makes `next` the family's default by the bank's own rule, and tells the owner.
  void take_over(const std::string& main, const std::string& next, const std::string& because);
  // The account that ends first among those with time left takes over, if there is one.
  void replace_default(const std::string& main, const std::string& because);
  // Does that if the default has expired or is spent.
  void replace_used_up_default(const std::string& main);
  void warn_if_low(const std::string& id);
};

Date local_date(Seconds time);

Booking reserve_for(BankTransaction& transaction, const ReservationRequest& request);
void charge_for(BankTransaction& transaction, const Usage& usage);
Booking meter_for(BankTransaction& transaction, const MeterReading& reading);
// Nothing if the command is not one that reads.
std::optional<BankAnswer> report(BankTransaction& transaction, const BankCommand& command);
BankAnswer administer(BankTransaction& transaction, const BankCommand& command);

}  // namespace cjs
