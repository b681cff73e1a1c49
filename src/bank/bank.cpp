#include "bank/bank.hpp"

#include "bank/transaction.hpp"

namespace cjs {

Bank::Bank(const std::string& path, Surroundings surroundings, bool is_shared)
    : surroundings_(std::move(surroundings)),
      is_shared_(is_shared),
      database_(path, {std::string(Ledger::kSchema).append(Registry::kSchema),
                       std::string(Ledger::kSchema2).append(Registry::kSchema2)}) {}

void Bank::transact(const Caller& caller, const std::function<void(BankTransaction&)>& work) {
  std::unique_lock lock(mutex_);
  const Seconds time = surroundings_.clock();
  BankTransaction transaction{ledger_, registry_, caller, time, local_date(time), surroundings_.is_user, is_shared_};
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
  struct Undo : std::exception {};
  Booking booking;
  try {
    transact({user}, [&](BankTransaction& transaction) {
      booking = reserve_for(transaction, request);
      if (request.is_trial || !booking.wait.empty()) throw Undo();
    });
  } catch (const Undo&) {
    // The answer is all that is kept.
  }
  return booking;
}

void Bank::settle(const std::string& user, const std::vector<Usage>& usages) {
  transact({user}, [&](BankTransaction& transaction) {
    for (const Usage& usage : usages) charge_for(transaction, usage);
  });
}

Booking Bank::meter(const std::string& user, const MeterReading& reading) {
  Booking booking;
  transact({user}, [&](BankTransaction& transaction) { booking = meter_for(transaction, reading); });
  return booking;
}

std::vector<std::int64_t> Bank::reserved_jobs(const std::string& user, const std::string& store) {
  const std::lock_guard lock(mutex_);
  return ledger_.reserved_jobs(user, store);
}

Roster Bank::roster() {
  Roster roster;
  transact({}, [&](BankTransaction& transaction) { roster = transaction.roster(); });
  return roster;
}

}  // namespace cjs
