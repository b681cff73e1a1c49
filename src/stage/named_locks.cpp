#include "stage/named_locks.hpp"

#include <algorithm>
#include <chrono>

namespace cjs {

NamedLocks::Hold::Hold(NamedLocks& locks, std::vector<std::string> names, const std::function<void()>& waiting)
    : locks_(locks), names_(std::move(names)) {
  const auto all_free = [&] {
    return std::ranges::none_of(names_, [&](const std::string& name) { return locks_.held_.contains(name); });
  };
  std::unique_lock lock(locks_.mutex_);
  while (!locks_.released_.wait_for(lock, std::chrono::milliseconds(200), all_free)) {
    lock.unlock();
    waiting();
    lock.lock();
  }
  locks_.held_.insert(names_.begin(), names_.end());
}

NamedLocks::Hold::~Hold() {
  const std::lock_guard lock(locks_.mutex_);
  for (const std::string& name : names_) locks_.held_.erase(name);
  ++locks_.releases_;
  locks_.released_.notify_all();
}

std::uint64_t NamedLocks::releases() {
  const std::lock_guard lock(mutex_);
  return releases_;
}

}  // namespace cjs
