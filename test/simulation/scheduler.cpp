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
    note_cancellation(*batch);
    batch->cancelled = true;
    signal(batch);
  }
}

Listing Cluster::true_listing() const {
  Listing listing;
  for (const Batch& batch : batches_) {
    listing[batch.id].state = batch.wrapper.is_running() ? SiteState::running
                              : batch.held               ? SiteState::held
                                                         : SiteState::waiting;
  }
  return listing;
}

// Under faults it may be of any age, and lack any job.
Listing Cluster::list() {
  if (world_.calm || world_.one_in(2)) cached_ = true_listing();
  Listing listing = cached_;
  std::erase_if(listing, [&](const auto&) { return !world_.calm && (denies_jobs || world_.one_in(8)); });
  return listing;
}

std::optional<race::SiteWord> Cluster::ask(const std::string& id) {
  Listing known = true_listing();
  known.insert(history_.begin(), history_.end());
  return denies_jobs || !known.contains(id) ? std::nullopt : std::optional(known.at(id));
}

// A job that the site has requeued is invisible and silent while the site denies it, and may start at any moment.
void Cluster::note_cancellation(const Batch& batch) {
  const Truth& truth = world_.jobs[batch.token.job];
  const bool is_running_well = batch.began_script && !batch.signalled && !batch.was_requeued;
  const race::Copy* copy = truth.committed.find(batch.token.serial);
  const bool is_asked_for = truth.committed.deleted || truth.starts_allowed > 1 || truth.purged;
  world_.require(!is_running_well || is_asked_for || copy == nullptr || copy->seen.exit, Promise::no_end_on_a_guess,
                 batch.token.job, "was killed while it ran");
}

void Cluster::hold_a_job() {
  if (const auto batch = world_.any_of(batches_); batch != batches_.end()) batch->held = !batch->held;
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
  if (batch != batches_.end() && world_.calm) batch->held = false;
  if (batch == batches_.end() || batch->wrapper.is_running() || batch->held || is_left_to_the_core(*batch)) return;
  world_.trace("{}: {} starts", name_, batch->id);
  batch->wrapper = wrapper(*batch);
}

void Cluster::advance_a_job() {
  const auto batch = world_.any_of(batches_);
  if (batch != batches_.end() && batch->wrapper.is_running() && !batch->wrapper.step()) end(batch);
}

void Cluster::note_death(const Batch& batch) {
  if (ticket_of(batch.token).starts_with("run.") && !batch.began_script)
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
    if (world_.one_in(2)) history_[batch->id].state = SiteState::ended;
    batches_.erase(batch);
    return;
  }
  if (batch->began_script && batch->rerunnable) ++truth.starts_allowed;
  batch->wrapper = {};
  batch->traps_signals = batch->signalled = batch->requeuing = false;
  batch->may_stray = batch->was_requeued = true;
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
  if (const auto batch = world_.any_of(batches_); batch != batches_.end()) {
    batch->cancelled = true;
    signal(batch);
  }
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
