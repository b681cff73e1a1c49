// Gives waiting jobs the copies that there is room for, and ends those that every cluster refuses.
// A pass visits no backlog whose clusters are all full, so thousands of different requests can wait.
#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/packs.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

// These bound the length of one pass.
constexpr std::int64_t kJobsPerPass = 500;
constexpr int kRoutedPerPass = 100;
constexpr std::int64_t kPausedJobsPassedOver = 10'000;
// How long after the last qsub jobs count as still arriving.
constexpr Milliseconds kBurst = 250;
constexpr Milliseconds kPursuitEvery = 10'000;
constexpr Seconds kStrandedSurveyEvery = 300;

void read_changed_backlogs(State& state) {
  State::Placing& placing = state.placing;
  placing.changed_backlogs.erase("");
  for (int count = 0; count < kJobsPerPass && !placing.changed_backlogs.empty(); ++count) {
    const auto found = placing.backlog_keys.try_emplace(*placing.changed_backlogs.begin()).first;
    auto& [name, key] = *found;
    placing.changed_backlogs.erase(name);
    placing.unrouted.erase(key);
    for (auto& [verdicts, backlogs] : placing.routed) backlogs.erase(key);
    if (const std::vector<JobId> head = state.store.backlog_head(name, 1); head.empty()) {
      placing.backlog_keys.erase(found);
    } else {
      const Job job = *state.jobs.find(head[0]);
      placing.unrouted[key = {-job.priority, head[0], name}] = {job.route_key, shape_of(job, 0)};
    }
  }
}

Verdicts verdicts_of(const std::vector<Route>& routes) {
  Verdicts verdicts(routes.size());
  std::ranges::transform(routes, verdicts.begin(), &Route::verdict);
  return verdicts;
}

bool is_in_race(Route::Verdict verdict) { return verdict == Route::Verdict::yes || verdict == Route::Verdict::unknown; }

class Pass {
 public:
  explicit Pass(Turn& turn)
      : turn_(turn), state_(turn.state), placing_(state_.placing), loads_(current_loads(state_, turn.now)) {
    for (const ClusterConfig& config : state_.configuration.config->clusters) {
      if (loads_[clusters_.size()].room > 0) with_room_.push_back(clusters_.size());
      clusters_.push_back(&state_.cluster(config.name));
    }
  }

  void run() {
    read_changed_backlogs(state_);
    const bool pursues_all = turn_.now.steady >= placing_.next_pursuit;
    if (pursues_all) {
      placing_.next_pursuit = turn_.now.steady + kPursuitEvery;
      Backlogs& stranded = placing_.routed[nowhere_];
      for (int count = 0; count < kRoutedPerPass && !stranded.empty(); ++count)
        placing_.unrouted.insert(stranded.extract(stranded.begin()));
    }
    for (int count = 0; count < kRoutedPerPass && !placing_.unrouted.empty(); ++count) route_next_backlog();
    std::erase_if(placing_.routed, [](const auto& alike) { return alike.second.empty(); });
    for (const auto& [verdicts, backlogs] : placing_.routed) consider_backlogs(verdicts, backlogs);
    for (const auto& [id, job] : state_.jobs.active()) consider_more_copies(job);
    std::vector<Route> pursued;
    for (std::size_t i = 0; i < pursued_.size(); ++i) {
      if (pursued_[i] != Route::Verdict::no) pursued.push_back({clusters_[i]->config->name, pursued_[i]});
    }
    if (pursues_all) pursue(turn_, pursued);

    std::ranges::stable_sort(entries_, {},
                             [](const Entry& entry) { return std::tuple(-entry.priority, entry.id.number); });
    std::vector<race::Candidate> candidates;
    candidates.reserve(entries_.size());
    for (const Entry& entry : entries_) candidates.push_back(entry.candidate);
    const bool burst = turn_.waits_until(placing_.last_submission + kBurst);
    commit(
        race::place(loads_, std::move(candidates), {turn_.now.wall, placing_.parked ? 1 : config().max_copies, burst}));
    placing_.wants_pass = placing_.wants_pass || !placing_.unrouted.empty() || !placing_.changed_backlogs.empty();
    placing_.is_placed = !placing_.wants_pass && placing_.refusing.empty() && !awaits_clusters(state_, pursued);
  }

