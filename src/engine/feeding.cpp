// Keeps the slots of a pack's runners in work, and moves work to where it is taken sooner.
#include <algorithm>

#include "engine/pack_pass.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

// It bounds the length of one pass.
constexpr std::int64_t kPlacedPerPass = 512;
// The core holds every job that it has offered in memory.
constexpr std::int64_t kMostEntrusted = 10'000;
constexpr Seconds kHostYieldsAfter = 60;

}  // namespace

// Runners would keep a host from jobs that come before theirs. So they are left to run out of work now and then.
bool PackPass::must_yield(std::size_t i) const {
  if (sites_[i].cluster->has_queue || sites_[i].census->oldest_runner > turn_.now.wall - kHostYieldsAfter) return false;
  const Backlogs::key_type own{-job_->priority, {job_->row.id.number, JobId::kPlain}, ""};
  return std::ranges::any_of(state_.placing.routed, [&](const auto& alike) {
    return alike.first[i] == Route::Verdict::yes && !alike.second.empty() && alike.second.begin()->first < own;
  });
}

race::Share PackPass::share_of(std::size_t i) {
  Site& site = sites_[i];
  const Cluster& cluster = *site.cluster;
  const Census& census = *site.census;
  if (!cluster.login.is_up) return {};
  const std::int64_t waiting = std::ssize(census.waiting_runners);
  const std::int64_t room = room_for_runners(i);
  const std::int64_t least = census.slots == 0 && work_.unstarted > 0 ? 1 : 0;
  const std::int64_t most = std::min(most_waiting(site), waiting + room);
  site.runners_wanted = std::min(std::max(site.is_on_probation ? 0 : race::runners_of_use(work_), least), most);
  const race::Pause* pause = cluster.pause_for(job_->row.id.number, "", turn_.now.steady);
  // After a setback, one job tries for all.
  const bool is_on_trial =
      site.is_on_probation || (cluster.pauses.jobs.contains(job_->row.id.number) && !census.offers.empty());
  const std::int64_t coming = census.waiting_slots + std::max<std::int64_t>(0, site.runners_wanted - waiting);
  const bool is_behind = !parked_ && census.uncollected_jobs >= state_.packs->rule.most_uncollected;
  return {.is_open = site.packs && pause == nullptr && !is_on_trial && !is_behind &&
                     !census_.with_stopping_runner.contains(cluster.login.copies_directory) &&
                     census.slots + coming > 0 && !must_yield(i),
          .slots = census.slots,
          .busy_slots = census.busy_slots,
          .coming_slots = coming,
          .offers = std::ssize(census.offers),
          .offered_jobs = census.offered_jobs,
          .pace_ms = work_.pace_ms};
}

// After `cjs sync`, no more than its runners are sure to get through.
bool PackPass::has_all_it_can_do(std::size_t i) const {
  const Site& site = sites_[i];
  const std::int64_t runners = site.census->slots + std::ssize(site.census->waiting_runners) + room_for_runners(i);
  return shares_[i].offered_jobs >= std::min(runners * jobs_per_runner(site), kMostEntrusted);
}

std::int64_t PackPass::bundle_size(const Site& site, std::int64_t number) const {
  const std::int64_t most = state_.packs->rule.most_in_bundle;
  if (site.cluster->pauses.jobs.contains(number) || !can_bundle(*state_.jobs.spec(number))) return 1;
  if (!parked_) return pack_.pace_of == number ? race::bundle_size(work_, waiting_, most) : 1;
  const std::int64_t slots = std::ssize(sites_) * site.cluster->config->max_allocations;
  return std::clamp<std::int64_t>(std::min(jobs_per_runner(site) / 3, work_.unstarted / slots / 2), 1, most);
}

