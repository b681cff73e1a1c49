// Where a pack stands on each cluster, and what is taken back from those that are not to have it.
#include "engine/pack_pass.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

// It bounds the length of one pass.
constexpr std::int64_t kBacklogRead = 512;
constexpr int kFruitlessRunners = 3;

}  // namespace

bool PackPass::run() {
  read_backlog();
  if (const auto id = backlog_.empty() ? census_.sample : backlog_.front()) job_ = *state_.jobs.find(*id);
  for (const ClusterConfig& config : state_.configuration.config->clusters) add_site(state_.cluster(config.name));
  // Those of entries that have left the configuration.
  for (auto& [entry, census] : census_.on) {
    if (std::ranges::count(sites_, &census, &Site::census) == 0 && has_stood(turn_)) withdraw_all(census);
  }
  if (!job_) return !census_.on.empty();
  for (const Site& site : sites_) notice_starving(site);
  for (std::size_t i = 0; i < sites_.size(); ++i) shares_.push_back(share_of(i));
  feed();
  if (backlog_.empty() && !parked_) move_offers();
  for (std::size_t i = 0; i < sites_.size(); ++i) {
    adjust_runners(i);
    tell_outlook(i);
  }
  return true;
}

Seconds PackPass::walltime_on(const Site& site) const {
  return std::max(job_->row.walltime, site.known->default_walltime);
}

race::Candidate PackPass::shape() const { return shape_of(*job_, turn_.now.wall); }

Seconds PackPass::placed_at(Token token) const { return state_.copy(token)->allocation.placed_at; }

void PackPass::read_backlog() {
  if (pack_.backlog.empty()) return;
  for (const JobId id : state_.store.backlog_head(pack_.backlog, kBacklogRead)) {
    waiting_ += id.is_array() ? subjobs_to_place(*state_.jobs.find(id)) : 1;
    // Subjobs that have come back go before the rest of their array.
    const bool has_come_back = !backlog_.empty() && backlog_.back() == JobId{id.number, JobId::kWholeArray};
    backlog_.insert(backlog_.end() - (has_come_back ? 1 : 0), id);
  }
  work_ = {.unstarted = waiting_, .pace_ms = pack_.pace_ms};
}

void PackPass::withdraw(const std::vector<Token>& tokens) {
  turn_.edit([&](JobTable::Edit& change) {
    for (const Token token : tokens) change.apply(token.job, race::GiveUp{token.serial});
  });
}

void PackPass::withdraw_all(Census& census) {
  for (const std::vector<Token>& offer : census.offers) withdraw(offer);
  withdraw(census.next_in_bundles);
  withdraw(census.waiting_runners);
  dismiss_halted(census);
  census = {.withdrawing = census.withdrawing + std::ssize(census.offers)};
}

// One may be at work after all. So this waits until it can have nothing to run, of ours or of another copy of the
// store, and nothing is offered there until it has gone.
void PackPass::dismiss_halted(const Census& census) {
  for (const JobId id : census.halted_runners) {
    const race::Race& race = state_.jobs.active().at(id).race;
    if (!race.is_shared && !census_.with_work.contains(parent_of(race.copies.front().run.directory)))
      turn_.apply(id, race::Delete{});
  }
}

// Offers that were made before the site's default was known say nothing of the time that they need.
void PackPass::learn_from_runners(const Cluster& cluster, Pack::Site& known, Census& census) {
  if (census.ready_offers == 0) known.fruitless_runners = 0;
  if (known.fruitless_runners >= kFruitlessRunners && census.busy_slots == 0)
    go_unpacked(turn_, key_, cluster, "since their allocations come to nothing");
  if (job_->row.walltime > 0) return;
  pack_.is_long = pack_.is_long || census.longest_run > cluster.config->pack_up_to;
  if (census.time_limit < 0) go_unpacked(turn_, key_, cluster, "since they name no walltime and it tells none");
  const Seconds walltime = std::max(census.time_limit, census.job_walltime);
  if (known.default_walltime != 0 || walltime <= 0) return;
  known.default_walltime = walltime;
  known.facts = 0;
  if (census.job_walltime == 0) withdraw_all(census);
}

void PackPass::add_site(Cluster& cluster) {
  const auto census = census_.on.find(cluster.key);
  Site site{&cluster, &pack_.sites[cluster.key], census != census_.on.end() ? &census->second : &empty_.emplace_back()};
  if (job_) {
    if (routes_.empty()) routes_ = routes_of(state_, *job_);
    if (sites_.empty() && !census_.on.empty()) pursue(turn_, routes_);
    learn_from_runners(cluster, *site.known, *site.census);
    const Route& route = routes_[sites_.size()];
    const Route::Verdict verdict = route.verdict;
    site.is_on_probation = verdict == Route::Verdict::unknown && route.is_distrusted;
    // While a cluster is in doubt, what it has stays there.
    if (verdict == Route::Verdict::unknown && !site.is_on_probation) {
      work_.unstarted += site.census->offered_jobs;
      return sites_.push_back(site);
    }
    site.packs = (verdict == Route::Verdict::yes || site.is_on_probation) && packs_on(turn_, pack_, *job_, cluster);
    site.takes_unpacked = verdict == Route::Verdict::yes && !site.packs;
  }
  if (!site.packs || (!cluster.has_queue && cluster.login.is_up && !would_start(loads_[sites_.size()], cluster))) {
    site.packs = false;
    withdraw_all(*site.census);
  }
  const Census& counted = *site.census;
  work_.unstarted += counted.offered_jobs + std::ssize(counted.next_in_bundles) + counted.withdrawing;
  withdrawing_ += counted.withdrawing;
  if (cluster.login.is_up) {
    work_.slots += counted.slots;
    work_.idle_slots += counted.idle_slots();
  }
  sites_.push_back(site);
}

// On a host, given a free slot.
bool PackPass::would_start(const race::Load& load, const Cluster& host) const {
  return host.use != HostUse::taken &&
         race::fits(shape(), {.room = 1, .open_seconds = load.open_seconds, .rerunnable_only = load.rerunnable_only});
}

}  // namespace cjs::engine
