// Starts, resumes and cancels flows, and keeps those that run going.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "flow/client.hpp"
#include "flow/engine/rule.hpp"
#include "flow/engine/runner.hpp"

namespace cjs {

// Thread-safe. Its threads never end, so it must never be destroyed.
class FlowEngine {
 public:
  FlowEngine(Services& services, const std::string& store_path);

  // Starts a flow, or resumes the one that the request names.
  FlowStatus run(const FlowRequest& request);
  std::vector<DueStep> dry_run(const FlowRequest& request);
  void cancel(std::int64_t id, bool discard);
  FlowStatus status(std::int64_t id);
  // Returns after `limit`, or once the flow has stopped or started.
  void await_turn(std::int64_t id, bool is_running, std::chrono::milliseconds limit);
  FlowStore& store() { return store_; }

  // Returns at once.
  void finished(const JobDetails& job);
  bool has_work();

 private:
  struct EndedJob {
    std::int64_t flow = 0;
    JobId job;
    JobEnd end;
  };
  struct Prospect {
    FlowRecord flow;
    std::shared_ptr<const Blueprint> blueprint;
    std::vector<StepVerdict> verdicts;
  };

  void work();
  void clean();
  void wake();
  Prospect look_ahead(const FlowRequest& request, const std::shared_ptr<const FlowPlan>& plan,
                      const FlowRecord* before);
  FlowRecord pause(std::int64_t id);
  // Takes the runners' mutex, and has the flows from before a restart loaded.
  std::unique_lock<std::mutex> lock_flows();

  // These need that mutex.
  FlowRecord load_as_own(std::int64_t id);
  FlowStatus install(Prospect prospect, const std::string& encoded_plan);
  void refuse_rival(std::int64_t id, const FlowPlan& plan) const;
  std::vector<std::pair<std::int64_t, FlowState>> adopt_earlier_runs(FlowRecord& flow);
  std::int64_t advance(std::int64_t id);

  Services& services_;
  FlowStore store_;
  const std::string owner_;
  RunnerTools tools_{services_, store_, [this] { wake(); }};
  std::vector<std::int64_t> unloaded_;
  std::map<std::int64_t, std::unique_ptr<FlowRunner>> running_;
  std::condition_variable advanced_;
  std::condition_variable turned_;  // a flow has stopped

  std::mutex signal_mutex_;
  std::condition_variable has_news_signal_;
  std::condition_variable has_leftovers_signal_;
  std::vector<EndedJob> ended_;
  bool has_any_job_ended_ = false;
  bool has_news_ = true;
  bool has_leftovers_ = true;
  std::size_t running_count_ = 0;
};

}  // namespace cjs
