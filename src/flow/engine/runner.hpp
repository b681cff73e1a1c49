// Takes one flow from step to step. A step's job is submitted only once its key is stored. All else is safe to repeat,
// so it is stored in batches, and a restart loses nothing.
#pragma once

#include <deque>
#include <mutex>

#include "base/task_queue.hpp"
#include "flow/engine/schedule.hpp"
#include "flow/engine/step_work.hpp"

namespace cjs {

// What all flows share.
struct RunnerTools {
  Services& services;
  FlowStore& store;
  std::function<void()> wake;  // has advance() called soon
  StepWork work{services, store};
  std::mutex mutex;  // held for every call of a runner, and taken by its tasks
  TaskQueue preparers{8};
  TaskQueue submitters{8};
  TaskQueue settlers{16};
};

// It must live until it has no tasks.
class FlowRunner {
 public:
  FlowRunner(RunnerTools& tools, FlowRecord flow, std::shared_ptr<const Blueprint> blueprint);

  const FlowRecord& flow() const { return flow_; }
  const std::string& hindrance() const { return hindrance_; }
  bool has_tasks() const { return preparing_ + settling_ > 0 || is_submitting_; }
  bool is_paused() const { return is_paused_; }

  void job_ended(JobId job, JobEnd end);
  void any_job_ended() { submit_at_ = 0; }
  void cancel(bool discard);
  // It then starts nothing, and takes no notice of jobs.
  void pause(bool paused);
  // Starts what can be started. Returns in how many milliseconds it is to be called again, at the latest.
  std::int64_t advance();
  void save();

 private:
  bool is_idle() const { return schedule_.under_way() == 0 && !has_tasks(); }
  void poll_jobs();
  void start_preparing();
  void start_submitting();
  void start_settling();
  void prepared(StepTask task, StepWork::Outcome outcome);
  void submit(std::vector<StepTask> tasks);
  void fail(std::size_t step, std::string reason);
  void retry_deferred();
  void stop();

  RunnerTools& tools_;
  FlowRecord flow_;
  const std::shared_ptr<const Blueprint> blueprint_;
  Schedule schedule_{flow_};

  std::deque<std::size_t> to_submit_;
  std::deque<std::size_t> to_settle_;
  std::vector<std::size_t> deferred_;                          // they wait for a cluster
  std::map<std::size_t, std::vector<MadeInput>> unsubmitted_;  // steps that are known to have no job, with their inputs
  std::map<JobId, std::size_t> jobs_;
  std::map<JobId, JobEnd> early_ends_;  // of jobs whose ids submit() has yet to return
  std::string hindrance_;

  int preparing_ = 0;
  int settling_ = 0;
  bool is_submitting_ = false;
  bool is_paused_ = false;
  bool must_poll_ = true;
  std::int64_t submit_at_ = 0;
  std::int64_t retry_at_ = 0;
  std::int64_t save_at_ = 0;
};

std::string new_flow_directory();

}  // namespace cjs
