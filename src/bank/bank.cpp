#include "bank/bank.hpp"

#include "bank/visit.hpp"

namespace cjs {

Bank::Bank(const std::string& path, Surroundings surroundings)
    : surroundings_(std::move(surroundings)),
      database_(path, {std::string(Ledger::kSchema).append(Registry::kSchema)}) {}

void Bank::transact(const Caller& caller, const std::function<void(Visit&)>& work) {
  std::unique_lock lock(mutex_);
  const Seconds time = surroundings_.clock();
  Visit visit{ledger_, registry_, caller, time, local_date(time), surroundings_.is_user};
  try {
    database_.transaction([&] { work(visit); });
  } catch (...) {
    registry_.reload();
    throw;
  }
  lock.unlock();
  for (const Notice& notice : visit.notices) surroundings_.notify(notice);
}

BankAnswer Bank::run(const Caller& caller, const BankCommand& command) {
  BankAnswer answer;
  transact(caller, [&](Visit& visit) {
    auto found = report(visit, command);
    answer = found ? std::move(*found) : administer(visit, command);
  });
  return answer;
}

Booking Bank::reserve(const std::string& user, const Claim& claim) {
  Booking booking;
  transact({user}, [&](Visit& visit) { booking = reserve_for(visit, claim); });
  return booking;
}

void Bank::settle(const std::string& user, const Usage& usage) {
  transact({user}, [&](Visit& visit) { charge_for(visit, usage); });
}

std::vector<std::int64_t> Bank::reserved_jobs(const std::string& user, const std::string& store) {
  const std::lock_guard lock(mutex_);
  return ledger_.reserved_jobs(user, store);
}

std::set<std::string> Bank::users() {
  const std::lock_guard lock(mutex_);
  return charged_users(*registry_.accounts());
}

}  // namespace cjs
