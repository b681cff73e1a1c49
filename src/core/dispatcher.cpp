#include "core/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "core/effects.hpp"
#include "core/lineage.hpp"
#include "core/placer.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr Milliseconds kTick = 1000;
// A pass looks at every job that has copies. This keeps a stream of changes from having it run without a break.
constexpr Milliseconds kPassEvery = 20;
constexpr std::size_t kFewJobs = 20;
constexpr Seconds kClaimPatienceSeconds = 5;
constexpr int kRevocationTries = 3;

void wake_due_jobs(Core& core) {
  const std::vector<JobId> due = core.jobs.store().due(now());
  core.edit([&](JobTable::Edit& change) {
    for (const JobId id : due) change.job(id);
  });
  for (const JobId id : due) {
    if (const auto parent = core.jobs.find(id)->awaits_files_of) start_interim_collection(core, *parent);
  }
}

void park_jobs(Core& core) {
  core.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : core.jobs.active()) {
      if (job.race.is_open() && (!job.race.unattended || job.race.copies.size() > 1)) change.apply(id, race::Park{});
    }
  });
}

// They cannot be granted while their holder cannot be revoked, and would keep their nodes idle until they time out.
void release_hopeless_claimants(Core& core) {
  core.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : core.jobs.active()) {
      const race::Copy* holder = job.race.find(job.race.holder);
      if (holder == nullptr) continue;
      const Station* station = core.station_of(*holder);
      const auto revoking =
          core.tasks.find({{id, holder->serial}, holder->unwanted ? race::Action::revoke : race::Action::demote});
      if (revoking != core.tasks.end() && revoking->second.failures >= kRevocationTries) {
        change.apply(id, race::GiveUp{holder->serial});  // so that no new copy is made until it has worked
      } else if (station != nullptr && station->trouble.empty()) {
        continue;
      }
      for (const race::Copy& copy : job.race.copies) {
        if (&copy != holder && copy.is_waiting() && copy.claimed_at != 0 &&
            copy.claimed_at < now() - kClaimPatienceSeconds) {
          change.apply(id, race::GiveUp{copy.serial});
        }
      }
    }
  });
}

// The steady clock stands still while the machine sleeps.
bool has_slept(Seconds& wall_minus_steady) {
  const Seconds difference = now() - steady_milliseconds() / 1000;
  return difference - std::exchange(wall_minus_steady, difference) > 30;
}

// The next moment at which something that had to wait may go on.
Milliseconds next_deadline(const Core& core, Milliseconds time) {
  Milliseconds next = time + kTick;
  const auto consider = [&](Milliseconds deadline) { next = deadline > time ? std::min(next, deadline) : next; };
  consider(core.last_submission + kBurstMilliseconds);
  for (const auto& [key, station] : core.stations) {
    consider(station.pause.until);
    for (const auto& [request, pause] : station.request_pauses) consider(pause.until);
    for (const auto& [token, asking] : station.asking) consider(asking.next);
  }
  for (const auto& [task, state] : core.tasks) consider(state.retry_at);
  return next;
}

}  // namespace

void run_dispatcher(Core& core) {
  Seconds wall_minus_steady = now() - steady_milliseconds() / 1000;
  Milliseconds deadline = 0;
  Milliseconds next_pass = 0;
  Lock lock(core.mutex);
  while (true) {
    const Milliseconds time = steady_milliseconds();
    const std::string error = attempt("dispatching", [&] {
      if (core.stopping) return;
      if (time >= deadline) {
        if (has_slept(wall_minus_steady)) core.parked = false;
        for (const auto& [id, job] : core.jobs.active()) core.to_dispatch.insert(id);
        core.wants_pass = true;
        wake_due_jobs(core);
        release_hopeless_claimants(core);
        for (const std::string& cluster : clusters_to_check(core)) want(core, core.station(cluster));
      }
      for (const JobId id : std::exchange(core.to_dispatch, {})) start_effects(core, id);
      if (!core.wants_pass || time < next_pass) return;
      core.wants_pass = false;
      if (core.parked) park_jobs(core);
      const bool is_awaiting = place_jobs(core);
      next_pass = core.jobs.active().size() > kFewJobs ? steady_milliseconds() + kPassEvery : 0;
      core.is_placed = !is_awaiting && !core.wants_pass;
      if (core.parked || !core.at_the_prompt.empty()) core.changed.notify_all();
    });
    deadline = time >= deadline ? next_deadline(core, time) : std::min(deadline, next_deadline(core, time));
    const bool must_rest = !error.empty() || core.stopping;
    const auto until = [&] {
      return must_rest ? time + kTick : core.wants_pass ? std::min(next_pass, deadline) : deadline;
    };
    while ((must_rest || core.to_dispatch.empty()) && steady_milliseconds() < until()) {
      core.dispatch.wait_for(lock, std::chrono::milliseconds(until() - steady_milliseconds()));
      deadline = std::min(deadline, next_deadline(core, time));
    }
  }
}

}  // namespace cjs
