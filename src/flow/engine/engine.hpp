// Runs flows. It stores each change before acting on it, and every act is safe to repeat, so a restart loses nothing.
#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>

#include "base/task_queue.hpp"
#include "extension/extension.hpp"
#include "flow/engine/flow_store.hpp"

namespace cjs {

// Thread-safe. Its threads never end, so it must never be destroyed.
class FlowEngine {
 public:
  FlowEngine(Services& services, const std::string& store_path);

  FlowStatus start(FlowPlan plan);
  void cancel(std::int64_t id, bool discard);
  void resume(std::int64_t id, FlowPlan plan);
  FlowStatus status(std::int64_t id);
  FlowStore& store() { return store_; }

  // A job has finished. Returns at once.
  void wake();
  bool has_work();

 private:
  struct Running {
    FlowRecord flow;
    std::map<std::size_t, std::future<StepState>> settling;
  };

  void work();
  void clean();
  // These need `mutex_`.
  FlowRecord load_as_own(std::int64_t id);
  void advance(std::int64_t id);
  void advance_step(Running& running, std::size_t step);
  void submit(FlowRecord& flow, std::size_t step);
  void follow_job(FlowRecord& flow, std::size_t step);
  void follow_settling(Running& running, std::size_t step);
  void stop(FlowRecord& flow);

  Services& services_;
  FlowStore store_;
  const std::string owner_;

  std::mutex mutex_;  // held while a flow is changed, which may take seconds
  std::map<std::int64_t, Running> running_;

  std::mutex signal_mutex_;
  std::condition_variable signal_;
  bool has_news_ = true;
  bool has_leftovers_ = true;
  std::size_t running_count_ = 0;

  TaskQueue settlers_{16};  // shared by all flows
};

}  // namespace cjs
