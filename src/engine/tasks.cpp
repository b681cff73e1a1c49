// From what the races want done to tasks in the clusters' queues, with their retries.
#include <algorithm>

#include "base/text.hpp"
#include "engine/packs.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

constexpr Seconds kClaimPatienceSeconds = 5;
constexpr int kRevocationTries = 3;

bool must_wait(Turn& turn, const Cluster& cluster, const Task& task) {
  using enum race::Action;
  const State& state = turn.state;
  const auto found = state.tasks.find(task);
  if (found != state.tasks.end() && (found->second.busy || turn.waits_until(found->second.retry_at))) return true;
  const race::Copy& copy = *state.copy(task.token);
  if (copy.run.is_bundled && (!stands_for_bundle(state, task) || is_busy(state, task.token, task.action))) return true;
  // Its runs may need what its site has printed.
  if (task.action == collect && is_runner(task.token.job)) return carries_runs(state, copy);
  if (task.action == prepare) {
    const Job& job = state.jobs.active().at(task.token.job);
    const bool lacks_snapshot = snapshot_for(turn.state, job).empty();
    // A job from before there were snapshots is not due for one.
    if (lacks_snapshot && !state.snapshots.troubles.contains(owner_of_snapshot(job)))
      turn.state.snapshots.wanted.insert(owner_of_snapshot(job));
    return lacks_snapshot;
  }
  if (task.action == submit) return !copy.is_packed() && submission_waits(turn, cluster, task.token);
  if (task.action == ask)
    return cluster.watch.asking.contains(task.token) && turn.waits_until(cluster.watch.asking.at(task.token).next);
  if (task.action == cancel) return is_busy(state, task.token, submit);
  return task.action == retire && (is_busy(state, task.token, prepare) || is_busy(state, task.token, collect));
}

void forget_unwanted_tasks(Turn& turn, JobId id) {
  State& state = turn.state;
  const Task first{{id, 0}};
  for (auto task = state.tasks.lower_bound(first); task != state.tasks.end() && task->first.token.job == id;) {
    const race::Copy* copy = state.copy(task->first.token);
    const bool is_transfer = task->first.action == race::Action::prepare || task->first.action == race::Action::collect;
    if (is_transfer && task->second.busy && (copy == nullptr || !copy->is_live())) {
      turn.output.commands.push_back({"", StopTransfer{task->first.token}});
    }
    // An interim collection is not one of the race's effects, and keeps its back-off while the job runs.
    const bool is_interim = task->first.action == race::Action::collect && copy != nullptr;
    task = task->second.busy || is_interim || is_wanted(state, task->first) ? std::next(task) : state.tasks.erase(task);
  }
  for (std::set<Token>* tokens : {&state.unprepared, &state.unsubmitted}) {
    for (auto token = tokens->lower_bound(first.token); token != tokens->end() && token->job == id;) {
      token = state.copy(*token) != nullptr ? std::next(token) : tokens->erase(token);
    }
  }
}

}  // namespace

bool is_busy(const State& state, Token token, race::Action action) {
  if (const race::Copy* copy = state.copy(token); copy != nullptr && copy->run.is_bundled)
    return state.bundles.at(name_of_copy(copy->run.directory)).busy.contains(action);
  const auto found = state.tasks.find({token, action});
  return found != state.tasks.end() && found->second.busy;
}

void begin_task(State& state, const Task& task) {
  TaskState& begun = state.tasks[task];
  begun.busy = true;
  const race::Run& run = state.copy(task.token)->run;
  if (!run.is_bundled) return;
  begun.bundle = name_of_copy(run.directory);
  state.bundles.at(begun.bundle).busy.insert(task.action);
}

bool is_wanted(const State& state, const Task& task) {
  const auto job = state.jobs.active().find(task.token.job);
  return job != state.jobs.active().end() &&
         std::ranges::count(race::effects(job->second.race), race::Effect{task.action, task.token.serial}) > 0;
}

void dispatch(Turn& turn, JobId id) {
  State& state = turn.state;
  forget_unwanted_tasks(turn, id);
  const auto job = state.jobs.active().find(id);
  if (job == state.jobs.active().end()) return;
  std::vector<race::Event> events;
  for (const race::Effect& effect : race::effects(job->second.race)) {
    const Task task{{id, effect.serial}, effect.action};
    Cluster* cluster = state.cluster_of(*state.copy(task.token));
    const bool is_up = cluster != nullptr && cluster->login.is_up;
    if (effect.action == race::Action::prepare &&
        !(is_up && !cluster->is_former && state.unprepared.contains(task.token))) {
      // It may have been begun, by this core or one that has died, and is never begun again.
      if (!is_busy(state, task.token, effect.action)) events.emplace_back(race::GiveUp{effect.serial});
    } else if (effect.action == race::Action::retire && state.copy(task.token)->run.is_bundled &&
               can_leave_bundle(state, task.token)) {
      events.emplace_back(race::Retired{effect.serial, turn.now.wall});
    } else if (is_up && !must_wait(turn, *cluster, task)) {
      enqueue(turn, *cluster, task);
    }
  }
  for (const race::Event& event : events) turn.apply(id, event);
}

