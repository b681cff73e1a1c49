// Gives each pack runners on all its clusters, keeps their slots in work, and moves work to where it is taken sooner.
// A packed job has one copy at a time: it is the runners that race.
#include <algorithm>
#include <utility>

#include "engine/packs.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

// These bound the length of one pass.
constexpr std::int64_t kBacklogRead = 512;
constexpr std::int64_t kPlacedPerPass = 512;
constexpr std::size_t kLikenessesKept = 5000;
constexpr Seconds kShortRun = 60;
constexpr int kFruitlessRunners = 3;
// The core holds every job that it has offered in memory.
constexpr std::int64_t kMostEntrusted = 10'000;
constexpr Seconds kHostYieldsAfter = 60;

Pack* pack_of_copy(State& state, const race::Copy& copy) {
  const auto found = state.packs->open.find(copy.allocation.pack);
  return found == state.packs->open.end() ? nullptr : &found->second;
}

// What to allow for a job when nobody will be there to make up for a wrong guess.
Milliseconds cautious_pace(const Pack& pack, Seconds walltime) {
  const Milliseconds whole = walltime > 0 ? 1000 * walltime : 10'000;
  return pack.pace_ms > 0 ? std::min(3 * pack.pace_ms, whole) : whole;
}

class PackPass {
 public:
  PackPass(Turn& turn, const std::string& key, Pack& pack, PackCensus& census, std::vector<race::Load>& loads)
      : turn_(turn), state_(turn.state), key_(key), pack_(pack), census_(census), loads_(loads) {}

  // False once nothing is left of the pack.
  bool run() {
    read_backlog();
    if (const auto id = backlog_.empty() ? census_.sample : backlog_.front()) job_ = *state_.jobs.find(*id);
    for (const ClusterConfig& config : state_.configuration.config->clusters) add_site(state_.cluster(config.name));
    // Those of entries that have left the configuration.
    for (auto& [entry, census] : census_.on) {
      if (std::ranges::count(sites_, &census, &Site::census) == 0 && has_stood(turn_)) withdraw_all(census);
    }
    if (!job_) return !census_.on.empty();
    for (std::size_t i = 0; i < sites_.size(); ++i) shares_.push_back(share_of(i));
    feed();
    if (backlog_.empty() && !parked_) move_offers();
    for (std::size_t i = 0; i < sites_.size(); ++i) adjust_runners(i);
    return true;
  }

 private:
  struct Site {
    Cluster* cluster;
    Pack::Site* known;
    Census* census;
    bool packs = false;
    bool takes_unpacked = false;
    bool is_on_probation = false;  // it gets no more until what it has has run, and that takes a runner
    std::int64_t runners_wanted = 0;
  };

  Seconds walltime_on(const Site& site) const { return std::max(job_->row.walltime, site.known->default_walltime); }
  race::Candidate shape() const { return shape_of(*job_, turn_.now.wall); }

  Seconds placed_at(Token token) const { return state_.copy(token)->allocation.placed_at; }

  // How many of its runners may wait.
  std::int64_t most_waiting(const Site& site) const {
    const Census& census = *site.census;
    if (site.known->fruitless_runners > 1) return 1;
    if (!site.cluster->has_queue) return INT64_MAX;
    const Seconds waited =
        census.waiting_runners.empty() ? 0 : turn_.now.wall - placed_at(census.waiting_runners.back());
    const std::int64_t most = site.cluster->config->max_allocations;
    return parked_ ? most : std::min(most, race::most_waiting_runners(census.slots, waited));
  }

  void read_backlog() {
    if (pack_.backlog.empty()) return;
    for (const JobId id : state_.store.backlog_head(pack_.backlog, kBacklogRead)) {
      waiting_ += id.is_array() ? subjobs_to_place(*state_.jobs.find(id)) : 1;
      // Subjobs that have come back go before the rest of their array.
      const bool has_come_back = !backlog_.empty() && backlog_.back() == JobId{id.number, JobId::kWholeArray};
      backlog_.insert(backlog_.end() - (has_come_back ? 1 : 0), id);
    }
    work_ = {.unstarted = waiting_, .pace_ms = pack_.pace_ms};
  }

  void withdraw(const std::vector<Token>& tokens) {
    turn_.edit([&](JobTable::Edit& change) {
      for (const Token token : tokens) change.apply(token.job, race::GiveUp{token.serial});
    });
  }

