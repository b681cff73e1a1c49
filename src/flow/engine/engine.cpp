#include "flow/engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "flow/engine/cluster_calls.hpp"
#include "flow/engine/report.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"
#include "stage/store_mark.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxSettling = 4;
constexpr std::chrono::seconds kRetryPause(5);
constexpr std::chrono::seconds kCleaningPause(60);

std::string new_flow_directory() { return "flows/" + random_hex(12); }

void delete_job(Server& server, JobId job, bool force) {
  if (const auto row = server.row(job); !row || row->state == 'F') return;
  try {
    server.remove(job, force);
  } catch (const Error& error) {
    if (error.status() != pbs_status::kFinished) throw;
  }
}

// The cluster without which the job can neither start elsewhere nor end.
std::string cluster_holding(const JobDetails& job) {
  const auto holder = std::ranges::find(job.copies, true, &CopyView::holder);
  return job.row.is_running() || holder == job.copies.end() ? job.row.cluster : holder->cluster;
}

}  // namespace

FlowEngine::FlowEngine(Services& services, const std::string& store_path)
    : services_(services), store_(store_path), owner_(store_mark(store_path)) {
  for (const FlowStatus& flow : store_.list()) {
    if (flow.state == "running") running_[flow.id].flow = load_as_own(flow.id);
  }
  running_count_ = running_.size();
  std::thread(&FlowEngine::work, this).detach();
  std::thread(&FlowEngine::clean, this).detach();
}

FlowRecord FlowEngine::load_as_own(std::int64_t id) {
  FlowRecord flow = store_.load(id);
  if (flow.state.owner == owner_) return flow;
  take_over(flow, owner_, new_flow_directory());
  store_.save_whole(flow);
  return flow;
}

FlowStatus FlowEngine::start(FlowPlan plan) {
  FlowRecord flow{.plan = std::move(plan), .state = {.directory = new_flow_directory(), .owner = owner_}};
  flow.steps.resize(flow.plan.steps.size());
  check_places(services_, flow.plan, flow.steps);
  const std::lock_guard lock(mutex_);
  store_.add(flow);
  running_[flow.id].flow = flow;
  advance(flow.id);
  return summary_of(flow);
}

void FlowEngine::cancel(std::int64_t id, bool discard) {
  const std::lock_guard lock(mutex_);
  FlowRecord flow = load_as_own(id);
  if (flow.state.phase == FlowState::Phase::succeeded) throw Error(fmt::format("flow {} has already succeeded", id));
  flow.state.phase = FlowState::Phase::running;
  flow.state.cancelling = true;
  flow.state.discarding = flow.state.discarding || discard;
  store_.save(flow, {});
  running_[id].flow = std::move(flow);
  advance(id);
}

void FlowEngine::resume(std::int64_t id, FlowPlan plan) {
  FlowRecord seen = store_.load(id);
  if (!has_same_shape(seen.plan, plan)) {
    throw Error(fmt::format("the steps or files of flow {} have changed; `cjs flow run` starts it anew", id));
  }
  // The clusters are asked first, without holding up other flows.
  check_places(services_, plan, seen.steps);
  verify_holders(services_, seen);
  std::map<std::string, bool> reachable;
  std::vector<bool> stuck(seen.steps.size());
  for (std::size_t step = 0; step < seen.steps.size(); ++step) {
    if (seen.steps[step].phase != StepState::Phase::submitted) continue;
    const auto job = services_.server().details(seen.steps[step].job);
    const std::string cluster = job ? cluster_holding(*job) : "";
    if (!cluster.empty() && !reachable.contains(cluster)) reachable[cluster] = can_reach(services_, cluster);
    stuck[step] = !cluster.empty() && !reachable[cluster];
  }

  const std::lock_guard lock(mutex_);
  FlowRecord flow = load_as_own(id);
  if (flow.state.phase == FlowState::Phase::succeeded) throw Error(fmt::format("flow {} has already succeeded", id));
  if (flow.state.phase == FlowState::Phase::running && flow.state.cancelling) {
    throw Error(fmt::format("flow {} is still being cancelled; `qdel -W force` gives up on a job that cannot end", id));
  }
  std::vector<bool> started(flow.steps.size());
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    StepState& state = flow.steps[step];
    const bool is_as_seen = state.phase == seen.steps[step].phase && state.attempt == seen.steps[step].attempt;
    if (is_as_seen && flow.state.discarding == seen.state.discarding) state.held = seen.steps[step].held;
    stuck[step] = stuck[step] && is_as_seen;
    const auto row = state.phase == StepState::Phase::submitted ? services_.server().row(state.job) : std::nullopt;
    started[step] = row && row->started != 0;
  }
  flow.plan = std::move(plan);
  plan_resumption(flow, stuck, started);
  store_.save_whole(flow);
  running_[id].flow = std::move(flow);
  advance(id);
}

