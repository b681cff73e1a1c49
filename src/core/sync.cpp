// `cjs sync`: gets every job to where it needs this machine no more.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/comments.hpp"
#include "core/lifecycle.hpp"
#include "core/routing.hpp"
#include "core/verbs.hpp"

namespace cjs {
namespace {

constexpr std::size_t kJobsNamed = 50;

bool runs_by_itself(const Job& job) {
  const race::Copy* holder = job.race.find(job.race.holder);
  if (holder == nullptr || job.race.deleted) return false;
  return !holder->is_waiting() || (holder->phase == race::Phase::queued && holder->entrusted && !holder->unwanted);
}

// Whether anything is under way that has not failed yet.
bool is_progressing(const Core& core) {
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Effect& effect : race::effects(job.race)) {
      const auto station = core.stations.find(job.race.find(effect.serial)->entry);
      if (station == core.stations.end() || !station->second.trouble.empty() || effect.action == race::Action::ask)
        continue;
      const auto task = core.tasks.find({{id, effect.serial}, effect.action});
      const bool is_paused =
          effect.action == race::Action::submit &&
          (station->second.pause.length > 0 || station->second.request_pauses.contains(job.route_key));
      if (!is_paused && (task == core.tasks.end() || task->second.failures == 0)) return true;
    }
  }
  return false;
}

// Whether something is wrong, rather than the job merely waiting for its turn.
bool is_stuck(Core& core, const Job& job) {
  if (job.race.has_live_copy() || job.race.frozen) return true;
  return !job.backlog.empty() && std::ranges::none_of(routes_of(core, job), [&](const Route& route) {
    return route.verdict == Route::Verdict::yes && core.station(route.cluster).trouble.empty();
  });
}

}  // namespace

Printout sync_jobs(Core& core, const Connection& caller) {
  Lock lock(core.mutex);
  core.parked = true;
  core.poke();
  const auto is_settled = [&] {
    if (!std::exchange(core.parked, true)) core.poke();  // a qsub has come in between
    return core.is_placed && !is_progressing(core);
  };
  while (!core.changed.wait_for(lock, std::chrono::milliseconds(500), is_settled)) {
    if (caller.peer_has_gone()) {
      core.parked = false;
      throw Disconnected("no one waits any more");
    }
  }

  Printout printout;
  std::size_t ready = 0;
  std::size_t rest = 0;
  const auto list = [&](const Job& job, const std::string& why) {
    if (++rest > kJobsNamed) return;
    printout.out += fmt::format("  {}  {}\n", core.name_of(job.row.id), why);
    if (is_stuck(core, job)) printout.status = 1;
  };
  for (const auto& [id, job] : core.jobs.active()) {
    if (job.is_finished() || !job.race.has_live_copy()) continue;
    runs_by_itself(job) ? void(++ready) : list(job, comment_on(core, job));
  }
  for (const JobRow& row : core.jobs.store().rows(false, std::nullopt, std::nullopt)) {
    const auto active = core.jobs.active().find(row.id);
    if (active != core.jobs.active().end() && active->second.race.has_live_copy()) continue;
    if (rest >= kJobsNamed && !row.id.is_array()) {
      ++rest;
      continue;
    }
    const Job job = *core.jobs.find(row.id);
    if (!job.array) {
      list(job, comment_on(core, job));
      continue;
    }
    const auto forwarded = std::ranges::count_if(core.jobs.active(), [&](const auto& entry) {
      return entry.first.number == row.id.number && entry.second.race.has_live_copy() && !entry.second.is_finished();
    });
    const std::int64_t left = job.race.deleted ? 0 : job.array->size - job.array->finished - forwarded;
    if (left > 0) list(job, fmt::format("{} of its subjobs have not been forwarded", left));
  }
  if (rest > kJobsNamed) printout.out += fmt::format("  and {} more\n", rest - kJobsNamed);
  const auto jobs = [](std::size_t count) { return fmt::format("{} job{}", count, count == 1 ? "" : "s"); };
  printout.out = jobs(ready) + " will run without this machine.\n" +
                 (rest == 0 ? "" : jobs(rest) + " will wait for it:\n") + printout.out;
  return printout;
}

}  // namespace cjs