void enqueue(Turn& turn, Cluster& cluster, const Task& task) {
  using enum race::Action;
  const bool is_for_runners =
      turn.state.copy(task.token)->is_packed() && (task.action == submit || task.action == cancel);
  const bool works_gate =
      task.action == entrust || task.action == demote || task.action == revoke || task.action == seal || is_for_runners;
  begin_task(turn.state, task);
  cluster.queues[works_gate ? grant : task.action].push_back(task);
  if (task.action != ask) cluster.watch.last_activity = turn.now.steady;
}

std::vector<Task> take(Turn& turn, Cluster& cluster, race::Action queue, std::size_t count) {
  std::vector<Task> taken;
  const auto found = cluster.queues.find(queue);
  for (; found != cluster.queues.end() && !found->second.empty() && taken.size() < count; found->second.pop_front()) {
    const Task& task = found->second.front();
    is_wanted(turn.state, task) ? taken.push_back(task) : end_task(turn, task);
  }
  return taken;
}

void end_task(Turn& turn, const Task& task, const std::string& error) {
  State& state = turn.state;
  state.to_dispatch.insert(task.token.job);
  state.placing.wants_pass = true;
  if (const auto bundle = state.bundles.find(state.tasks[task].bundle); bundle != state.bundles.end()) {
    bundle->second.busy.erase(task.action);
    for (const Token token : bundle->second.members) state.to_dispatch.insert(token.job);
  }
  if (error.empty()) return void(state.tasks.erase(task));
  const TaskState& last = state.tasks[task];
  const int failures = last.failures + 1;
  const Milliseconds delay = std::min<Milliseconds>(60'000, Milliseconds{250} << std::min(failures, 10));
  state.tasks[task] = {.failures = failures,
                       .retry_at = turn.now.steady + delay,
                       .failing_since = failures == 1 ? turn.now.steady : last.failing_since,
                       .error = error};
}

// They cannot be granted while their holder cannot be revoked, and would keep their nodes idle until they time out.
void release_hopeless_claimants(Turn& turn) {
  State& state = turn.state;
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : state.jobs.active()) {
      const race::Copy* holder = job.race.find(job.race.holder);
      if (holder == nullptr) continue;
      const Cluster* cluster = state.cluster_of(*holder);
      const auto trying =
          state.tasks.find({{id, holder->serial}, holder->unwanted ? race::Action::revoke : race::Action::demote});
      if (trying != state.tasks.end() && trying->second.failures >= kRevocationTries) {
        change.apply(id, race::GiveUp{holder->serial});  // so that no new copy is made until it has worked
      } else if (cluster != nullptr && cluster->login.trouble.empty()) {
        continue;
      }
      for (const race::Copy& copy : job.race.copies) {
        const Seconds claimed = copy.run.claimed_at;
        if (&copy != holder && copy.is_waiting() && claimed != 0 && claimed < turn.now.wall - kClaimPatienceSeconds) {
          change.apply(id, race::GiveUp{copy.serial});
        }
      }
    }
  });
}

std::shared_ptr<const JobSpec> full_spec(State& state, JobId id) {
  JobSpec spec = *state.jobs.spec(id.number);
  spec.script = state.store.script(id.number);
  for (auto* files : {&spec.stage_in, &spec.stage_out}) {
    for (StagedFile& file : *files) {
      if (!id.is_subjob()) break;
      file.path = replace_all(file.path, "^array_index^", std::to_string(id.index));
      file.job_path = replace_all(file.job_path, "^array_index^", std::to_string(id.index));
    }
  }
  // One that a job submitted before there was a reach has none.
  if (!spec.reach && !state.jobs.find(id).value().confined_to.empty()) spec.reach.emplace();
  return std::make_shared<const JobSpec>(std::move(spec));
}

bool is_progressing(State& state) {
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Effect& effect : race::effects(job.race)) {
      const Cluster* cluster = state.cluster_of(*job.race.find(effect.serial));
      if (cluster == nullptr || !cluster->login.trouble.empty() || effect.action == race::Action::ask) continue;
      if (state.snapshots.troubles.contains(owner_of_snapshot(job))) continue;
      const auto task = state.tasks.find({{id, effect.serial}, effect.action});
      const race::Copy& copy = *job.race.find(effect.serial);
      if (copy.run.is_bundled && !stands_for_bundle(state, {{id, effect.serial}, effect.action})) continue;
      if (job.runner && effect.action == race::Action::collect) continue;
      const bool is_paused = effect.action == race::Action::submit && !copy.is_packed() &&
                             (cluster->pauses.all.length > 0 || cluster->pauses.requests.contains(job.route_key));
      if (!is_paused && (task == state.tasks.end() || task->second.failures == 0)) return true;
    }
  }
  return false;
}

}  // namespace cjs::engine
