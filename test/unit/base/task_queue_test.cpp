#include "base/task_queue.hpp"

#include <atomic>
#include <catch2/catch.hpp>
#include <thread>

TEST_CASE("a task queue runs every task, and no more at once than its limit") {
  static cjs::TaskQueue& queue = *new cjs::TaskQueue(3);
  static std::atomic<int> started = 0;
  static std::atomic<bool> may_end = false;
  for (int task = 0; task < 20; ++task) {
    queue.post([] {
      ++started;
      while (!may_end) std::this_thread::yield();
    });
  }
  while (started < 3) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  CHECK(started == 3);
  may_end = true;
  while (started < 20) std::this_thread::yield();
}
