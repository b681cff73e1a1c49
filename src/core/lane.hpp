#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "base/attempt.hpp"

namespace cjs {

// Runs blocking tasks in order, a few at a time. It has threads only while it has tasks, and must outlive them.
class Lane {
 public:
  explicit Lane(int width) : width_(width) {}
  void post(std::function<void()> task);

 private:
  void drain();

  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
  int width_;
  int running_ = 0;
};

}  // namespace cjs
