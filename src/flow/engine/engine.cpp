#include "flow/engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <unordered_set>
#include <utility>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "flow/engine/cluster_calls.hpp"
#include "flow/engine/format_1.hpp"
#include "flow/engine/report.hpp"
#include "flow/engine/survey.hpp"
#include "flow/engine/trees.hpp"
#include "stage/paths.hpp"
#include "stage/store_mark.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kPauseAfterErrorMs = 5000;
constexpr std::chrono::seconds kCleaningPause(60);
constexpr Seconds kForgettingPause = 86400;

FlowState::Sharing sharing_of(const Config& config, const FlowPlan& plan) {
  const auto count = std::ranges::count_if(config.clusters, [&](const ClusterConfig& cluster) {
    return used_in_place(cluster, plan.description.directory);
  });
  return count == 0                             ? FlowState::Sharing::none
         : count == std::ssize(config.clusters) ? FlowState::Sharing::all
                                                : FlowState::Sharing::some;
}

bool has_files_in(const FlowRecord& flow, const std::string& directory) {
  const std::string folder = folder_here(*flow.plan, directory);
  return std::ranges::any_of(flow.steps, [&](const StepState& step) {
    return std::ranges::any_of(step.made.held, [&](const HeldFile& held) {
      return is_within(held.path, directory) || is_within(held.here, folder);
    });
  });
}

}  // namespace

FlowEngine::FlowEngine(Services& services, const std::string& store_path)
    : services_(services), store_(store_path), owner_(store_mark(store_path)) {
  for (const FlowStatus& flow : store_.list()) {
    if (flow.state == "running") unloaded_.push_back(flow.id);
  }
  running_count_ = unloaded_.size();
  std::thread(&FlowEngine::work, this).detach();
  std::thread(&FlowEngine::clean, this).detach();
}

std::unique_lock<std::mutex> FlowEngine::lock_flows() {
  std::unique_lock lock(tools_.mutex);
  std::erase_if(unloaded_, [&](std::int64_t id) {
    return attempt(fmt::format("flow {}", id),
                   [&] {
                     FlowRecord flow = load_as_own(id);
                     auto blueprint = std::make_shared<const Blueprint>(flow.plan);
                     running_[id] = std::make_unique<FlowRunner>(tools_, std::move(flow), std::move(blueprint));
                   })
        .empty();
  });
  return lock;
}

// If it was another store's, which may still use its directories, it reads what is in those and never removes them.
FlowRecord FlowEngine::load_as_own(std::int64_t id) {
  FlowRecord flow = store_.load(id);
  if (flow.state.owner == owner_ && flow.state.format == kFlowFormat) return flow;
  std::set<std::size_t> changed;
  if (flow.state.format != kFlowFormat) {
    flow.state.sharing = sharing_of(*services_.config(), *flow.plan);
    migrate_flow(services_, tools_.work.digests(), flow);
    for (std::size_t step = 0; step < flow.steps.size(); ++step) changed.insert(step);
  }
  if (const std::string former = std::exchange(flow.state.owner, owner_); !former.empty() && former != owner_) {
    flow.state.directory = new_flow_directory();
    flow.state.adopted.clear();
  }
  store_.save(flow, changed);
  return flow;
}

FlowStatus FlowEngine::run(const FlowRequest& request) {
  const auto plan = std::make_shared<const FlowPlan>(decode<FlowPlan>(request.plan));
  {
    const auto lock = lock_flows();
    refuse_rival(request.id, *plan);
  }
  const std::optional<FlowRecord> before = request.id == 0 ? std::nullopt : std::optional(pause(request.id));
  try {
    // Files are read and clusters asked without holding up other flows.
    Prospect prospect = look_ahead(request, plan, before ? &*before : nullptr);
    if (before) services_.forget_configuration(before->state.directory);
    const auto lock = lock_flows();
    return install(std::move(prospect), request.plan);
  } catch (...) {
    const auto lock = lock_flows();
    if (const auto runner = running_.find(request.id); runner != running_.end()) runner->second->pause(false);
    wake();
    throw;
  }
}

std::vector<DueStep> FlowEngine::dry_run(const FlowRequest& request) {
  Prospect prospect = look_ahead(request, std::make_shared<const FlowPlan>(decode<FlowPlan>(request.plan)), nullptr);
  add_makers(prospect.flow, prospect.verdicts);
  store_.save_notes();
  std::vector<DueStep> due;
  for (std::size_t step = 0; step < prospect.verdicts.size(); ++step) {
    const auto& [kind, cause] = prospect.verdicts[step];
    if (kind != StepVerdict::Kind::up_to_date)
      due.push_back({prospect.flow.plan->steps[step].name, cause, kind == StepVerdict::Kind::runs});
  }
  return due;
}