// Makes records for as many as it takes.
std::vector<JobId> PackPass::take_jobs(JobTable::Edit& change, std::int64_t most) {
  std::vector<JobId> ids;
  const auto has_arrays_files = [&](JobId id) { return owner_of_snapshot(change.job(id)).is_array(); };
  while (!backlog_.empty() && std::ssize(ids) < most) {
    const JobId id = backlog_.front();
    if (!ids.empty() && (id.number != ids[0].number || !has_arrays_files(id) || !has_arrays_files(ids[0]))) break;
    if (id.is_array()) {
      const std::int64_t left = subjobs_to_place(change.job(id));
      const std::int64_t count = std::min(left, most - std::ssize(ids));
      for (std::int64_t made = 0; made < count; ++made) ids.push_back(change.next_subjob(id));
      if (count < left) break;
    } else if (!id.is_subjob() || !must_await_siblings(state_, id, 0)) {
      ids.push_back(id);
    }
    backlog_.pop_front();
  }
  std::ranges::sort(ids);
  return ids;
}

std::int64_t PackPass::make_offer(const Site& site) {
  std::vector<Token> tokens;
  turn_.edit([&](JobTable::Edit& change) {
    for (const JobId id : take_jobs(change, bundle_size(site, backlog_.front().number)))
      tokens.push_back({id, change.job(id).race.last_serial + 1});
    if (tokens.empty()) return;
    race::Place place = place_on(turn_, *site.cluster, tokens[0], true);
    place.pack = key_;
    place.is_bundled = tokens.size() > 1;
    for (const Token token : tokens) change.apply(token.job, place);
    if (place.is_bundled) state_.bundles[name_of_copy(place.directory)].members = tokens;
  });
  state_.unprepared.insert(tokens.begin(), tokens.end());
  return std::ssize(tokens);
}

// Without runners a cluster needs one offer, to get any; with some in its queue, none.
std::vector<race::Share> PackPass::bare_needs() const {
  std::vector<race::Share> shares = shares_;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    race::Share& share = shares[i];
    share.coming_slots = share.slots == 0 && share.coming_slots > 0 && sites_[i].census->waiting_runners.empty();
    share.is_open = race::next_to_feed({share}, false).has_value();
  }
  return shares;
}

void PackPass::feed() {
  for (std::int64_t placed = 0; !backlog_.empty() && placed < kPlacedPerPass;) {
    for (std::size_t i = 0; parked_ && i < shares_.size(); ++i)
      shares_[i].is_open = shares_[i].is_open && !has_all_it_can_do(i);
    // Or it would be moved there at once.
    auto next = race::next_to_feed(bare_needs(), false);
    if (!next) next = race::next_to_feed(shares_, parked_);
    if (!next) return;
    const Site& site = sites_[*next];
    const std::int64_t number = backlog_.front().number;
    if (site.cluster->pause_for(number, "", turn_.now.steady) != nullptr) {
      shares_[*next].is_open = false;
      continue;
    }
    const std::int64_t jobs = make_offer(site);
    if (site.cluster->pauses.jobs.contains(number)) shares_[*next].is_open = false;
    ++shares_[*next].offers;
    shares_[*next].offered_jobs += jobs;
    waiting_ -= jobs;
    placed += jobs;
  }
}

void PackPass::move_offers() {
  std::vector<race::Share> shares = bare_needs();
  std::int64_t on_their_way = 0;
  for (std::size_t i = 0; i < sites_.size(); ++i) {
    const Site& site = sites_[i];
    if (site.cluster->login.is_up) on_their_way += site.census->withdrawing;
    // A cluster that does not pack, and has nothing to do, is as good as an idle slot.
    if (site.takes_unpacked && loads_[i].waiting == 0 && race::fits(shape(), loads_[i]) &&
        site.cluster->pause_for(job_->row.id.number, job_->route_key, turn_.now.steady) == nullptr)
      shares[i] = {.is_open = true, .slots = 1};
  }
  const std::vector<std::int64_t> moved = race::offers_to_move(shares, on_their_way);
  for (std::size_t i = 0; i < sites_.size(); ++i) {
    // Not in the second in which it was placed, so that nothing can go to and fro without a break.
    const auto& offers = sites_[i].census->offers;
    std::int64_t count = 0;
    for (auto offer = offers.rbegin(); offer != offers.rend() && count < moved[i]; ++offer) {
      if (state_.copy(offer->front())->allocation.placed_at == turn_.now.wall) continue;
      withdraw(*offer);
      ++count;
    }
  }
}

}  // namespace cjs::engine
