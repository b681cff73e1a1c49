// Which account pays for a job.
#pragma once

#include "bank/transaction.hpp"

namespace cjs {

struct Choice {
  std::string account;
  std::string surety;  // if not empty, it holds the reservation, and pays what `account` cannot
  std::string wait;    // if not empty there is no account yet, and this is why
};

// Whether the bank has anything to do with a new job of the caller's that names `account`, or none.
bool concerns_bank(BankTransaction& transaction, const std::string& account);
// Throws if none can pay, with what would work.
Choice choose_account(BankTransaction& transaction, const ReservationRequest& request);

}  // namespace cjs