// Returns the flow as it then stands, with all of it stored.
FlowRecord FlowEngine::pause(std::int64_t id) {
  auto lock = lock_flows();
  if (!running_.contains(id)) {
    FlowRecord flow = load_as_own(id);
    auto blueprint = std::make_shared<const Blueprint>(flow.plan);
    flow.state.cancelling = false;
    running_[id] = std::make_unique<FlowRunner>(tools_, std::move(flow), std::move(blueprint));
  }
  FlowRunner& runner = *running_.at(id);
  if (runner.is_paused()) throw Error(fmt::format("flow {} is being resumed already", id));
  if (runner.flow().state.cancelling)
    throw Error(fmt::format("flow {} is still being cancelled; `qdel -W force` gives up on a job that cannot end", id));
  runner.pause(true);
  advanced_.wait(lock, [&] { return !runner.has_tasks(); });
  if (runner.flow().state.phase == FlowState::Phase::running && !attempt("flows", [&] { runner.save(); }).empty()) {
    runner.pause(false);
    throw Error(fmt::format("flow {} cannot be stored; the core's log says why", id));
  }
  return runner.flow();
}

FlowEngine::Prospect FlowEngine::look_ahead(const FlowRequest& request, const std::shared_ptr<const FlowPlan>& plan,
                                            const FlowRecord* before) {
  check_places(services_, *plan);
  Prospect prospect{{request.id, plan}, std::make_shared<const Blueprint>(plan)};
  FlowRecord& flow = prospect.flow;
  flow.state = {.directory = before != nullptr ? before->state.directory : new_flow_directory(),
                .owner = owner_,
                .sharing = sharing_of(*services_.config(), *plan),
                .format = kFlowFormat};
  if (before != nullptr) {
    flow.state.abandoned = before->state.abandoned;
    flow.state.adopted = before->state.adopted;
  }
  std::vector<std::string> in_use;
  {
    const auto lock = lock_flows();
    for (const auto& [id, state] : store_.unfinished(plan->description.source())) {
      if (state.format != kFlowFormat) load_as_own(id);
    }
    for (const auto& [id, runner] : running_) {
      const FlowState& state = runner->flow().state;
      if (id == request.id) continue;
      in_use.push_back(state.directory);
      in_use.insert(in_use.end(), state.adopted.begin(), state.adopted.end());
    }
  }
  const Digests& digests = tools_.work.digests();
  recall(services_, store_, digests, flow, request.forced, in_use);
  if (before != nullptr) carry_over(services_, digests, *before, flow, prospect.blueprint);
  prospect.verdicts = survey(digests, flow, prospect.blueprint);
  return prospect;
}

void FlowEngine::refuse_rival(std::int64_t id, const FlowPlan& plan) const {
  if (running_.size() == running_.count(id)) return;
  std::unordered_set<std::string> places;
  for (const PlannedStep& step : plan.steps) {
    for (const PlannedOutput& output : step.out) {
      if (output.has_own_place()) places.insert(file_key(output.file));
    }
  }
  for (const auto& [other, runner] : running_) {
    if (other == id) continue;
    for (const PlannedStep& step : runner->flow().plan->steps) {
      for (const PlannedOutput& output : step.out) {
        if (!output.has_own_place() || !places.contains(file_key(output.file))) continue;
        throw Error(
            fmt::format("flow {0} is still running, and makes {1} too; `cjs flow resume {0}` has it take up changes, "
                        "and `cjs flow cancel {0}` ends it",
                        other, one_line(file_label(plan, output.file))));
      }
    }
  }
}

// Returns them as they are without their intermediates. A program may make quite different flows in one directory.
std::vector<std::pair<std::int64_t, FlowState>> FlowEngine::adopt_earlier_runs(FlowRecord& flow) {
  auto earlier = store_.unfinished(flow.plan->description.source());
  std::erase_if(earlier, [&](const auto& run) {
    return run.first == flow.id || running_.contains(run.first) || run.second.owner != owner_ ||
           (flow.plan->description.file.empty() && !has_files_in(flow, run.second.directory));
  });
  for (auto& [id, state] : earlier) {
    std::ranges::move(std::exchange(state.adopted, {}), std::back_inserter(flow.state.adopted));
    flow.state.adopted.push_back(std::exchange(state.directory, new_flow_directory()));
    state.discarding = true;
  }
  return earlier;
}

FlowStatus FlowEngine::install(Prospect prospect, const std::string& encoded_plan) {
  FlowRecord& flow = prospect.flow;
  if (flow.id != 0 && running_.at(flow.id)->flow().state.cancelling)
    throw Error(fmt::format("flow {} has been cancelled meanwhile", flow.id));
  refuse_rival(flow.id, *flow.plan);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    StepState& state = flow.steps[step];
    if (prospect.verdicts[step].kind == StepVerdict::Kind::up_to_date) {
      state.phase = StepState::Phase::done;
    } else if (!is_under_way(state)) {
      state = {.demand = std::move(state.demand), .made = std::move(state.made)};
    }
  }
  store_.save_new(flow, encoded_plan, adopt_earlier_runs(flow));
  FlowStatus summary = summary_of(flow);
  running_[summary.id] = std::make_unique<FlowRunner>(tools_, std::move(flow), std::move(prospect.blueprint));
  advance(summary.id);
  wake();
  if (!running_.contains(summary.id)) summary.state = "succeeded";
  return summary;
}

