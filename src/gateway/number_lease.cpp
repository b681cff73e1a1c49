#include "gateway/number_lease.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "bank/client/gateway.hpp"
#include "base/text.hpp"
#include "gateway/numbers.hpp"

namespace cjs {

const Lease& NumberLease::lease_from(const std::string& site) {
  if (!lease_) {
    const Lease stored = std::filesystem::exists(path_) ? decode<Lease>(read_file(path_)) : Lease{};
    if (stored.format > Lease{}.format) throw Error(path_ + ": written by a newer cjs");
    lease_ = stored;
  }
  if (lease_->site != site) lease_ = Lease{.site = site};
  return *lease_;
}

bool NumberLease::has_number(const std::string& site, std::int64_t least) {
  const std::lock_guard lock(mutex_);
  next_ = std::max(next_, least);
  return next_ >= kEndOfLeasedNumbers || first_number(lease_from(site).blocks, next_);
}

std::int64_t NumberLease::take_number(const std::string& site, std::int64_t least) {
  const std::lock_guard lock(mutex_);
  next_ = std::max(next_, least);
  auto number = first_number(lease_from(site).blocks, next_);
  if (!number) number = first_number({private_numbers(geteuid())}, next_);
  if (!number) throw Error("this store has used up its job numbers: start a new state directory");
  next_ = *number + 1;
  return *number;
}

bool NumberLease::runs_short(const std::string& site) {
  const std::lock_guard lock(mutex_);
  const auto& blocks = lease_from(site).blocks;
  return !blocks.empty() && numbers_left(blocks, next_) < kNumbersPerBlock;
}

void NumberLease::renew(const std::string& site, std::int64_t least, std::chrono::milliseconds patience) {
  const std::lock_guard turn(renewing_);
  std::unique_lock lock(mutex_);
  const LeaseRequest request{store_, next_ = std::max(next_, least)};
  lock.unlock();
  auto lease = ask_gateway<Lease>(site, "lease", request, patience);
  lease.site = site;
  lock.lock();
  if (lease == lease_from(site)) return;
  write_file(path_, encode(lease));
  lease_ = lease;
}

bool NumberLease::is_charged(const std::string& site) {
  if (const auto roster = read_roster(site)) return roster->has(user_name());
  const std::lock_guard lock(mutex_);
  return lease_from(site).charged;
}

}  // namespace cjs
