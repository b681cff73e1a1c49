// The simulated scheduler, and what administrators and failing nodes do to its jobs.
#include <algorithm>

#include "test/simulation/cluster.hpp"

namespace cjs::simulation {

std::string Cluster::submit(Token token, bool rerunnable, bool late) {
  batches_.push_back({name_ + std::to_string(++last_id_), token, rerunnable, late});
  world_.trace("{}: {}.{} is queued as {}", name_, token.job, token.serial, batches_.back().id);
  if (++submissions_[token] > 1) {
    for (Batch& batch : batches_) batch.may_stray = batch.may_stray || batch.token == token;
  }
  return batches_.back().id;
}

std::optional<std::string> Cluster::find_by_token(Token token) const {
  const auto found = std::ranges::find(batches_, token, &Batch::token);
  return found == batches_.end() ? std::nullopt : std::optional(found->id);
}

void Cluster::cancel(Token token, const std::string& id) {
  for (auto next = batches_.begin(); next != batches_.end();) {
    const auto batch = next++;
    if (id.empty() ? batch->token != token : batch->id != id) continue;
    world_.trace("{}: {} is cancelled", name_, batch->id);
    batch->cancelled = true;
    signal(batch);
  }
}

Listing Cluster::list() {
  Listing listing;
  for (Batch& batch : batches_) {
    if (!world_.calm && !batch.was_overlooked && world_.one_in(8)) {
      world_.trace("{}: {} is left out of a listing", name_, batch.id);
      batch.was_overlooked = true;
    } else if (batch.wrapper.is_running()) {
      listing[batch.token] = race::Listed::As::active;
    } else {
      listing.emplace(batch.token, race::Listed::As::waiting);
    }
  }
  return listing;
}

// Once the faults have stopped, nothing that the core ought to stop goes away by itself.
bool Cluster::is_left_to_the_core(const Batch& batch) const {
  if (!world_.calm) return false;
  const race::Race& race = world_.jobs[batch.token.job].committed;
  const race::Copy* copy = race.find(batch.token.serial);
  if (batch.wrapper.is_running()) return (race.deleted || race.rerun) && race.holder == batch.token.serial;
  if (copy == nullptr || !copy->is_live() || (copy->unwanted && copy->is_waiting())) return true;
  return race.deleted && !batch.may_stray;
}

void Cluster::start_a_job() {
  const auto batch = world_.any_of(batches_);
  if (batch == batches_.end() || batch->wrapper.is_running() || is_left_to_the_core(*batch)) return;
  world_.trace("{}: {} starts", name_, batch->id);
  batch->wrapper = wrapper(*batch);
}

void Cluster::advance_a_job() {
  const auto batch = world_.any_of(batches_);
  if (batch != batches_.end() && batch->wrapper.is_running() && !batch->wrapper.step()) end(batch);
}

void Cluster::note_death(const Batch& batch) {
  if (says(batch.token, "taken", batch.id) && !batch.began_script)
    world_.jobs[batch.token.job].died_before_start = true;
}

void Cluster::signal(Batches::iterator batch) {
  note_death(*batch);
  batch->signalled = true;
  if (!batch->traps_signals) end(batch);
}

void Cluster::end(Batches::iterator batch) {
  Truth& truth = world_.jobs[batch->token.job];
  const bool requeued = batch->requeuing && !batch->cancelled;
  world_.trace("{}: {} {}", name_, batch->id, requeued ? "is requeued" : "leaves");
  note_death(*batch);
  if (!requeued) {
    batches_.erase(batch);
    return;
  }
  if (batch->began_script && batch->rerunnable) ++truth.starts_allowed;
  batch->wrapper = {};
  batch->traps_signals = batch->signalled = batch->requeuing = false;
  batch->may_stray = true;
}

void Cluster::requeue_a_job() {
  const auto batch = world_.any_of(batches_);
  if (batch == batches_.end() || !batch->wrapper.is_running()) return;
  // An administrator can force it on a job that is not rerunnable. The core is taken to have heard of its start by
  // then.
  const race::Copy* copy = world_.jobs[batch->token.job].committed.find(batch->token.serial);
  if (!batch->rerunnable && (copy == nullptr || copy->is_waiting())) return;
  batch->requeuing = true;
  world_.one_in(2) ? signal(batch) : end(batch);
}

void Cluster::kill_a_job() {
  if (const auto batch = world_.any_of(batches_); batch != batches_.end()) end(batch);
}

void Cluster::delete_a_job() {
  if (const auto batch = world_.any_of(batches_); batch != batches_.end()) cancel(batch->token, std::string(batch->id));
}

void Cluster::evict_a_job() {
  const auto batch = world_.any_of(batches_);
  if (batch == batches_.end() || !batch->began_script || !batch->traps_signals) return;
  const bool evicted = world_.one_in(2);
  if (record(batch->token, "stop", evicted ? "evicted" : "walltime") && evicted && batch->rerunnable) {
    ++world_.jobs[batch->token.job].starts_allowed;
  }
  signal(batch);
}

}  // namespace cjs::simulation