 private:
  struct Entry {
    JobId id;  // an array's stands for its next subjob
    int priority;
    bool is_alone;  // there will be no second copy
    race::Candidate candidate;
  };

  const Config& config() const { return *state_.configuration.config; }

  Entry entry_for(const Job& job, const Verdicts& verdicts) {
    const auto possible = std::ssize(verdicts) - std::ranges::count(verdicts, Route::Verdict::no);
    Entry entry{job.row.id, job.priority, config().max_copies == 1 || possible == 1, shape_of(job, turn_.now.wall)};
    const auto is_preferred = [&](std::size_t i) { return clusters_[i]->config->name == job.preferred_cluster; };
    bool only_preferred = false;
    for (std::size_t i = 0; i < verdicts.size() && turn_.now.wall < job.eligible + job.preferred_for; ++i) {
      only_preferred =
          only_preferred || (is_preferred(i) && is_in_race(verdicts[i]) && clusters_[i]->login.trouble.empty());
    }
    for (const std::size_t i : with_room_) {
      const auto is_there = [&](const race::Copy& copy) {
        return copy.is_live() && copy.allocation.cluster == clusters_[i]->config->name;
      };
      if (verdicts[i] == Route::Verdict::yes && std::ranges::none_of(job.race.copies, is_there) &&
          (!only_preferred || is_preferred(i)) &&
          clusters_[i]->pause_for(job.row.id.number, job.route_key, turn_.now.steady) == nullptr) {
        entry.candidate.allowed.push_back(i);
      }
    }
    // With a cap, clusters that look alike take turns, or everyone's jobs would crowd the first few.
    if (auto& allowed = entry.candidate.allowed; config().max_copies > 0 && !allowed.empty())
      std::rotate(allowed.begin(), allowed.begin() + (job.row.id.number - 1) % std::ssize(allowed), allowed.end());
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live() || copy.is_held()) continue;
      ++entry.candidate.copies;
      entry.candidate.placed_at = std::min(entry.candidate.placed_at, copy.allocation.placed_at);
    }
    return entry;
  }

  void route_next_backlog() {
    auto backlog = placing_.unrouted.extract(placing_.unrouted.begin());
    const auto [priority, first_id, name] = backlog.key();
    const Job first = *state_.jobs.find(first_id);
    const std::vector<Route> routes = routes_of(state_, first);
    placing_.routed[verdicts_of(routes)].insert(std::move(backlog));
    consider_packing(turn_, first);
    if (verdicts_of(routes) != nowhere_) return pursue(turn_, routes);
    if (!is_refused(first)) return survey_again(turn_, routes, kStrandedSurveyEvery);
    for (const JobId id : state_.store.backlog_head(std::string(name), kJobsPerPass))
      start_refusing(*state_.jobs.find(id));
  }

  Verdicts where_unpacked(const Backlogs::key_type& key, Verdicts verdicts) {
    auto& packs = state_.packs->open;
    const auto pack = std::ranges::find(packs, std::get<2>(key),
                                        [](const auto& one) -> const std::string& { return one.second.backlog; });
    if (pack == packs.end()) return verdicts;
    const Job first = *state_.jobs.find(std::get<1>(key));
    for (const std::size_t i : with_room_) {
      if (verdicts[i] == Route::Verdict::yes && packs_on(turn_, pack->second, first, *clusters_[i]))
        verdicts[i] = Route::Verdict::not_now;
    }
    return verdicts;
  }

  // They come in the order of their first jobs, so the clusters' room is filled from the first few that fit.
  void consider_backlogs(const Verdicts& verdicts, const Backlogs& backlogs) {
    for (std::size_t i = 0; i < pursued_.size(); ++i) {
      if (pursued_[i] != Route::Verdict::unknown && is_in_race(verdicts[i])) pursued_[i] = verdicts[i];
    }
    std::vector<std::size_t> to_fill = with_room_;
    std::erase_if(to_fill, [&](std::size_t i) { return verdicts[i] != Route::Verdict::yes; });
    std::int64_t all_room = 0;
    for (const std::size_t i : to_fill) all_room += loads_[i].room;
    std::vector<std::int64_t> offers(loads_.size());
    for (const auto& [key, backlog] : backlogs) {
      if (to_fill.empty()) return;
      const Verdicts unpacked = where_unpacked(key, verdicts);
      // The pack comes first there.
      std::erase_if(to_fill, [&](std::size_t i) { return unpacked[i] != verdicts[i] && !clusters_[i]->has_queue; });
      std::int64_t room = 0;
      std::vector<const Cluster*> open;
      for (const std::size_t i : to_fill) {
        if (unpacked[i] != verdicts[i] || !race::fits(backlog.shape, loads_[i]) ||
            clusters_[i]->pause_for(0, backlog.route_key, turn_.now.steady) != nullptr)
          continue;
        room += loads_[i].room;
        open.push_back(clusters_[i]);
      }
      const std::size_t before = entries_.size();
      if (room > 0) add_jobs(std::string(std::get<2>(key)), unpacked, open, std::min(room, kJobsPerPass));
      if (entries_.size() == before) continue;
      for (const std::size_t i : entries_[before].candidate.allowed) {
        if (++offers[i] >= std::min(all_room, kJobsPerPass)) std::erase(to_fill, i);
      }
    }
  }

  void add_jobs(const std::string& name, const Verdicts& verdicts, const std::vector<const Cluster*>& open,
                std::int64_t room) {
    const bool has_paused_jobs =
        std::ranges::any_of(open, [](const Cluster* one) { return !one->pauses.jobs.empty(); });
    std::set<std::int64_t> trying_again;
    for (const JobId id : state_.store.backlog_head(name, room + (has_paused_jobs ? kPausedJobsPassedOver : 0))) {
      const auto takes_it = [&](const Cluster* one) {
        return one->pause_for(id.number, "", turn_.now.steady) == nullptr;
      };
      // After a setback, one subjob tries for all.
      const bool is_trial =
          std::ranges::all_of(open, [&](const Cluster* one) { return one->pauses.jobs.contains(id.number); });
      if (std::ranges::none_of(open, takes_it) || (is_trial && !trying_again.insert(id.number).second)) continue;
      if (id.is_subjob() && must_await_siblings(state_, id, subjobs_offered_[id.number]++)) continue;
      const Job job = *state_.jobs.find(id);
      const std::int64_t count = std::min(room, job.array && !is_trial ? subjobs_to_place(job) : 1);
      entries_.insert(entries_.end(), static_cast<std::size_t>(count), entry_for(job, verdicts));
      if ((room -= count) == 0) break;
    }
  }

  void consider_more_copies(const Job& job) {
    if (job.runner || !job.race.is_open() || !job.race.has_live_copy() || !is_eligible(job, turn_.now.wall)) return;
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live()) continue;
      if (copy.is_packed()) return;
      // More copies would only start to wait at their gates: this one is about to start, or cannot be revoked.
      const Cluster* cluster = state_.cluster_of(copy);
      const bool is_up = cluster != nullptr && cluster->login.is_up;
      if (is_up ? !cluster->has_queue || copy.run.claimed_at != 0 : copy.serial == job.race.holder) return;
      if (copy.unwanted || (placing_.parked && !copy.is_held())) return;
    }
    if (std::ranges::count_if(job.race.copies, &race::Copy::is_live) == std::ssize(loads_)) return;
    const std::vector<Route> routes = routes_of(state_, job);
    if (pursued_keys_.insert(job.route_key).second) pursue(turn_, routes);
    if (Entry entry = entry_for(job, verdicts_of(routes)); !entry.candidate.allowed.empty())
      entries_.push_back(std::move(entry));
  }

  // For a job that no cluster takes now. It waits if one of its own is missing, or if it is only the configuration or a
  // survey that has changed its mind.
  bool is_refused(const Job& job) {
    const Entries& accepted = state_.accepted_under(job);
    const Entries& now = *state_.configuration.entries;
    if (!state_.configuration.error.empty() || !missing_clusters(accepted, now).empty()) return false;
    return !job.race.refusals.empty() || (!job.had_route && accepted.digest == now.digest);
  }

  void start_refusing(const Job& job) {
    const JobId id = job.row.id;
    if (job.is_finished() || (job.array && job.array->live > 0)) return;
    const std::string reason = "No cluster takes the job:\n" + reasons_against(routes_of(state_, job));
    if (placing_.at_the_prompt.contains(id.number)) return refuse(turn_, id, reason);
    if (!placing_.refusing.insert(id).second) return;
    turn_.output.commands.push_back({"", WriteRefusal{id, state_.jobs.spec(id.number), config().server, reason}});
  }

  void commit(const std::vector<race::Placement>& placements) {
    std::vector<std::pair<Token, Cluster*>> placed;
    turn_.edit([&](JobTable::Edit& change) {
      for (const race::Placement& placement : placements) {
        Entry& entry = entries_[placement.candidate];
        if (entry.id.is_array()) entry.id = change.next_subjob(entry.id);
        Cluster& cluster = *clusters_[placement.cluster];
        const Token token{entry.id, change.job(entry.id).race.last_serial + 1};
        const bool unattended = config().unattended_start || placing_.parked || entry.is_alone;
        change.apply(entry.id, place_on(turn_, cluster, token, unattended));
        placed.emplace_back(token, &cluster);
      }
    });
    // In the order of the plan, which is the order that they are to queue in.
    for (const auto& [token, cluster] : placed) {
      if (const auto pause = cluster->pauses.jobs.find(token.job.number); pause != cluster->pauses.jobs.end())
        pause_job(turn_, *cluster, token.job.number, std::string(pause->second.reason));
      state_.unprepared.insert(token);
      enqueue(turn_, *cluster, {token, race::Action::prepare});
    }
  }

  Turn& turn_;
  State& state_;
  State::Placing& placing_;
  // For each cluster of the configuration, in its order.
  std::vector<race::Load> loads_;
  std::vector<Cluster*> clusters_;
  const Verdicts nowhere_ = Verdicts(loads_.size(), Route::Verdict::no);
  Verdicts pursued_ = nowhere_;  // the most doubtful of any backlog that may go there

  std::vector<std::size_t> with_room_;
  std::vector<Entry> entries_;
  std::set<std::string> pursued_keys_;
  std::map<std::int64_t, std::int64_t> subjobs_offered_;  // by array
};

}  // namespace

