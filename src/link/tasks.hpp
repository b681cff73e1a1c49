// Scripts that run in the background at the far end, beside other requests.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <string>

#include "link/session.hpp"

namespace cjs {

// Thread-safe. The callers take turns to poll, each time for all.
class Tasks {
 public:
  explicit Tasks(Session& session) : session_(session) {}
  Reply run(const std::string& script, std::chrono::seconds limit);

 private:
  using Clock = std::chrono::steady_clock;
  struct Task {
    std::string pid;
    std::string file;  // as a sh word
    bool ended = false;
  };

  Task start(const std::string& script);
  bool await(const Task& started, std::chrono::seconds limit);
  void poll(std::unique_lock<std::mutex>& lock);
  Reply fetch(const Task& task);

  Session& session_;
  std::atomic<std::uint64_t> started_ = 0;
  std::mutex mutex_;
  std::condition_variable polled_;
  std::list<std::shared_ptr<Task>> running_;
  bool polling_ = false;
  Clock::time_point last_poll_;
};

}  // namespace cjs