  void withdraw_all(Census& census) {
    for (const std::vector<Token>& offer : census.offers) withdraw(offer);
    withdraw(census.next_in_bundles);
    withdraw(census.waiting_runners);
    dismiss_halted(census);
    census = {.withdrawing = census.withdrawing + std::ssize(census.offers)};
  }

  // One may be at work after all. So this waits until it can have nothing to run, of ours or of another copy of the
  // store, and nothing is offered there until it has gone.
  void dismiss_halted(const Census& census) {
    for (const JobId id : census.halted_runners) {
      if (census.wanted_directories == 0 && !state_.jobs.active().at(id).race.is_shared)
        turn_.apply(id, race::Delete{});
    }
  }

  // Offers that were made before the site's default was known say nothing of the time that they need.
  void learn_from_runners(const Cluster& cluster, Pack::Site& known, Census& census) {
    if (!census.has_ready_offer) known.fruitless_runners = 0;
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

  void add_site(Cluster& cluster) {
    const auto census = census_.on.find(cluster.key);
    Site site{&cluster, &pack_.sites[cluster.key],
              census != census_.on.end() ? &census->second : &empty_.emplace_back()};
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
    if (cluster.login.is_up) {
      work_.slots += counted.slots;
      work_.idle_slots += std::max<std::int64_t>(0, counted.slots - counted.busy_slots);
    }
    sites_.push_back(site);
  }

  // On a host, given a free slot.
  bool would_start(const race::Load& load, const Cluster& host) const {
    return host.use != HostUse::taken &&
           race::fits(shape(), {.room = 1, .open_seconds = load.open_seconds, .rerunnable_only = load.rerunnable_only});
  }

  // Runners would keep a host from jobs that come before theirs. So they are left to run out of work now and then.
  bool must_yield(std::size_t i) const {
    if (sites_[i].cluster->has_queue || sites_[i].census->oldest_runner > turn_.now.wall - kHostYieldsAfter)
      return false;
    const Backlogs::key_type own{-job_->priority, {job_->row.id.number, JobId::kPlain}, ""};
    return std::ranges::any_of(state_.placing.routed, [&](const auto& alike) {
      return alike.first[i] == Route::Verdict::yes && !alike.second.empty() && alike.second.begin()->first < own;
    });
  }

  // How many more it may be given.
  std::int64_t room_for_runners(std::size_t i) const {
    const Cluster& cluster = *sites_[i].cluster;
    const race::Load& load = loads_[i];
    if (!race::fits(shape(), load) || cluster.pause_for(0, job_->route_key, turn_.now.steady) != nullptr) return 0;
    return !load.free_cpus ? load.room : job_->is_exclusive ? 1 : *load.free_cpus / shape().cpus;
  }

  // Of a runner's spare time, a quarter may be left over when no offer fits any more.
  std::int64_t jobs_per_runner(const Site& site) const {
    return std::max<std::int64_t>(1, 750 * site.known->most_spare / cautious_pace(pack_, walltime_on(site)));
  }

  race::Share share_of(std::size_t i) {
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
    return {.is_open = site.packs && pause == nullptr && !is_on_trial && !census.is_stopping_runner &&
                       census.slots + coming > 0 && !must_yield(i),
            .slots = census.slots,
            .busy_slots = census.busy_slots,
            .coming_slots = coming,
            .offers = std::ssize(census.offers),
            .offered_jobs = census.offered_jobs};
  }

  // After `cjs sync`, no more than its runners are sure to get through.
  bool has_all_it_can_do(std::size_t i) const {
    const Site& site = sites_[i];
    const std::int64_t runners = site.census->slots + std::ssize(site.census->waiting_runners) + room_for_runners(i);
    return shares_[i].offered_jobs >= std::min(runners * jobs_per_runner(site), kMostEntrusted);
  }

  std::int64_t bundle_size(const Site& site, std::int64_t number) const {
    const std::int64_t most = state_.packs->rule.most_in_bundle;
    if (site.cluster->pauses.jobs.contains(number) || !can_bundle(*state_.jobs.spec(number))) return 1;
    if (!parked_) return pack_.pace_of == number ? race::bundle_size(work_, waiting_, most) : 1;
    const std::int64_t slots = std::ssize(sites_) * site.cluster->config->max_allocations;
    return std::clamp<std::int64_t>(std::min(jobs_per_runner(site) / 3, work_.unstarted / slots / 2), 1, most);
  }

  // Makes records for as many as it takes.
  std::vector<JobId> take_jobs(JobTable::Edit& change, std::int64_t most) {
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

  std::int64_t make_offer(const Site& site) {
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
  std::vector<race::Share> bare_needs() const {
    std::vector<race::Share> shares = shares_;
    for (std::size_t i = 0; i < shares.size(); ++i) {
      race::Share& share = shares[i];
      share.coming_slots = share.slots == 0 && share.coming_slots > 0 && sites_[i].census->waiting_runners.empty();
      share.is_open = race::next_to_feed({share}, false).has_value();
    }
    return shares;
  }

  void feed() {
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

  void move_offers() {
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

  bool lacks_short_runner(const Site& site) {
    const Census& census = *site.census;
    if (census.has_short_waiting || census.waiting_runners.empty() || site.runners_wanted == 0) return false;
    if (parked_ || !site.cluster->has_queue || census.job_walltime == 0) return false;
    const Seconds left = placed_at(census.waiting_runners.back()) + race::kShortRunnerAfterSeconds - turn_.now.wall;
    return !turn_.waits_until(turn_.now.steady + 1000 * left);
  }

  void adjust_runners(std::size_t i) {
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
    const std::int64_t kept = work_.unstarted == 0 ? 0
                              : parked_            ? waiting
                                                   : of_use + (census.has_short_waiting ? 1 : 0);
    const bool adds_short =
        waiting <= kept && waiting < most_waiting(site) && room_for_runners(i) > 0 && lacks_short_runner(site);
    if (adds_short) wanted = std::max(wanted, waiting + 1);
    if (waiting > kept) withdraw({census.waiting_runners.begin(), census.waiting_runners.end() - kept});
    if (work_.unstarted == 0) dismiss_halted(census);
    if (!census.has_ready_offer || census.withdrawing > 0) return;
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

  Turn& turn_;
  State& state_;
  const std::string& key_;
  Pack& pack_;
  PackCensus& census_;
  const bool parked_ = state_.placing.parked;
  std::deque<JobId> backlog_;
  std::int64_t waiting_ = 0;  // in the backlog
  std::optional<Job> job_;    // any one of them
  race::Workload work_;
  std::deque<Census> empty_;
  // For each cluster of the configuration, in its order.
  std::vector<race::Load>& loads_;
  std::vector<Route> routes_;
  std::vector<Site> sites_;
  std::vector<race::Share> shares_;
};

}  // namespace

void consider_packing(Turn& turn, const Job& first) {
  State& state = turn.state;
  Packs& packs = *state.packs;
  if (first.packing == Packing::never || !first.preferred_cluster.empty()) return;
  const std::string key = pack_of(first.backlog);
  if (!packs.open.contains(key)) {
    const auto seen = packs.short_runs.find(first.likeness + first.route_key);
    const bool is_short = first.packing == Packing::at_once || first.row.walltime > 0 ||
                          (seen != packs.short_runs.end() && seen->second >= packs.rule.short_runs_seen);
    const auto packs_it = [&](const ClusterConfig& config) {
      return config.pack_up_to >= std::max<Seconds>(first.row.walltime, 1);
    };
    if (!is_short || std::ranges::none_of(state.configuration.config->clusters, packs_it)) return;
    std::int64_t waiting = std::ranges::count_if(state.jobs.active(), [&](const auto& one) {
      const Job& job = one.second;
      return job.row.state == JobState::waiting && job.packing == first.packing && job.likeness == first.likeness &&
             job.route_key == first.route_key && job.backlog.empty();
    });
    for (const JobId id : state.store.backlog_head(first.backlog, packs.rule.fewest_jobs))
      waiting += id.is_array() ? subjobs_to_place(*state.jobs.find(id)) : 1;
    if (waiting < packs.rule.fewest_jobs || !has_packable_request(*state.jobs.spec(first.row.id.number))) return;
  }
  packs.open[key].backlog = first.backlog;
}

bool packs_on(Turn& turn, Pack& pack, const Job& job, Cluster& cluster) {
  State& state = turn.state;
  const ClusterConfig& config = *cluster.config;
  Pack::Site& site = pack.sites[cluster.key];
  // A site that reads a job's variables would see only its runner's.
  if (pack.is_long || config.pack_up_to < std::max<Seconds>(job.row.walltime, 1) ||
      site.unpacked_until > turn.now.steady || !config.scheduler_variables.empty())
    return false;
  if (cluster.has_queue && !state.configuration.config->unattended_start && !state.placing.parked) return false;
  learn_limits(state, job, cluster, site);
  // Until a runner has told the site's default, each runs one job, and only the core can send more.
  const bool needs_core = job.row.walltime == 0 && site.default_walltime == 0 && site.has_time_limit;
  return site.most_spare > 0 && !(needs_core && state.placing.parked);
}

void place_packs(Turn& turn) {
  State& state = turn.state;
  auto& open = state.packs->open;
  std::map<std::string, PackCensus> census = take_census(state, turn.now.wall);
  for (const auto& [key, counted] : census) {
    if (open.contains(key)) continue;
    // It is the last core's, and its backlog may have been routed already.
    open.try_emplace(key);
    for (const std::string& name : state.store.backlogs()) {
      if (pack_of(name) == key) open[key].backlog = name;
    }
  }
  if (open.empty()) return;
  std::vector<race::Load> loads = current_loads(state, turn.now);
  for (auto pack = open.begin(); pack != open.end();) {
    const bool goes_on = PackPass(turn, pack->first, pack->second, census[pack->first], loads).run();
    pack = goes_on ? std::next(pack) : open.erase(pack);
  }
}

Seconds default_walltime(State& state, const race::Copy& copy) {
  Pack* pack = pack_of_copy(state, copy);
  return pack == nullptr ? 0 : pack->sites[copy.allocation.entry].default_walltime;
}

Offer offer_for(State& state, const Task& task) {
  const race::Copy& copy = *state.copy(task.token);
  const Seconds walltime = std::max(state.jobs.active().at(task.token.job).row.walltime, default_walltime(state, copy));
  const JobId id = task.token.job;
  const std::int64_t rank =
      copy.allocation.placed_at * kMaxSubjobs + (id.is_subjob() ? id.index : id.number) % kMaxSubjobs;
  Offer offer{copy.allocation.pack, rank, walltime};
  if (Pack* pack = pack_of_copy(state, copy); pack != nullptr && walltime > 0) {
    const Seconds rest = (std::ssize(served_by(state, task)) - 1) * cautious_pace(*pack, walltime) / 1000;
    const Seconds spare = state.placing.parked ? pack->sites[copy.allocation.entry].most_spare : 0;
    offer.seconds += std::min(rest, std::max(spare, race::kLeastSpareSeconds) / 2);
  }
  return offer;
}

void count_start(Turn& turn, const race::Copy& copy) {
  Pack* pack = pack_of_copy(turn.state, copy);
  if (pack == nullptr) return;
  Pack::Site& site = pack->sites[copy.allocation.entry];
  site.judged_runners = turn.state.packs->last_runner;
  site.fruitless_runners = 0;
}

void count_short_run(State& state, const Job& job, const race::Exit& exit) {
  // One that failed may have been meant to take a day.
  if (job.packing != Packing::once_seen_short || (exit.status != 0 && exit.seconds <= kShortRun)) return;
  auto& short_runs = state.packs->short_runs;
  if (short_runs.size() > kLikenessesKept) short_runs.clear();
  std::int64_t& count = short_runs[job.likeness + job.route_key];
  count = exit.seconds <= kShortRun ? count + 1 : 0;
}

// Nodes count whole seconds, so a few quick jobs only show that more can be tried.
void count_pace(State& state, const Job& job, const race::Copy& copy, std::int64_t jobs, Seconds seconds) {
  Pack* pack = pack_of_copy(state, copy);
  if (pack == nullptr || !copy.run.seen.exit || (copy.run.seen.exit->status != 0 && jobs <= 3)) return;
  const std::int64_t pace = (1000 * seconds + 250) / jobs + 1;
  const bool is_slower = pack->pace_of == job.row.id.number && pace > pack->pace_ms;
  if (is_slower && seconds == 0) return;
  pack->pace_ms = is_slower ? (pack->pace_ms + pace) / 2 : pace;
  pack->pace_of = job.row.id.number;
}

}  // namespace cjs::engine