race::Candidate shape_of(const Job& job, Seconds now) {
  return {.placed_at = now,
          .cpus = std::max<std::int64_t>(job.row.cpus, 1),
          .walltime = job.row.walltime,
          .rerunnable = job.race.rerunnable,
          .is_exclusive = job.is_exclusive};
}

race::Place place_on(Turn& turn, Cluster& cluster, Token token, bool unattended) {
  const State& state = turn.state;
  ++cluster.copies;
  const std::string name = new_copy_name(state.store_id, token, state.lineage.epoch);
  return {cluster.config->name, cluster.login.copies_directory + "/" + name, unattended, turn.now.wall, cluster.key};
}

// One that qrerun has brought back is beyond what its array counted on.
bool must_await_siblings(State& state, JobId subjob, std::int64_t offered) {
  const auto limit = state.jobs.spec(subjob.number)->array->max_running;
  const auto has_place = [&](const auto& other) {
    return other.first.number == subjob.number && !other.second.is_finished() && other.second.race.has_live_copy();
  };
  return limit && std::ranges::count_if(state.jobs.active(), has_place) + offered >= *limit;
}

void place_jobs(Turn& turn) {
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) {
      if (!turn.state.placing.parked) break;
      if (job.race.is_open() && (!job.race.unattended || job.race.copies.size() > 1)) change.apply(id, race::Park{});
    }
  });
  Pass(turn).run();
  place_packs(turn);
}

void refuse(Turn& turn, JobId id, const std::string& reason) {
  State& state = turn.state;
  const auto job = state.jobs.find(id);
  if (!job || job->backlog.empty() || (job->array && job->array->live > 0)) return;
  const bool is_told_at_prompt = state.placing.at_the_prompt.contains(id.number);
  turn.edit([&](JobTable::Edit& change) {
    if (is_told_at_prompt) change.suppress_notices();
    change.abort(id, Ending::refused, reason);
    // Subjobs are alike, but for their staged files: there is no need to ask again for each.
    const JobId array{id.number, JobId::kWholeArray};
    if (!id.is_subjob() || !state.jobs.spec(id.number)->stage_in.empty() || change.job(array).row.started != 0) return;
    change.job(array).race.refusals = job->race.refusals;
    if (is_told_at_prompt) change.abort(array, Ending::refused, reason);
  });
}

}  // namespace cjs::engine
