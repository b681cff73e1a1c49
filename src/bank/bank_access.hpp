// A core's way to the bank: the gateway's if `site` names one, else the user's own. Thread-safe.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "bank/bank.hpp"

namespace cjs {

class BankAccess {
 public:
  // The user's own ledger is at `path`, once they have opened an account.
  BankAccess(std::string path, std::string store, Bank::Surroundings surroundings);

  bool has_own_bank();
  BankAnswer run_own(const BankCommand& command);

  // These throw GatewayDown.
  Booking reserve(const std::string& site, ReservationRequest request, std::chrono::milliseconds patience);
  void settle(const std::string& site, std::vector<Usage> usages, std::chrono::milliseconds patience);
  Booking meter(const std::string& site, MeterReading reading, std::chrono::milliseconds patience);
  std::vector<std::int64_t> reserved_jobs(const std::string& site, std::chrono::milliseconds patience);

 private:
  Bank& own_bank();

  const std::string path_;
  const std::string store_;
  const Bank::Surroundings surroundings_;
  std::mutex mutex_;
  bool exists_;
  std::unique_ptr<Bank> bank_;
};

}  // namespace cjs
