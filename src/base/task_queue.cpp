#include "base/task_queue.hpp"

#include <system_error>
#include <thread>
#include <utility>

#include "base/attempt.hpp"

namespace cjs {

void TaskQueue::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  try {
    if (threads_ < most_threads_) {
      std::thread([this] { run_tasks(); }).detach();
      ++threads_;
    }
  } catch (const std::system_error&) {
    if (threads_ == 0) throw;
  }
  tasks_.push_back(std::move(task));
}

void TaskQueue::run_tasks() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    attempt("a background task", std::exchange(task, nullptr));
    lock.lock();
  }
  --threads_;
}

}  // namespace cjs
