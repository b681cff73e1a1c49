#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace cjs {

// Starts blocking tasks in order, on at most `most_threads` threads. It has threads only while it has tasks, and must
// outlive them. What a task throws is logged.
class TaskQueue {
 public:
  explicit TaskQueue(int most_threads) : most_threads_(most_threads) {}
  // Throws, and drops the task, only if there is no thread and none can be started.
  void post(std::function<void()> task);

 private:
  void run_tasks();

  const int most_threads_;
  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
  int threads_ = 0;
};

}  // namespace cjs
