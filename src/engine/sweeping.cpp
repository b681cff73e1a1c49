// What may be removed from spools, and forgotten here.
#include <algorithm>
#include <utility>

#include "engine/packs.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

constexpr Milliseconds kSweepEvery = 3'600'000;
constexpr Milliseconds kQuietSweepEvery = 24 * kSweepEvery;
constexpr Milliseconds kChoresEvery = 60'000;
constexpr std::int64_t kForgottenAtOnce = 200;
// For as long, a request that was given up on may still land.
constexpr Seconds kPastCopiesKnownFor = 2 * 86400;
constexpr Seconds kTakenRequestsKnownFor = 30 * 86400;
constexpr Milliseconds kPausesKnownFor = 3'600'000;

void forget_old_jobs(Turn& turn) {
  State& state = turn.state;
  // One that others still wait for is the explanation of their wait.
  const auto is_awaited = [&](JobId id) {
    return std::ranges::any_of(state.store.dependents(id), [&](JobId child) {
      const auto job = state.jobs.find(child);
      return job && !job->is_finished();
    });
  };
  for (const std::int64_t number : state.store.expired(turn.now.wall - state.configuration.history, kForgottenAtOnce)) {
    if (!is_awaited({number, JobId::kPlain}) && !is_awaited({number, JobId::kWholeArray})) state.jobs.forget(number);
  }
}

// While copies only wait, nothing is left behind, and what has grown old can wait for a day.
bool is_sweep_due(const Cluster& cluster, Milliseconds now) {
  if (cluster.next_sweep == 0) return true;
  const Milliseconds last = cluster.next_sweep - kSweepEvery;
  return now >= last + (cluster.watch.last_activity >= last ? kSweepEvery : kQuietSweepEvery);
}

}  // namespace

void sweep(Turn& turn, Cluster& cluster) {
  if (cluster.copies > 0 && cluster.count<ListCopies>() == 0 && is_sweep_due(cluster, turn.now.steady)) {
    cluster.next_sweep = turn.now.steady + kSweepEvery;
    turn.ask(cluster, ListCopies{});
  }
  Tidy& tidy = cluster.to_tidy;
  const bool has_work = !tidy.retired.empty() || !tidy.strays.empty() || !tidy.old_marks.empty() ||
                        tidy.cache_lifetime || tidy.makes_room;
  if (!has_work || cluster.count<Tidy>() != 0) return;
  tidy.began = turn.now.wall;
  turn.ask(cluster, std::exchange(tidy, {}));
}

// A directory that this store did not make is another's, whatever it is called.
void on(Turn& turn, Cluster& cluster, const Done<ListCopies>& done) {
  State& state = turn.state;
  if (!done.result) return;
  cluster.strangers = 0;
  for (const std::string& name : *done.result) {
    if (!parse_token(state.store_id, name) || !copies_in(state, name).empty()) continue;
    const auto past = state.store.past_copy(name);
    if (!past) ++cluster.strangers;
    if (!past || past->keep_until > turn.now.wall) continue;
    cluster.to_tidy.strays.push_back(
        {race::Action::retire, cluster.login.copies_directory + "/" + name, 0, past->keep_until != 0});
  }
  if (cluster.to_tidy.strays.empty()) state.store.forget_past_copies(cluster.key, turn.now.wall - kPastCopiesKnownFor);
  if (has_stood(turn)) cluster.to_tidy.cache_lifetime = state.configuration.config->cache_lifetime;
}

// A copy is remembered until its files are gone, so that a crash in between leaves none behind.
void on(Turn& turn, Cluster& cluster, const Done<Tidy>& done) {
  State& state = turn.state;
  for (const auto& [token, kept] : done.asked.retired)
    end_task(turn, {token, race::Action::retire}, done.failure.words);
  if (!done.result || done.asked.retired.empty()) return;
  linger(turn, cluster);
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [token, kept] : done.asked.retired) {
      const race::Copy* copy = state.copy(token);
      if (copy == nullptr) continue;
      const Seconds now = turn.now.wall;
      state.store.add_past_copy(name_of_copy(copy->run.directory),
                                {cluster.key, now, kept ? now + state.configuration.history : 0});
      if (kept && !copy->run.kept) add_note(change.job(token.job), kept_note(*copy));
      change.apply(token.job, race::Retired{token.serial, done.asked.began, kept});
    }
  });
}

void forget_old_things(Turn& turn) {
  State& state = turn.state;
  if (has_stood(turn)) forget_old_jobs(turn);
  if (turn.now.steady < state.next_chores) return;
  state.next_chores = turn.now.steady + kChoresEvery;
  state.store.forget_taken_requests(turn.now.wall - kTakenRequestsKnownFor);
  for (auto& [key, cluster] : state.clusters) {
    const auto is_old = [&](const auto& pause) { return pause.second.until + kPausesKnownFor < turn.now.steady; };
    std::erase_if(cluster.pauses.requests, is_old);
    std::erase_if(cluster.pauses.jobs, is_old);
    forget_old_answers(turn, cluster);
  }
}

}  // namespace cjs::engine