void FlowEngine::cancel(std::int64_t id, bool discard) {
  const auto lock = lock_flows();
  if (!running_.contains(id)) {
    FlowRecord flow = load_as_own(id);
    if (flow.state.phase == FlowState::Phase::succeeded) throw Error(fmt::format("flow {} has already succeeded", id));
    auto blueprint = std::make_shared<const Blueprint>(flow.plan);
    running_[id] = std::make_unique<FlowRunner>(tools_, std::move(flow), std::move(blueprint));
  }
  running_.at(id)->cancel(discard);
  advance(id);
  wake();
}

FlowStatus FlowEngine::status(std::int64_t id) {
  auto lock = lock_flows();
  const auto runner = running_.find(id);
  const FlowRecord flow = runner == running_.end() ? store_.load(id) : runner->second->flow();
  const std::string hindrance = runner == running_.end() ? "" : runner->second->hindrance();
  lock.unlock();
  return status_of(flow, hindrance, services_.server());
}

void FlowEngine::await_turn(std::int64_t id, bool is_running, std::chrono::milliseconds limit) {
  std::unique_lock lock(tools_.mutex);
  turned_.wait_for(lock, limit, [&] { return running_.contains(id) != is_running; });
}

void FlowEngine::finished(const JobDetails& job) {
  if (job.ending == Ending::none) return;  // it was turned down
  const auto flow = job.spec.attributes.find("flow");
  const std::lock_guard lock(signal_mutex_);
  if (running_count_ == 0) return;
  if (flow != job.spec.attributes.end())
    ended_.push_back({parse_integer(flow->second).value_or(0), job.row.id, end_of(job)});
  has_any_job_ended_ = has_news_ = true;
  has_news_signal_.notify_one();
}

void FlowEngine::wake() {
  const std::lock_guard lock(signal_mutex_);
  has_news_ = true;
  has_news_signal_.notify_one();
}

bool FlowEngine::has_work() {
  const std::lock_guard lock(signal_mutex_);
  return running_count_ > 0;
}

void FlowEngine::work() {
  for (std::int64_t pause = 0;;) {
    std::unique_lock signal_lock(signal_mutex_);
    has_news_signal_.wait(signal_lock, [&] { return running_count_ > 0 || has_news_; });
    has_news_signal_.wait_for(signal_lock, std::chrono::milliseconds(pause), [&] { return has_news_; });
    has_news_ = false;
    std::vector<EndedJob> ended = std::exchange(ended_, {});
    const bool has_any_ended = std::exchange(has_any_job_ended_, false);
    signal_lock.unlock();

    const auto lock = lock_flows();
    for (EndedJob& job : ended) {
      if (const auto runner = running_.find(job.flow); runner != running_.end())
        runner->second->job_ended(job.job, std::move(job.end));
    }
    pause = kPauseAfterErrorMs;
    for (auto next = running_.begin(); next != running_.end();) {
      if (has_any_ended) next->second->any_job_ended();
      pause = std::min(pause, advance((next++)->first));
    }
    advanced_.notify_all();
  }
}

std::int64_t FlowEngine::advance(std::int64_t id) {
  FlowRunner& runner = *running_.at(id);
  {
    const std::lock_guard lock(signal_mutex_);
    running_count_ = running_.size() + unloaded_.size();
  }
  std::int64_t pause = kPauseAfterErrorMs;
  const std::string directory = runner.flow().state.directory;
  attempt(fmt::format("flow {}", id), [&] { pause = runner.advance(); });
  if (runner.flow().state.phase == FlowState::Phase::running || runner.is_paused()) return pause;
  // Its user sees a tidy directory as soon as it has ended. The cleaner sees to what this leaves.
  if (runner.flow().state.directory != directory) {
    attempt("flows", [&] {
      remove_tree(folder_here(*runner.flow().plan, directory));
      services_.forget_configuration(directory);
    });
  }
  running_.erase(id);
  turned_.notify_all();
  const std::lock_guard lock(signal_mutex_);
  running_count_ = running_.size() + unloaded_.size();
  has_leftovers_ = true;
  has_leftovers_signal_.notify_one();
  return pause;
}

void FlowEngine::clean() {
  for (Seconds forget_at = now() + kForgettingPause / 24;;) {
    bool any_left = false;
    attempt("flows", [&] {
      std::unique_lock lock(signal_mutex_);
      has_leftovers_signal_.wait(lock, [&] { return has_leftovers_; });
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
      if (now() < forget_at) return;
      forget_at = now() + kForgettingPause;
      store_.forget_what_has_gone();
    });
    std::unique_lock lock(signal_mutex_);
    if (any_left) has_leftovers_signal_.wait_for(lock, kCleaningPause, [&] { return has_leftovers_; });
    has_leftovers_ = has_leftovers_ || any_left;
  }
}

}  // namespace cjs
