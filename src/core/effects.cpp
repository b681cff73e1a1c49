#include "core/effects.hpp"

#include "core/collection.hpp"
#include "core/forwarding.hpp"
#include "core/queries.hpp"
#include "core/sweeper.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

bool is_busy(const Core& core, Token token, race::Action action) {
  const auto found = core.tasks.find({token, action});
  return found != core.tasks.end() && found->second.busy;
}

bool must_wait(const Core& core, const Station& station, const Task& task) {
  using enum race::Action;
  const Milliseconds time = steady_milliseconds();
  const auto state = core.tasks.find(task);
  if (state != core.tasks.end() && (state->second.busy || state->second.retry_at > time)) return true;
  if (task.action == submit) return submission_waits(core, station, task.token);
  if (task.action == ask) return station.asking.contains(task.token) && station.asking.at(task.token).next > time;
  if (task.action == cancel) return is_busy(core, task.token, submit);
  return task.action == retire && (is_busy(core, task.token, prepare) || is_busy(core, task.token, collect));
}

// Runs `work` without the lock, unless the race has moved on by then.
void post_task(Core& core, Lane& lane, const Task& task, std::function<void()> work) {
  lane.post([&core, task, work = std::move(work)] {
    Lock lock(core.mutex);
    std::string error;
    if (core.is_wanted(task)) {
      const std::string what = token_text(core.store_id, task.token);
      lock.unlock();
      error = attempt(what, work);
      lock.lock();
    }
    core.end_task(task, error);
  });
}

void start_task(Core& core, Station& station, const Task& task) {
  core.tasks[task].busy = true;
  station.last_activity = steady_milliseconds();
  const auto reach = station.reach;
  const Token token = task.token;
  switch (task.action) {
    case race::Action::prepare:
      core.unprepared.erase(token);
      return post_task(core, station.outbound, task,
                       [&core, &station, reach, token] { prepare_copy(core, station, *reach, token); });
    case race::Action::submit:
      return post_task(core, station.submissions, task,
                       [&core, &station, reach, token] { submit_copy(core, station, *reach, token); });
    case race::Action::collect:
      return post_task(core, station.inbound, task,
                       [&core, &station, reach, token] { collect_results(core, station, *reach, token); });
    case race::Action::cancel:
      if (core.copy(token)->remote_id.empty()) {
        return post_task(core, station.queries, task,
                         [&core, &station, reach, token] { cancel_by_token(core, station, *reach, token); });
      }
      station.cancel_tasks.push_back(task);
      return station.control.post([&core, &station, reach] { cancel_copies(core, station, *reach); });
    case race::Action::ask:
      return start_asking(core, station, task);
    case race::Action::retire:
      if (core.copy(token)->kept) return start_removing(core, station, *reach, task, true);
      [[fallthrough]];
    default:
      station.gate_tasks.push_back(task);
      station.wake.notify_one();
  }
}

void forget_unwanted_tasks(Core& core, JobId id) {
  const Task first{{id, 0}};
  for (auto task = core.tasks.lower_bound(first); task != core.tasks.end() && task->first.token.job == id;) {
    // An interim collection is not one of the race's effects, and keeps its back-off while the job runs.
    const bool is_interim = task->first.action == race::Action::collect && core.copy(task->first.token) != nullptr;
    task = task->second.busy || is_interim || core.is_wanted(task->first) ? std::next(task) : core.tasks.erase(task);
  }
  for (std::set<Token>* tokens : {&core.unprepared, &core.unsubmitted}) {
    for (auto token = tokens->lower_bound(first.token); token != tokens->end() && token->job == id;) {
      token = core.copy(*token) != nullptr ? std::next(token) : tokens->erase(token);
    }
  }
}

}  // namespace

void start_effects(Core& core, JobId id) {
  forget_unwanted_tasks(core, id);
  const auto job = core.jobs.active().find(id);
  if (job == core.jobs.active().end()) return;
  std::vector<int> abandoned;
  for (const race::Effect& effect : race::effects(job->second.race)) {
    const Task task{{id, effect.serial}, effect.action};
    Station* station = core.station_of(*core.copy(task.token));
    const bool is_up = station != nullptr && station->is_up();
    if (station != nullptr && !is_up) want(core, *station);
    if (effect.action == race::Action::prepare &&
        !(is_up && !station->is_former && core.unprepared.contains(task.token))) {
      // It may have been begun, by this process or one that has died, and is never begun again.
      if (!is_busy(core, task.token, effect.action)) abandoned.push_back(effect.serial);
    } else if (is_up && !must_wait(core, *station, task)) {
      start_task(core, *station, task);
    }
  }
  for (const int serial : abandoned) core.apply(id, race::GiveUp{serial});
}

void start_preparing(Core& core, Token token) {
  const Task task{token, race::Action::prepare};
  if (core.is_wanted(task)) start_task(core, *core.station_of(*core.copy(token)), task);
}

void start_interim_collection(Core& core, JobId id) {
  const auto job = core.jobs.active().find(id);
  const race::Copy* winner = job == core.jobs.active().end() ? nullptr : job->second.race.winner();
  if (winner == nullptr || winner->phase != race::Phase::won) return;
  const Task task{{id, winner->serial}, race::Action::collect};
  Station* station = core.station_of(*winner);
  if (station == nullptr || !station->is_up() || must_wait(core, *station, task)) return;
  core.tasks[task].busy = true;
  station->inbound.post([&core, task, reach = station->reach] {
    const std::string error =
        attempt(token_text(core.store_id, task.token), [&] { collect_so_far(core, *reach, task.token); });
    const Lock lock(core.mutex);
    core.end_task(task, error);
  });
}

}  // namespace cjs
