// The simulated scheduler, and what administrators and failing nodes do to its jobs.
#include <algorithm>

#include "test/simulation/site.hpp"

namespace cjs::simulation {

SubmitResult Site::submit(const std::string& path, Truth& truth, bool is_late) {
  using enum SubmitResult::Kind;
  if (truth.submission->spec.account == refused_account) return {mistake, "no such account"};
  if (has(complains)) return {complaint, "not today"};
  if (has(at_limit)) return {limit, "too many jobs"};
  if (has(silent) && world_.one_in(2)) return {unknown, "timed out"};
  Batch& batch = batches_.emplace_back(Batch{name + std::to_string(++last_id_), path, &truth, is_late || has(silent)});
  world_.trace("{}: is queued as {}", path, batch.id);
  if (!submitted_.insert(path).second) {
    for (Batch& twin : batches_) twin.may_stray = twin.may_stray || twin.directory == path;
  }
  check_queue_limit(truth.id);
  batch.life = world_.spawn(live(batch));
  return has(silent) ? SubmitResult{unknown, "timed out"} : SubmitResult{accepted, batch.id};
}

void Site::check_queue_limit(JobId newcomer) {
  const auto waits = [](const Batch& batch) { return !batch.is_started && !batch.may_stray; };
  referee_.require(
      std::ranges::count_if(batches_, waits) <= max_queued || referee_.was_reconfigured || referee_.was_restored,
      "within limits", newcomer, "was queued beyond max_queued");
}

// Once the faults have stopped, nothing that the core ought to stop goes away by itself.
bool Site::is_left_to_the_core(const Batch& batch) const {
  if (!world_.calm || referee_.was_restored) return false;
  const race::Copy* copy = referee_.copy(*batch.truth, batch.directory);
  const Job* job = referee_.job(*batch.truth);
  return !batch.may_stray && !is_host && (copy == nullptr || !copy->is_live() || copy->unwanted || job->race.deleted);
}

bool Site::is_left_to_the_core(const Wrapper& wrapper) const {
  if (!world_.calm || referee_.was_restored) return false;
  const race::Copy* copy = referee_.copy(*wrapper.truth, wrapper.directory);
  const Job* job = referee_.job(*wrapper.truth);
  // After a purge it may be this one that runs, for all that the core can see. Then the walltime has to do.
  const auto may_run_instead = [&](const Truth& sibling) {
    const race::Copy* next = referee_.copy(sibling, wrapper.directory);
    return next != nullptr && next->is_waiting() && !next->run.seen.present && !referee_.job(sibling)->race.deleted;
  };
  return copy != nullptr && (job->race.deleted || job->race.rerun) && job->race.holder == copy->serial &&
         !(wrapper.truth->purged && std::ranges::any_of(wrapper.truth->submission->members, may_run_instead));
}

// Counts a mishap for each job that the allocation carries now, and returns those.
std::set<Truth*> Site::befall(const Batch& batch) {
  std::set<Truth*> carried = batch.began;
  carried.insert(batch.truth);
  std::set<std::string> paths = batch.taken;
  for (const Wrapper& wrapper : batch.wrappers) paths.insert(wrapper.directory);
  for (const std::string& path : paths) {
    if (const Directory* found = directory(path)) {
      for (const Part& part : found->parts) carried.insert(part.truth);
    }
  }
  for (Truth* truth : carried) ++truth->mishaps;
  return carried;
}

Process Site::live(Batch& batch) {
  do {
    batch.requeuing = false;
    if (starts_every != 0) last_start_ = (std::max(last_start_, world_.now) / starts_every + 1) * starts_every;
    co_yield is_host ? world_.moment() : starts_every != 0 ? last_start_ - world_.now : world_.span(longest_wait);
    while ((batch.held && !world_.calm) || is_left_to_the_core(batch)) co_yield 3000;
    world_.trace("{}: {} starts", batch.directory, batch.id);
    batch.is_started = true;
    batch.held = false;
    Process running = wrap(batch.wrappers.emplace_back(Wrapper{&batch, batch.directory, batch.truth}));
    co_await running;
    leave_node(batch);
  } while (batch.requeuing && !batch.cancelled);
  batch.life.reset();
  end(batch);
}

void Site::leave_node(Batch& batch) {
  for (Wrapper& wrapper : batch.wrappers) {
    World::kill(wrapper.life);
    leave_script(wrapper);
  }
  batch.wrappers.clear();
  batch.is_started = batch.traps_signals = batch.signalled = batch.suspended = false;
}

void Site::end(Batch& batch) {
  World::kill(batch.life);
  leave_node(batch);
  if (batch.requeuing && !batch.cancelled) {
    batch.life = world_.spawn(live(batch));
    return;
  }
  world_.trace("{}: {} leaves", batch.directory, batch.id);
  // Some sites keep a history. A scheduler that has crashed may give the id to another of the user's jobs.
  if (!is_host && world_.one_in(2)) {
    const bool is_reused = !world_.calm && world_.one_in(8);
    others_[batch.id] = is_reused ? ListedJob{batch.id, "other"}
                                  : ListedJob{batch.id, name_of_copy(batch.directory), true, SiteState::ended};
  }
  batches_.remove_if([&](const Batch& one) { return &one == &batch; });
}

void Site::signal(Batch& batch) {
  batch.signalled = true;
  batch.suspended = false;
  if (!batch.traps_signals) end(batch);
}

std::string Site::find_by_name(const std::string& path) const {
  const auto is_it = [&](const Batch& batch) { return name_of_copy(batch.directory) == name_of_copy(path); };
  const auto found = std::ranges::find_if(batches_, is_it);
  return found == batches_.end() ? "" : found->id;
}

void Site::cancel(const std::string& id) {
  const auto batch = std::ranges::find(batches_, id, &Batch::id);
  if (batch == batches_.end()) return;
  world_.trace("{}: {} is cancelled", batch->directory, id);
  for (const Wrapper& wrapper : batch->wrappers) {
    if (!wrapper.is_in_script || batch->signalled) continue;
    const Truth& truth = *wrapper.truth;
    referee_.require(truth.stopped || referee_.may_pass_for_dead(truth) ||
                         (wrapper.is_packed && referee_.may_pass_for_dead(*batch->truth)),
                     "no end on a guess", truth.id, "was killed while it ran");
  }
  if (is_runner(batch->truth->id)) befall(*batch);
  batch->cancelled = true;
  signal(*batch);
}

ListedJob Site::word_on(const Batch& batch) const {
  using enum SiteState;
  const SiteState state = batch.suspended ? suspended : batch.is_started ? running : batch.held ? held : waiting;
  return {batch.id, name_of_copy(batch.directory), true, state};
}

// A bad one may be of any age, and lack any job.
std::vector<ListedJob> Site::list() {
  const bool is_bad = has_bad_listings && !world_.calm;
  if (!is_bad || world_.one_in(2)) {
    last_listing_.clear();
    for (const Batch& batch : batches_) {
      last_listing_.push_back(word_on(batch));
      // Estimates that swing keep the holder changing.
      if (!world_.calm && world_.one_in(2)) last_listing_.back().starts_in = world_.one_in(2) ? 0 : 3600;
    }
    for (const auto& [id, job] : others_) {
      if (job.state != SiteState::ended) last_listing_.push_back(job);
    }
  }
  std::vector<ListedJob> listing = last_listing_;
  std::erase_if(listing,
                [&](const ListedJob&) { return has(denies_jobs) || has(only_lists) || (is_bad && world_.one_in(2)); });
  return listing;
}

std::optional<ListedJob> Site::ask(const std::string& id) {
  if (has(denies_jobs)) return std::nullopt;
  if (const auto batch = std::ranges::find(batches_, id, &Batch::id); batch != batches_.end()) return word_on(*batch);
  return others_.contains(id) ? std::optional(others_.at(id)) : std::nullopt;
}

Batch* Site::any_batch() {
  const auto batch = world_.any_of(batches_);
  return batch == batches_.end() ? nullptr : &*batch;
}

void Site::requeue_a_job() {
  Batch* batch = any_batch();
  if (batch == nullptr || !batch->is_started || is_host) return;
  // An administrator can force it on a job that is not rerunnable. The core is taken to have heard of its start by
  // then.
  for (const Wrapper& wrapper : batch->wrappers) {
    if (wrapper.truth == nullptr || wrapper.truth->submission->spec.rerunnable) continue;
    const race::Copy* copy = referee_.copy(*wrapper.truth, wrapper.directory);
    if (copy == nullptr || copy->is_waiting()) return;
  }
  world_.trace("{}: {} is requeued", batch->directory, batch->id);
  for (Truth* truth : batch->began) truth->starts_allowed += truth->submission->spec.rerunnable ? 1 : 0;
  for (Truth* truth : befall(*batch)) truth->requeued = true;
  batch->requeuing = batch->may_stray = true;
  world_.one_in(2) ? signal(*batch) : end(*batch);
}

void Site::kill_a_job() {
  if (Batch* batch = any_batch()) {
    befall(*batch);
    end(*batch);
  }
}

void Site::delete_a_job() {
  if (Batch* batch = any_batch()) {
    befall(*batch);
    batch->cancelled = true;
    signal(*batch);
  }
}

// The wrapper's timekeeper does this on a host.
void Site::evict_a_job() {
  Batch* batch = any_batch();
  if (batch == nullptr || !is_host || batch->wrappers.empty() || !batch->wrappers.front().is_in_script) return;
  const bool evicted = world_.one_in(2);
  if (record(batch->directory, "stop", evicted ? "evicted" : "walltime") && evicted &&
      batch->truth->submission->spec.rerunnable) {
    ++batch->truth->starts_allowed;
  }
  signal(*batch);
}

void Site::hold_a_job() {
  Batch* batch = any_batch();
  if (batch == nullptr || batch->is_started || is_host) return;
  batch->held = !batch->held;
  referee_.copies_were_held = true;
}

void Site::suspend_a_job() {
  Batch* batch = any_batch();
  if (batch == nullptr || !batch->is_in_script() || batch->signalled || is_host) return;
  world_.trace("{}: {} is suspended or resumed", batch->directory, batch->id);
  batch->suspended = !batch->suspended;
  for (Truth* truth : befall(*batch)) truth->suspended = true;
}

}  // namespace cjs::simulation