FlowStatus FlowEngine::status(std::int64_t id) {
  std::unique_lock lock(mutex_);
  const auto running = running_.find(id);
  return status_of(running == running_.end() ? store_.load(id) : running->second.flow, services_.server());
}

void FlowEngine::wake() {
  const std::lock_guard lock(signal_mutex_);
  has_news_ = true;
  signal_.notify_all();
}

bool FlowEngine::has_work() {
  const std::lock_guard lock(signal_mutex_);
  return running_count_ > 0;
}

void FlowEngine::work() {
  for (;;) {
    std::unique_lock signal_lock(signal_mutex_);
    signal_.wait(signal_lock, [&] { return running_count_ > 0; });
    signal_.wait_for(signal_lock, kRetryPause, [&] { return has_news_; });
    has_news_ = false;
    signal_lock.unlock();
    const std::lock_guard lock(mutex_);
    for (auto next = running_.begin(); next != running_.end();) advance((next++)->first);
  }
}

void FlowEngine::clean() {
  for (;;) {
    bool any_left = false;
    attempt("flows", [&] {
      std::unique_lock lock(signal_mutex_);
      signal_.wait(lock, [&] { return has_leftovers_; });
      has_leftovers_ = false;
      lock.unlock();
      for (const Leftover& leftover : store_.leftovers()) {
        if (remove_leftover(services_, leftover)) {
          store_.removed(leftover);
        } else {
          any_left = true;
        }
      }
      store_.forget_before(now() - services_.config()->history);
    });
    std::unique_lock lock(signal_mutex_);
    if (any_left) signal_.wait_for(lock, kCleaningPause, [&] { return has_leftovers_; });
    has_leftovers_ = has_leftovers_ || any_left;
  }
}

void FlowEngine::advance(std::int64_t id) {
  Running& running = running_.at(id);
  FlowRecord& flow = running.flow;
  try {
    for (const JobId job : flow.state.abandoned) delete_job(services_.server(), job, true);
    flow.state.abandoned.clear();
    for (std::size_t step = 0; step < flow.steps.size(); ++step) advance_step(running, step);
    if (std::ranges::none_of(flow.steps, is_under_way)) stop(flow);
  } catch (const std::exception& error) {
    log_line(fmt::format("flow {}: {}", id, error.what()));
    attempt("flows", [&] { flow = store_.load(id); });  // what could not be stored has not happened
  }
  if (flow.state.phase != FlowState::Phase::running) running_.erase(id);
  const std::lock_guard lock(signal_mutex_);
  running_count_ = running_.size();
  signal_.notify_all();
}

void FlowEngine::advance_step(Running& running, std::size_t step) {
  FlowRecord& flow = running.flow;
  StepState& state = flow.steps[step];
  if (is_ready(flow, step)) {
    state.phase = StepState::Phase::submitting;
    // A store that was restored from a backup counts the same attempts again.
    state.directory = flow.state.directory + "/" + random_hex(8);
    store_.save(flow, {step});
  }
  if (state.phase == StepState::Phase::submitting) submit(flow, step);
  if (state.phase == StepState::Phase::submitted) follow_job(flow, step);
  if (state.phase == StepState::Phase::settling) follow_settling(running, step);
}

