#include "bank/bank.hpp"

#include "bank/transaction.hpp"

namespace cjs {

Bank::Bank(const std::string& path, Surroundings surroundings)
    : surroundings_(std::move(surroundings)),
      database_(path, {std::string(Ledger::kSchema).append(Registry::kSchema)}) {}

void Bank::transact(const Caller& caller, const std::function<void(BankTransaction&)>& work) {
  std::unique_lock lock(mutex_);
  const Seconds time = surroundings_.clock();
  BankTransaction transaction{ledger_, registry_, caller, time, local_date(time), surroundings_.is_user};
  try {
    database_.transaction([&] { work(transaction); });
  } catch (...) {
    registry_.reload();
    throw;
  }
  lock.unlock();
  for (const Notice& notice : transaction.notices) surroundings_.notify(notice);
}

BankAnswer Bank::run(const Caller& caller, const BankCommand& command) {
  BankAnswer answer;
  transact(caller, [&](BankTransaction& transaction) {
    auto found = report(transaction, command);
    answer = found ? std::move(*found) : administer(transaction, command);
  });
  return answer;
}

Booking Bank::reserve(const std::string& user, const ReservationRequest& request) {
  Booking booking;
  transact({user}, [&](BankTransaction& transaction) { booking = reserve_for(transaction, request); });
  return booking;
}

void Bank::settle(const std::string& user, const Usage& usage) {
  transact({user}, [&](BankTransaction& transaction) { charge_for(transaction, usage); });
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
