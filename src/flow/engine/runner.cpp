#include "flow/engine/runner.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

using Phase = StepState::Phase;
using Outcome = StepWork::Outcome;

constexpr int kMostPreparing = 4;
constexpr int kMostSettling = 8;
constexpr std::size_t kSubmittedTogether = 64;
constexpr std::size_t kMostWorkspaces = 1000;
constexpr std::int64_t kSaveEveryMs = 200;
constexpr std::int64_t kRetryEveryMs = 2000;

void delete_job(Server& server, JobId job, bool force) {
  if (const auto row = server.row(job); !row || row->state == 'F') return;
  try {
    server.remove(job, force);
  } catch (const Error& error) {
    if (error.status() != pbs_status::kFinished) throw;
  }
}

struct Submitted {
  std::optional<JobId> job;
  std::string trouble;
  bool may_pass = false;
};

Submitted submit_step(Services& services, const StepTask& task) {
  const auto trouble = [](const std::string& cause, bool may_pass) {
    return Submitted{{}, one_line(replace_all(cause, "\n", "; ")), may_pass};
  };
  try {
    const JobSpec job = job_for(task, [&](const std::string& cluster, std::int64_t bytes) {
      return services.stager().time_to_move(cluster, bytes);
    });
    // Its places were known when the flow was checked, so one that is missing now is waited for.
    const std::string unknown =
        job.stage_in.empty() && job.stage_out.empty() ? "" : unknown_store(*services.config(), job);
    return unknown.empty() ? Submitted{services.submit(job, task.state.key)} : trouble(unknown, true);
  } catch (const TryLater& error) {
    return trouble(error.what(), true);
  } catch (const LinkError& error) {
    return trouble(error.what(), true);
  } catch (const Error& error) {
    return trouble(error.what(), services.stopping());
  } catch (const std::exception& error) {
    return trouble(error.what(), true);
  }
}

}  // namespace

std::string new_flow_directory() { return "flows/" + random_hex(12); }

FlowRunner::FlowRunner(RunnerTools& tools, FlowRecord flow, std::shared_ptr<const Blueprint> blueprint)
    : tools_(tools), flow_(std::move(flow)), blueprint_(std::move(blueprint)) {
  for (std::size_t step = 0; step < flow_.steps.size(); ++step) {
    const StepState& state = flow_.steps[step];
    if (state.phase == Phase::submitting) to_submit_.push_back(step);
    if (state.phase == Phase::submitted) jobs_[state.job] = step;
    if (state.phase == Phase::settling) to_settle_.push_back(step);
  }
}

void FlowRunner::job_ended(JobId job, JobEnd end) {
  if (is_paused_) return;
  const auto known = jobs_.extract(job);
  if (!known) {
    if (is_submitting_) early_ends_[job] = std::move(end);
    return;
  }
  const std::size_t step = known.mapped();
  StepState state = flow_.steps[step];
  state.phase = Phase::settling;
  state.cluster = std::move(end.cluster);
  state.reason = std::move(end.failure);
  state.notes = std::move(end.notes);
  schedule_.update(step, std::move(state));
  if (flow_.steps[step].reason.empty()) schedule_.note_copies(step, end.staged_in);
  to_settle_.push_back(step);
}

void FlowRunner::cancel(bool discard) {
  flow_.state.phase = FlowState::Phase::running;
  flow_.state.cancelling = true;
  flow_.state.discarding = flow_.state.discarding || discard;
  must_poll_ = true;
  submit_at_ = retry_at_ = 0;
  save();
}

void FlowRunner::pause(bool paused) {
  is_paused_ = paused;
  must_poll_ = true;
}

void FlowRunner::save() {
  tools_.store.save(flow_, schedule_.changed);
  schedule_.changed.clear();
  save_at_ = steady_milliseconds() + kSaveEveryMs;
}

std::int64_t FlowRunner::advance() {
  if (is_paused_ || flow_.state.phase != FlowState::Phase::running) return kRetryEveryMs;
  if (must_poll_) poll_jobs();
  if (!deferred_.empty() && steady_milliseconds() >= retry_at_) retry_deferred();
  start_settling();
  start_preparing();
  start_submitting();
  if (is_idle()) {
    schedule_.reconcile();
    start_preparing();
  }
  if (is_idle()) {
    stop();
  } else if (!schedule_.changed.empty() && steady_milliseconds() >= save_at_) {
    save();
  }
  return schedule_.changed.empty() ? kRetryEveryMs : kSaveEveryMs;
}