void FlowEngine::submit(FlowRecord& flow, std::size_t step) {
  StepState& state = flow.steps[step];
  const JobSpec job = job_for(flow, step, [&](const std::string& cluster, std::int64_t bytes) {
    return services_.stager().time_to_move(cluster, bytes);
  });
  const auto wait = [&](const std::string& cause) { state.reason = one_line(replace_all(cause, "\n", "; ")); };
  // Its places were known when the flow was checked, so one that is missing now is waited for.
  const std::string unknown = unknown_store(*services_.config(), job);
  if (!unknown.empty() && !flow.state.cancelling) return wait(unknown);
  try {
    state.job = services_.submit(job, fmt::format("{} {} {}", directory_of(flow, step), step, state.attempt));
    state.phase = StepState::Phase::submitted;
    state.reason.clear();
  } catch (const TryLater& error) {
    return wait(error.what());
  } catch (const LinkError& error) {
    return wait(error.what());
  } catch (const Error& error) {
    if (services_.stopping()) throw;
    state.reason = one_line(replace_all(error.what(), "\n", "; "));
    state.phase = StepState::Phase::failed;
  }
  store_.save(flow, {step});
}

void FlowEngine::follow_job(FlowRecord& flow, std::size_t step) {
  Server& server = services_.server();
  const JobId id = flow.steps[step].job;
  if (flow.state.cancelling) delete_job(server, id, false);
  if (const auto row = server.row(id); row && row->state != 'F') return;
  const JobDetails forgotten{.comment = "its job has been forgotten", .ending = Ending::unknown};
  store_.save(flow, record_end(flow, step, server.details(id).value_or(forgotten)));
}

void FlowEngine::follow_settling(Running& running, std::size_t step) {
  FlowRecord& flow = running.flow;
  const PlannedStep& planned = flow.plan.steps[step];
  const auto under_way = running.settling.find(step);
  if (under_way != running.settling.end()) {
    if (under_way->second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    flow.steps[step] = running.settling.extract(under_way).mapped().get();
    store_.save(flow, {step});
    return wake();  // another may be waiting for its turn
  }
  if (running.settling.size() >= kMaxSettling) return;
  Settlement settlement{flow.steps[step], {}, flow.state.cancelling ? 1 : planned.replicas};
  for (std::size_t output = 0; output < planned.out.size(); ++output) {
    settlement.files.push_back(planned.out[output].is_intermediate ? intermediate(flow, step, output)
                                                                   : planned.out[output].file);
  }
  const auto task =
      std::make_shared<std::packaged_task<StepState()>>([this, settlement] { return settle(services_, settlement); });
  running.settling[step] = task->get_future();
  settlers_.post([this, task] {
    (*task)();
    wake();
  });
}

// Any cluster may have been sent an intermediate, for a copy that then lost.
void FlowEngine::stop(FlowRecord& flow) {
  flow.state.phase = final_phase(flow);
  flow.state.discarding = flow.state.discarding || flow.state.phase == FlowState::Phase::succeeded;
  std::vector<Leftover> leftovers;
  std::vector<std::size_t> changed;
  std::set<std::string> clusters;
  for (std::size_t step = 0; flow.state.discarding && step < flow.steps.size(); ++step) {
    if (std::ranges::none_of(flow.plan.steps[step].out, &PlannedOutput::is_intermediate)) continue;
    for (HeldFile& held : flow.steps[step].held) {
      clusters.insert(held.clusters.begin(), held.clusters.end());
      held.clusters.clear();
    }
    changed.push_back(step);
  }
  if (!changed.empty()) {
    const auto config = services_.config();
    for (const ClusterConfig& cluster : config->clusters) clusters.insert(cluster.name);
    for (const std::string& cluster : clusters) leftovers.push_back({cluster, flow.state.directory});
    flow.state.directory = new_flow_directory();  // what a resumed flow makes must outlast a late removal
  }
  store_.save(flow, changed, leftovers);
  const std::lock_guard lock(signal_mutex_);
  has_leftovers_ = true;
}

}  // namespace cjs
