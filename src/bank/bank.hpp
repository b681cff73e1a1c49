// The bank: in the gateway for many users, or in a lone user's own core. Thread-safe, and each call is one
// transaction. A refusal is an Error.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "bank/client/messages.hpp"
#include "bank/ledger.hpp"
#include "bank/registry.hpp"

namespace cjs {

struct Caller {
  std::string user;
  bool admin = false;
};

// Something that an owner should hear of without asking.
struct Notice {
  std::string user;
  std::string subject;
  std::string text;
};

struct BankTransaction;

class Bank {
 public:
  struct Surroundings {
    std::function<Seconds()> clock;
    std::function<bool(const std::string&)> is_user;
    std::function<void(const Notice&)> notify;  // after the commit
  };
  // In one that is not shared, a job needs an account only if its user has one.
  Bank(const std::string& path, Surroundings surroundings, bool is_shared = false);

  BankAnswer run(const Caller& caller, const BankCommand& command);
  Booking reserve(const std::string& user, const ReservationRequest& request);
  void settle(const std::string& user, const std::vector<Usage>& usages);
  Booking meter(const std::string& user, const MeterReading& reading);
  std::vector<std::int64_t> reserved_jobs(const std::string& user, const std::string& store);
  Roster roster();

 private:
  void transact(const Caller& caller, const std::function<void(BankTransaction&)>& work);

  Surroundings surroundings_;
  bool is_shared_;
  std::mutex mutex_;
  Database database_;
  Ledger ledger_{database_};
  Registry registry_{database_};
};

// This machine's clock, users and mail. `sendmail` gives the program to use.
Bank::Surroundings real_surroundings(const std::function<std::string()>& sendmail);

}  // namespace cjs