// For what has happened while nobody listened.
void FlowRunner::poll_jobs() {
  Server& server = tools_.services.server();
  for (const JobId job : flow_.state.abandoned) delete_job(server, job, true);
  flow_.state.abandoned.clear();
  for (const auto& [job, step] : std::map(jobs_)) {
    if (flow_.state.cancelling) delete_job(server, job, false);
    if (const auto row = server.row(job); row && row->state != 'F') continue;
    const JobDetails forgotten{.comment = "its job has been forgotten", .ending = Ending::unknown};
    job_ended(job, end_of(server.details(job).value_or(forgotten)));
  }
  must_poll_ = false;
}

void FlowRunner::retry_deferred() {
  for (const std::size_t step : std::exchange(deferred_, {})) {
    if (flow_.steps[step].phase == Phase::waiting) {
      schedule_.put_back(step);
    } else if (flow_.state.cancelling) {
      fail(step, flow_.steps[step].notes.back());
    } else {
      flow_.steps[step].notes.pop_back();
      to_settle_.push_back(step);
    }
  }
}

void FlowRunner::fail(std::size_t step, std::string reason) {
  StepState state = flow_.steps[step];
  state.phase = Phase::failed;
  state.reason = std::move(reason);
  schedule_.update(step, std::move(state));
  unsubmitted_.erase(step);
}

void FlowRunner::start_preparing() {
  const auto has_room = [&] {
    return preparing_ < kMostPreparing && to_submit_.size() < 2 * kSubmittedTogether &&
           (flow_.state.sharing == FlowState::Sharing::none || schedule_.under_way() < kMostWorkspaces);
  };
  while (!flow_.state.cancelling && has_room()) {
    const auto step = schedule_.take_ready();
    if (!step) return;
    ++preparing_;
    tools_.preparers.post([this, &tools = tools_, task = task_for(flow_, blueprint_, *step)]() mutable {
      const Outcome outcome = tools.work.prepare(task);
      const std::lock_guard lock(tools.mutex);
      --preparing_;
      prepared(std::move(task), outcome);
      tools.wake();
    });
  }
}

void FlowRunner::prepared(StepTask task, Outcome outcome) {
  const std::size_t step = task.step;
  if (outcome == Outcome::up_to_date) return schedule_.is_up_to_date(step);
  if (outcome == Outcome::lacks_inputs) return schedule_.lacks_inputs(step);
  if (outcome == Outcome::waits) {
    flow_.steps[step].reason = task.state.reason;
    retry_at_ = steady_milliseconds() + kRetryEveryMs;
    return deferred_.push_back(step);
  }
  schedule_.update(step, std::move(task.state));
  if (flow_.steps[step].phase != Phase::submitting) return;
  unsubmitted_[step] = std::move(task.inputs);
  to_submit_.push_back(step);
}

void FlowRunner::start_submitting() {
  if (is_submitting_ || to_submit_.empty() || steady_milliseconds() < submit_at_) return;
  if (!schedule_.changed.empty()) save();
  std::vector<StepTask> tasks;
  // While one is hindered, the others very likely are too.
  for (const std::size_t most = hindrance_.empty() ? kSubmittedTogether : 1; !to_submit_.empty() && tasks.size() < most;
       to_submit_.pop_front()) {
    const std::size_t step = to_submit_.front();
    const auto fresh = unsubmitted_.find(step);
    if (fresh != unsubmitted_.end() && flow_.state.cancelling) {
      fail(step, "it was cancelled");
      continue;
    }
    tasks.push_back(task_for(flow_, blueprint_, step));
    if (fresh != unsubmitted_.end()) tasks.back().inputs = fresh->second;
  }
  if (tasks.empty()) return;
  is_submitting_ = true;
  tools_.submitters.post([this, tasks = std::move(tasks)]() mutable { submit(std::move(tasks)); });
}

