// Looks after each PC for as long as a run may use it or has left something there: logs in, installs code, follows its
// steps and clears up. PCs take turns on a bounded number of threads.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <string>

#include "base/task_queue.hpp"
#include "pipeline/board.hpp"

namespace cjs::pipeline {

struct Engine;
class PcMonitor;

class PcMonitors {
 public:
  explicit PcMonitors(Engine& engine) : engine_(engine) {}

  // The body of the thread that starts each PC's turn when it is due.
  [[noreturn]] void run_forever();

  // These two need the engine's lock.
  void add(const std::string& name);
  // The board has changed, so a PC may have something to do.
  void wake() { changed_.notify_one(); }

 private:
  void start_turn(const std::string& name);

  struct Entry {
    std::shared_ptr<PcMonitor> monitor;
    bool is_busy = false;
  };

  Engine& engine_;
  std::map<std::string, Entry> pcs_;
  std::condition_variable changed_;
  Millis next_wake_ = 0;
  // Three queues, so that neither PCs that are switched off nor a large upload can hold up those at work.
  TaskQueue logins_{32};
  TaskQueue installs_{32};
  TaskQueue checks_{32};
};

}  // namespace cjs::pipeline
