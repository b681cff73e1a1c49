#include "core/lane.hpp"

#include <thread>

#include "base/system.hpp"

namespace cjs {

void Lane::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  if (running_ == width_) return;
  std::thread([this] { drain(); }).detach();
  ++running_;
}

void Lane::drain() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    const auto task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    attempt("a task", task);
    lock.lock();
  }
  --running_;
}

}  // namespace cjs
