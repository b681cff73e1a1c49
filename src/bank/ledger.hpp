// The journal of amounts, which is only ever added to.
//
// Each account has four books: funds (where deposits come from), available, reserved and spent. An entry moves one
// amount from one book to another, so at all times deposited = available + reserved + spent. The totals are kept beside
// the journal, in the same transaction, so that no answer has to add it up; audit() does.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bank/rules.hpp"
#include "store/sqlite.hpp"

namespace cjs {

// Stored by number.
enum class EntryKind {
  deposit,  // funds to available; negative to take time back
  reserve,  // available to reserved
  release,  // reserved to available
  charge,   // available to spent
  refund,   // spent to available
};

struct Entry {
  EntryKind kind = EntryKind::deposit;
  std::string account;
  Amount amount = 0;
  Seconds time = 0;
  std::string user;
  std::string store;
  JobId job;  // number 0: none
  std::string cluster;
  Seconds seconds = 0;  // of running, that a charge pays for
  Seconds gate_seconds = 0;
  std::string note;
};

struct Balance {
  Amount deposited = 0;
  Amount available = 0;
  Amount reserved = 0;
  Amount spent = 0;
  Seconds gate_seconds = 0;
  bool operator==(const Balance&) const = default;
};
Balance after_entry(Balance balance, const Entry& entry);

// What one job has set aside on one account. It stays, with no parts, as proof that the job may be charged there.
struct Reservation {
  std::string user;
  std::string store;
  std::int64_t number = 0;
  std::string account;
  Amount price = 0;        // of one part
  std::int64_t parts = 0;  // that have not finished
  std::string backs;       // if not empty, the job's own account: this one pays only what that cannot

  Amount amount() const { return price * parts; }
};

// The caller holds a transaction.
class Ledger {
 public:
  static const std::string_view kSchema;
  static const std::string_view kSchema2;
  explicit Ledger(Database& database) : database_(database) {}

  Balance balance(const std::string& account);
  void post(const Entry& entry);

  std::vector<Reservation> reservations(std::int64_t number);
  std::vector<std::int64_t> reserved_jobs(const std::string& user, const std::string& store);
  // Stores it, and posts the difference from what it was. `cause` gives the entry its time, user, job and note.
  void set_reservation(const Reservation& wanted, Entry cause);

  struct Paid {
    bool ever = false;
    Seconds seconds = 0;
    Seconds gate_seconds = 0;
  };
  Paid paid(const std::string& user, const std::string& store, JobId job);
  // Charges less refunds: of one subjob, or of all that has the number.
  Amount refundable(const std::string& account, JobId job);

  // Whose jobs or pipelines of that number the account has paid for.
  std::vector<std::string> payees(const std::string& account, std::int64_t number);

  // Stores a pipeline's running total on one host, and returns the one before. A total never goes down.
  std::int64_t read_meter(const Entry& run, const std::string& host, std::int64_t cpu_milliseconds);
  // The account that a pipeline was last told to go on with; empty if none.
  std::string payer(const Entry& run);
  void set_payer(const Entry& run, const std::string& account);

  // What one user's jobs cost one account in one month. A refund counts for the job's user, on the day that it is made.
  struct Total {
    std::string account;
    std::string user;
    std::string month;  // YYYY-MM
    std::int64_t jobs = 0;
    Amount charged = 0;
    Amount refunded = 0;
  };
  std::vector<Total> totals(const Date& from, const Date& until);

  using Reader = std::function<void(std::int64_t id, const Entry& entry, Amount available_after)>;
  void read(const std::string& account, std::int64_t after_id, std::int64_t limit, const Reader& each);

  struct Audit {
    std::int64_t entries = 0;
    std::vector<std::string> faults;
  };
  Audit audit();

 private:
  Database& database_;
};

}  // namespace cjs
