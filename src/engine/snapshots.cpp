// A job's files are read once, when it becomes eligible, and its copies wait for that.
#include <algorithm>

#include "engine/turn.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

constexpr std::size_t kSnapshotsAtOnce = 4;

}  // namespace

std::string snapshot_for(State& state, const Job& job) {
  const JobId owner = owner_of_snapshot(job);
  return owner == job.row.id ? job.snapshot : state.jobs.find(owner).value().snapshot;
}

void take_snapshots(Turn& turn) {
  State& state = turn.state;
  State::Snapshots& snapshots = state.snapshots;
  for (auto next = snapshots.wanted.begin();
       next != snapshots.wanted.end() && snapshots.under_way.size() < kSnapshotsAtOnce;) {
    const JobId id = *next;
    if (snapshots.under_way.contains(id) || !state.configuration.config) {
      ++next;
      continue;
    }
    next = snapshots.wanted.erase(next);
    const auto job = state.jobs.find(id);
    if (!job || !needs_snapshot(*job, turn.now.wall)) continue;
    TakeSnapshot take{id, full_spec(state, id), state.configuration.config, {}, job->confined_to};
    for (const Route& route : routes_of(state, *job)) {
      if (route.verdict != Route::Verdict::no) take.clusters.push_back(route.cluster);
    }
    snapshots.under_way[id] = true;
    turn.output.commands.push_back({"", std::move(take)});
  }
}

void on(Turn& turn, const Done<TakeSnapshot>& done) {
  State& state = turn.state;
  const JobId id = done.asked.job;
  const bool is_current = state.snapshots.under_way.extract(id).mapped();
  const auto job = state.jobs.find(id);
  state.snapshots.troubles.erase(id);
  if (!is_current || !job || !needs_snapshot(*job, turn.now.wall)) return;
  // It is due, so the next recheck tries again.
  if (!done.result && done.failure.kind != Failure::Kind::refused)
    return void(state.snapshots.troubles[id] = done.failure.words);
  // Without one, each cluster that needs a copy refuses the job in the same words, and any other can still run it.
  turn.edit([&](JobTable::Edit& change) {
    change.job(id).snapshot = done.result && !done.result->reference.empty() ? done.result->reference : kNoSnapshot;
  });
  if (id.is_array()) state.next_recheck = 0;
}

// If another cluster has the file as it was, the job can still run there.
void hold_for_changed_input(Turn& turn, const Done<SendInputs>& done) {
  const Token token = done.asked.token;
  const Job& job = turn.state.jobs.active().at(token.job);
  const auto has_inputs = [](const race::Copy& copy) { return copy.is_live() && copy.phase != race::Phase::preparing; };
  if (std::ranges::any_of(job.race.copies, has_inputs) || snapshot_for(turn.state, job) != done.asked.snapshot) return;
  const JobId whole = token.job.is_subjob() ? JobId{token.job.number, JobId::kWholeArray} : token.job;
  on(turn, HoldJob{whole, true, done.failure.words});
}

}  // namespace cjs::engine
