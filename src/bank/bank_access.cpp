#include "bank/bank_access.hpp"

#include <filesystem>

#include "bank/client/gateway.hpp"

namespace cjs {

BankAccess::BankAccess(std::string path, std::string store, Bank::Surroundings surroundings)
    : path_(std::move(path)),
      store_(std::move(store)),
      surroundings_(std::move(surroundings)),
      exists_(std::filesystem::exists(path_)) {}

bool BankAccess::has_own_bank() {
  const std::lock_guard lock(mutex_);
  return exists_;
}

Bank& BankAccess::own_bank() {
  const std::lock_guard lock(mutex_);
  if (!bank_) bank_ = std::make_unique<Bank>(path_, surroundings_);
  exists_ = true;
  return *bank_;
}

BankAnswer BankAccess::run_own(const BankCommand& command) {
  const Caller self{user_name(), true};
  if (has_own_bank() || command.action == "open") return own_bank().run(self, command);
  return Bank(":memory:", surroundings_).run(self, command);  // so that merely looking creates no database
}

Booking BankAccess::reserve(const std::string& site, ReservationRequest request, std::chrono::milliseconds patience) {
  request.store = store_;
  if (!site.empty()) return ask_gateway<Booking>(site, "reserve", request, patience);
  return has_own_bank() ? own_bank().reserve(user_name(), request) : Booking{};
}

void BankAccess::settle(const std::string& site, std::vector<Usage> usages, std::chrono::milliseconds patience) {
  if (usages.empty()) return;
  for (Usage& usage : usages) usage.store = store_;
  if (!site.empty()) ask_gateway<Nothing>(site, "settle", usages, patience);
  // Even with a gateway: the job may be from before the user joined it.
  if (has_own_bank()) own_bank().settle(user_name(), usages);
}

Booking BankAccess::meter(const std::string& site, MeterReading reading, std::chrono::milliseconds patience) {
  reading.store = store_;
  if (!site.empty()) return ask_gateway<Booking>(site, "meter", reading, patience);
  return has_own_bank() ? own_bank().meter(user_name(), reading) : Booking{};
}

std::vector<std::int64_t> BankAccess::reserved_jobs(const std::string& site, std::chrono::milliseconds patience) {
  if (!site.empty()) return ask_gateway<std::vector<std::int64_t>>(site, "reserved", store_, patience);
  return has_own_bank() ? own_bank().reserved_jobs(user_name(), store_) : std::vector<std::int64_t>{};
}

}  // namespace cjs
