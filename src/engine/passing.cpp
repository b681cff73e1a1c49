// A copy that loses at its gate has a node. It passes that on to a like job whose copy still waits in the same queue.
//
// The loser's wrapper is sent to its heir's gate, where it is one more job of the scheduler that may take the ticket.
// Neither job is deleted on the strength of that order, which may land late or never. Only once the gate shows that
// the loser's has got in do the two copies swap their allocations, and the one that still waits is cancelled.
// A scheduler that requeues the job starts it at the loser's gate again, so that stays until the heir is over.
#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/turn.hpp"

namespace cjs::engine {
namespace {

// The wait comes out of the heir's walltime. The wrapper has a limit too, since an order can be late.
constexpr Seconds kLongestAtGate = 3;

// Its copy that waits in that entry's queue, if the job could start there at once.
const race::Copy* ready_copy(State& state, const Job& job, const std::string& entry) {
  if (!job.race.is_open() || job.race.is_shared || job.runner) return nullptr;
  const race::Copy* ready = nullptr;
  for (const race::Copy& copy : job.race.copies) {
    if (!copy.is_live()) continue;
    const Cluster* cluster = state.cluster_of(copy);
    const bool bars_others = copy.serial == job.race.holder && (cluster == nullptr || !cluster->login.is_up);
    if (bars_others || copy.unwanted || copy.run.claimed_at != 0 || copy.is_packed()) return nullptr;
    if (copy.allocation.entry == entry && copy.phase == race::Phase::queued && !copy.is_held() && copy.run.seen.present)
      ready = &copy;
  }
  return ready;
}

std::vector<Token> losers_sent_to(const State& state, const race::Copy& heir) {
  const std::string name = name_of_copy(heir.run.directory);
  std::vector<Token> losers;
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (copy.run.heir == name) losers.push_back({id, copy.serial});
    }
  }
  return losers;
}

// Of the most urgent jobs, the copy that was placed last: its place in the queue is the least loss.
std::optional<Token> choose_heir(State& state, const Job& lost, const race::Copy& loser) {
  std::vector<std::tuple<int, Seconds, Token>> ready;
  for (const auto& [id, job] : state.jobs.active()) {
    if (id == lost.row.id || job.route_key != lost.route_key) continue;
    if (const race::Copy* copy = ready_copy(state, job, loser.allocation.entry))
      ready.emplace_back(job.priority, copy->allocation.placed_at, Token{id, copy->serial});
  }
  std::ranges::sort(ready, std::greater{});
  for (const auto& [priority, placed_at, token] : ready) {
    if (losers_sent_to(state, *state.copy(token)).empty()) return token;
  }
  return std::nullopt;
}

race::Copy& copy_in(JobTable::Edit& change, Token token) {
  return *std::ranges::find(change.job(token.job).race.copies, token.serial, &race::Copy::serial);
}

bool is_still_needed(const State& state, const race::Copy& loser) {
  const race::Copy* heir = state.copy(parse_token(state.store_id, loser.run.heir).value());
  if (heir == nullptr || !heir->is_live()) return false;
  return heir->run.seen.taken_by.empty() || heir->allocation.name == name_of_copy(loser.run.directory);
}

}  // namespace

// In the very step in which they lose: from the next on, an order to delete them may be on its way.
void pass_on_starts(Turn& turn, JobTable::Edit& change, JobId id) {
  State& state = turn.state;
  Job& job = change.job(id);
  if (job.race.winner() == nullptr || job.race.is_shared) return;
  for (race::Copy& loser : job.race.copies) {
    if (loser.is_live() || loser.allocation.cancelled || loser.run.claimed_at < turn.now.wall - kLongestAtGate)
      continue;
    const race::Copy& before = *state.copy({id, loser.serial});
    // Of a copy that was submitted twice, it may be the other job that has claimed.
    if (!before.is_waiting() || before.unwanted || !loser.unwanted ||
        !same_remote_job(loser.run.seen.claimed_by, loser.allocation.remote_id))
      continue;
    const auto token = choose_heir(state, job, loser);
    if (!token) continue;
    race::Copy& heir = copy_in(change, *token);
    heir.allocation.submitted_once = false;
    loser.run.heir = name_of_copy(heir.run.directory);
    loser.allocation.cancelled = true;  // it leaves by itself if it finds no work
    job.race.gate_seconds += std::max<Seconds>(0, turn.now.wall - std::exchange(loser.run.claimed_at, 0));
  }
}

void adopt_allocation(State& state, JobTable::Edit& change, Token token, const race::GateState& gate) {
  race::Copy& heir = copy_in(change, token);
  if (gate.taken_by.empty() || same_remote_job(gate.taken_by, heir.allocation.remote_id) || heir.is_packed() ||
      !heir.is_live() || !heir.allocation.name.empty())
    return;
  for (const Token other : losers_sent_to(state, heir)) {
    race::Copy& loser = copy_in(change, other);
    if (!same_remote_job(gate.taken_by, loser.allocation.remote_id)) continue;
    std::swap(heir.allocation, loser.allocation);
    loser.allocation.name = name_of_copy(heir.run.directory);
    loser.allocation.cancelled = loser.allocation.cancelled || loser.allocation.doubt.id_reused;
    heir.allocation.name = name_of_copy(loser.run.directory);
    heir.allocation.cancelled = false;
    heir.allocation.site = {SiteState::running};
    heir.allocation.doubt = {};
  }
}

void release_losers(Turn& turn) {
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) {
      for (const race::Copy& copy : job.race.copies) {
        if (!copy.run.heir.empty() && !is_still_needed(turn.state, copy))
          copy_in(change, {id, copy.serial}).run.heir.clear();
      }
    }
  });
}

}  // namespace cjs::engine
