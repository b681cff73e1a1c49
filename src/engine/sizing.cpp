// How many runners a pack has on each cluster, how large they are, and how long they wait for work.
#include <algorithm>
#include <utility>

#include "engine/pack_pass.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

constexpr Milliseconds kStarvedFor = 10'000;

}  // namespace

void PackPass::notice_starving(const Site& site) const {
  const Census& census = *site.census;
  if (waiting_ > 0 && census.idle_slots() > census.ready_offers)
    site.known->starved_until = turn_.now.steady + kStarvedFor;
}

// How many of its runners may wait.
std::int64_t PackPass::most_waiting(const Site& site) const {
  const Census& census = *site.census;
  if (site.known->fruitless_runners > 1) return 1;
  if (!site.cluster->has_queue) return INT64_MAX;
  const Seconds waited = census.waiting_runners.empty() ? 0 : turn_.now.wall - placed_at(census.waiting_runners.back());
  const std::int64_t most = site.cluster->config->max_allocations;
  if (parked_) return most;
  if (census.slots > 0 && turn_.now.steady < site.known->starved_until)
    return std::min(most, std::ssize(census.waiting_runners));
  return std::min(most, race::most_waiting_runners(census.slots, waited));
}

// How many more it may be given.
std::int64_t PackPass::room_for_runners(std::size_t i) const {
  const Cluster& cluster = *sites_[i].cluster;
  const race::Load& load = loads_[i];
  if (!race::fits(shape(), load) || cluster.pause_for(0, job_->route_key, turn_.now.steady) != nullptr) return 0;
  return !load.free_cpus ? load.room : job_->is_exclusive ? 1 : *load.free_cpus / shape().cpus;
}

// Of a runner's spare time, a quarter may be left over when no offer fits any more.
std::int64_t PackPass::jobs_per_runner(const Site& site) const {
  return std::max<std::int64_t>(1, 750 * site.known->most_spare / cautious_pace(pack_, walltime_on(site)));
}

bool PackPass::lacks_short_runner(const Site& site) {
  const Census& census = *site.census;
  if (census.has_short_waiting || census.waiting_runners.empty() || site.runners_wanted == 0) return false;
  if (parked_ || !site.cluster->has_queue || census.job_walltime == 0) return false;
  const Seconds left = placed_at(census.waiting_runners.back()) + race::kShortRunnerAfterSeconds - turn_.now.wall;
  return !turn_.waits_until(turn_.now.steady + 1000 * left);
}

void PackPass::adjust_runners(std::size_t i) {
  const Site& site = sites_[i];
  Census& census = *site.census;
  if (!site.packs || !site.cluster->login.is_up) return;
  const std::int64_t waiting = std::ssize(census.waiting_runners);
  const Seconds lacking = census.offered_jobs * site.known->most_spare / jobs_per_runner(site) - census.spare;
  const std::int64_t for_sync = parked_ && lacking > 0 ? waiting + 1 + lacking / site.known->most_spare : 0;
  const std::int64_t most = site.cluster->config->max_allocations;
  // A place is kept for a short one.
  const bool keeps_place = !census.has_short_waiting && waiting + census.slots > 0 && site.cluster->has_queue &&
                           site.runners_wanted == most && most > 1;
  std::int64_t wanted =
      std::min(std::max(site.runners_wanted - (keeps_place ? 1 : 0), for_sync), waiting + room_for_runners(i));
  // They are let go later than they are asked for, so that a wavering pace costs no submissions.
  const race::Workload twice{2 * work_.unstarted, work_.pace_ms, work_.slots, work_.idle_slots};
  const std::int64_t of_use = std::max(wanted, race::runners_of_use(twice));
  const std::int64_t kept = work_.unstarted == 0 ? 0 : parked_ ? waiting : of_use + (census.has_short_waiting ? 1 : 0);
  const bool adds_short =
      waiting <= kept && waiting < most_waiting(site) && room_for_runners(i) > 0 && lacks_short_runner(site);
  if (adds_short) wanted = std::max(wanted, waiting + 1);
  if (waiting > kept) withdraw({census.waiting_runners.begin(), census.waiting_runners.end() - kept});
  // A withdrawal may be waiting for such a runner to go.
  if (work_.unstarted == withdrawing_) dismiss_halted(census);
  if (census.ready_offers == 0 || census.withdrawing > 0) return;
  const bool may_widen =
      site.cluster->has_queue && !parked_ && wanted > waiting && can_widen(*state_.jobs.spec(job_->row.id.number));
  for (std::int64_t count = waiting; count < wanted; ++count) {
    const bool is_short = count == waiting && (adds_short || waiting + census.slots == 0);
    const Seconds spare =
        parked_ || !site.cluster->has_queue
            ? site.known->most_spare
            : std::min(race::spare_seconds(work_, walltime_on(site), is_short), site.known->most_spare);
    // One that is no wider than a job always waits too.
    std::int64_t slots =
        may_widen && census.has_narrow_waiting && !is_short ? race::runner_slots(work_, shares_[i]) : 1;
    while (slots > 0 && !add_runner(turn_, *site.cluster, *job_, {key_, slots, walltime_on(site)}, spare)) slots /= 2;
    if (slots == 0) return go_unpacked(turn_, key_, *site.cluster, "since its queue allows no longer allocation");
    census.has_narrow_waiting = true;
    --loads_[i].room;
    if (auto& free = loads_[i].free_cpus) *free = job_->is_exclusive ? 0 : *free - shape().cpus;
  }
}

void PackPass::tell_outlook(std::size_t i) {
  using enum race::Outlook;
  const Site& site = sites_[i];
  // More of a loop's jobs may be submitted at any time, and an array's limit holds some back.
  const auto spec = state_.jobs.spec(job_->row.id.number);
  const bool is_last = work_.unstarted == 0 && spec->array && !spec->array->max_running;
  const race::Outlook outlook = is_last ? none : waiting_ > 0 && shares_[i].is_open ? more : open;
  const auto told = std::exchange(site.known->outlooks, {});
  for (const Token runner : site.census->working_runners) {
    site.known->outlooks[runner] = outlook;
    const race::Copy* copy = state_.copy(runner);
    if (copy != nullptr && outlook != (told.contains(runner) ? told.at(runner) : open))
      site.cluster->watch.outlooks[copy->run.directory] = outlook;
  }
}

}  // namespace cjs::engine