// In a thread of its own.
void FlowRunner::submit(std::vector<StepTask> tasks) {
  RunnerTools& tools = tools_;
  std::unique_lock lock(tools.mutex, std::defer_lock);
  std::size_t tried = 0;
  for (bool goes_on = true; goes_on;) {
    if (lock) lock.unlock();
    const std::size_t step = tasks[tried].step;
    const Submitted result = submit_step(tools.services, tasks[tried++]);
    lock.lock();
    hindrance_ = result.may_pass ? result.trouble : "";
    if (result.job) {
      StepState state = flow_.steps[step];
      state.phase = Phase::submitted;
      state.job = *result.job;
      schedule_.update(step, std::move(state));
      jobs_[*result.job] = step;
      must_poll_ = unsubmitted_.erase(step) == 0 || flow_.state.cancelling || must_poll_;
      if (auto end = early_ends_.extract(*result.job)) job_ended(*result.job, std::move(end.mapped()));
    } else if (result.may_pass && !flow_.state.cancelling) {
      to_submit_.push_back(step);
      submit_at_ = steady_milliseconds() + kRetryEveryMs;
    } else {
      fail(step, result.trouble);
    }
    goes_on = tried < tasks.size() && !result.may_pass && !flow_.state.cancelling && !is_paused_;
  }
  for (std::size_t left = tasks.size(); left > tried;) to_submit_.push_front(tasks[--left].step);
  early_ends_.clear();
  is_submitting_ = false;
  tools.wake();
}

void FlowRunner::start_settling() {
  for (; !to_settle_.empty() && settling_ < kMostSettling; to_settle_.pop_front()) {
    ++settling_;
    tools_.settlers.post([this, &tools = tools_, task = task_for(flow_, blueprint_, to_settle_.front())]() mutable {
      const Outcome outcome = tools.work.settle(task);
      const std::lock_guard lock(tools.mutex);
      --settling_;
      if (outcome == Outcome::waits) {
        flow_.steps[task.step].notes.push_back(task.state.reason);
        retry_at_ = steady_milliseconds() + kRetryEveryMs;
        deferred_.push_back(task.step);
      } else {
        schedule_.update(task.step, std::move(task.state));
      }
      tools.wake();
    });
  }
}

// Any cluster may have been sent an intermediate, for a copy that then lost.
void FlowRunner::stop() {
  FlowRecord flow = flow_;  // what cannot be stored has not happened
  FlowState& state = flow.state;
  state.phase = schedule_.final_phase();
  state.discarding = state.discarding || state.phase == FlowState::Phase::succeeded;
  std::vector<std::string> directories =
      state.discarding ? std::exchange(state.adopted, {}) : std::vector<std::string>();
  // What a resumed flow makes must outlast a late removal.
  if (state.discarding) directories.push_back(std::exchange(state.directory, new_flow_directory()));
  std::set<std::string> clusters;
  bool has_used_spools = directories.size() > 1 && state.sharing != FlowState::Sharing::all;
  for (std::size_t step = 0; state.discarding && step < flow.steps.size(); ++step) {
    for (const HeldFile& held : flow.steps[step].held) has_used_spools = has_used_spools || !held.path.empty();
    for (HeldFile& held : flow.steps[step].made.held) {
      const auto has_it = [&](const std::string& directory) {
        return is_within(held.path, directory) || is_within(held.here, folder_here(*flow.plan, directory));
      };
      if ((held.path.empty() && held.here.empty()) || std::ranges::none_of(directories, has_it)) continue;
      has_used_spools = has_used_spools || !held.path.empty();
      clusters.insert(held.clusters.begin(), held.clusters.end());
      held = {.bytes = held.bytes};
      schedule_.changed.insert(step);
    }
  }
  if (has_used_spools) {
    const auto config = tools_.services.config();
    for (const ClusterConfig& cluster : config->clusters) clusters.insert(cluster.name);
  }
  std::vector<Leftover> leftovers;
  for (const std::string& directory : directories) {
    leftovers.push_back({"", folder_here(*flow.plan, directory)});
    for (const std::string& cluster : clusters) leftovers.push_back({cluster, directory});
  }
  tools_.store.save(flow, schedule_.changed, leftovers);
  flow_.state = std::move(state);
}

}  // namespace cjs
