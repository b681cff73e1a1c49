#include "stage/claims.hpp"

#include <algorithm>
#include <chrono>

namespace cjs {

Claims::Hold::Hold(Claims& claims, std::vector<std::string> names, const std::function<void()>& waiting)
    : claims_(claims), names_(std::move(names)) {
  const auto all_free = [&] {
    return std::ranges::none_of(names_, [&](const std::string& name) { return claims_.held_.contains(name); });
  };
  std::unique_lock lock(claims_.mutex_);
  while (!claims_.released_.wait_for(lock, std::chrono::milliseconds(200), all_free)) {
    lock.unlock();
    waiting();
    lock.lock();
  }
  claims_.held_.insert(names_.begin(), names_.end());
}

Claims::Hold::~Hold() {
  const std::lock_guard lock(claims_.mutex_);
  for (const std::string& name : names_) claims_.held_.erase(name);
  ++claims_.releases_;
  claims_.released_.notify_all();
}

std::uint64_t Claims::releases() {
  const std::lock_guard lock(mutex_);
  return releases_;
}

}  // namespace cjs
