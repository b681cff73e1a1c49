// Gives waiting jobs the copies that there is room for, and ends those that every cluster refuses.
// A pass costs little for a backlog that can go nowhere now, so thousands of different requests can wait.
#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/turn.hpp"
#include "model/lifecycle.hpp"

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

race::Candidate shape_of(const Job& job, Seconds now) {
  return {.placed_at = now,
          .cpus = std::max<std::int64_t>(job.row.cpus, 1),
          .walltime = job.row.walltime,
          .rerunnable = job.race.rerunnable};
}

void read_changed_backlogs(State& state) {
  State::Placing& placing = state.placing;
  placing.changed_backlogs.erase("");
  for (int count = 0; count < kJobsPerPass && !placing.changed_backlogs.empty(); ++count) {
    const auto found =
        placing.backlogs.try_emplace(placing.changed_backlogs.extract(placing.changed_backlogs.begin()).value()).first;
    auto& [name, backlog] = *found;
    placing.order.erase({-backlog.priority, backlog.first, name});
    const std::vector<JobId> head = state.store.backlog_head(name, 1);
    if (head.empty()) {
      placing.backlogs.erase(found);
      continue;
    }
    const Job job = *state.jobs.find(head[0]);
    backlog = {job.priority, head[0], job.route_key, shape_of(job, 0), backlog.routed_at, std::move(backlog.verdicts)};
    placing.order.emplace(std::tuple(-backlog.priority, backlog.first, std::string_view(name)), &backlog);
    // The next jobs of one that is being refused are refused in turn.
    if (std::ranges::count(backlog.verdicts, Route::Verdict::no) == std::ssize(backlog.verdicts)) backlog.routed_at = 0;
  }
}

class Pass {
 public:
  explicit Pass(Turn& turn)
      : turn_(turn), state_(turn.state), placing_(state_.placing), loads_(current_loads(state_, turn.now)) {
    for (const ClusterConfig& config : state_.configuration.config->clusters) {
      if (loads_[clusters_.size()].room > 0) with_room_.push_back(clusters_.size());
      clusters_.push_back(&state_.cluster(config.name));
    }
    offers_.resize(loads_.size());
    pursued_.resize(loads_.size(), Route::Verdict::no);
  }

  void run() {
    read_changed_backlogs(state_);
    const bool pursues_all = turn_.now.steady >= placing_.next_pursuit;
    if (pursues_all) placing_.next_pursuit = turn_.now.steady + kPursuitEvery;
    for (const auto& [place, backlog] : placing_.order) consider_backlog(std::get<2>(place), *backlog, pursues_all);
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
    placing_.wants_pass = placing_.wants_pass || routed_ > kRoutedPerPass || !placing_.changed_backlogs.empty();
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

  Entry entry_for(const Job& job, const std::vector<Route::Verdict>& verdicts) {
    const auto possible = std::ssize(verdicts) - std::ranges::count(verdicts, Route::Verdict::no);
    Entry entry{job.row.id, job.priority, config().max_copies == 1 || possible == 1, shape_of(job, turn_.now.wall)};
    const auto is_preferred = [&](std::size_t i) { return clusters_[i]->config->name == job.preferred_cluster; };
    bool only_preferred = false;
    for (std::size_t i = 0; i < verdicts.size() && turn_.now.wall < job.eligible + job.preferred_for; ++i) {
      only_preferred = only_preferred ||
                       (is_preferred(i) && verdicts[i] != Route::Verdict::no && clusters_[i]->login.trouble.empty());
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
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live() || copy.is_held()) continue;
      ++entry.candidate.copies;
      entry.candidate.placed_at = std::min(entry.candidate.placed_at, copy.allocation.placed_at);
    }
    return entry;
  }

  static std::vector<Route::Verdict> verdicts_of(const std::vector<Route>& routes) {
    std::vector<Route::Verdict> verdicts(routes.size());
    std::ranges::transform(routes, verdicts.begin(), &Route::verdict);
    return verdicts;
  }

  void route(std::string_view name, Backlog& backlog) {
    const Job first = *state_.jobs.find(backlog.first);
    const std::vector<Route> routes = routes_of(state_, first);
    backlog.routed_at = placing_.facts;
    backlog.verdicts = verdicts_of(routes);
    pursue(turn_, routes);
    if (std::ranges::count(backlog.verdicts, Route::Verdict::no) != std::ssize(routes)) return;
    if (!is_refused(first)) return survey_again(turn_, routes, kStrandedSurveyEvery);
    for (const JobId id : state_.store.backlog_head(std::string(name), kJobsPerPass))
      start_refusing(*state_.jobs.find(id));
  }

  void consider_backlog(std::string_view name, Backlog& backlog, bool pursues_all) {
    const bool is_stranded =
        pursues_all && std::ranges::count(backlog.verdicts, Route::Verdict::no) == std::ssize(loads_);
    if ((backlog.routed_at != placing_.facts || is_stranded) && ++routed_ <= kRoutedPerPass) route(name, backlog);
    if (backlog.routed_at != placing_.facts) return;
    for (std::size_t i = 0; i < pursued_.size(); ++i) {
      if (pursued_[i] != Route::Verdict::unknown && backlog.verdicts[i] != Route::Verdict::no)
        pursued_[i] = backlog.verdicts[i];
    }
    // The backlogs come in the order of their first jobs, so a cluster's room is filled from the first few that fit it.
    std::int64_t room = 0;
    std::vector<const Cluster*> open;
    for (const std::size_t i : with_room_) {
      if (offers_[i] >= loads_[i].room || backlog.verdicts[i] != Route::Verdict::yes ||
          !race::fits(backlog.shape, loads_[i]) ||
          clusters_[i]->pause_for(0, backlog.route_key, turn_.now.steady) != nullptr) {
        continue;
      }
      room += loads_[i].room;
      open.push_back(clusters_[i]);
    }
    const std::size_t before = entries_.size();
    if (room > 0) add_jobs(std::string(name), backlog, open, std::min(room, kJobsPerPass));
    if (entries_.size() == before) return;
    for (const std::size_t i : entries_[before].candidate.allowed) ++offers_[i];
  }

  void add_jobs(const std::string& name, const Backlog& backlog, const std::vector<const Cluster*>& open,
                std::int64_t room) {
    const bool has_paused_jobs =
        std::ranges::any_of(open, [](const Cluster* one) { return !one->pauses.jobs.empty(); });
    std::set<std::int64_t> trying_again;
    for (const JobId id : state_.store.backlog_head(name, room + (has_paused_jobs ? kPausedJobsPassedOver : 0))) {
      const auto takes_it = [&](const Cluster* one) {
        return one->pause_for(id.number, backlog.route_key, turn_.now.steady) == nullptr;
      };
      // After a setback, one subjob tries for all.
      const bool is_trial =
          std::ranges::all_of(open, [&](const Cluster* one) { return one->pauses.jobs.contains(id.number); });
      if (std::ranges::none_of(open, takes_it) || (is_trial && !trying_again.insert(id.number).second)) continue;
      const Job job = *state_.jobs.find(id);
      const std::int64_t count = std::min(room, job.array && !is_trial ? subjobs_to_place(job) : 1);
      entries_.insert(entries_.end(), static_cast<std::size_t>(count), entry_for(job, backlog.verdicts));
      if ((room -= count) == 0) break;
    }
  }

  void consider_more_copies(const Job& job) {
    if (!job.race.is_open() || !job.race.has_live_copy() || !is_eligible(job, turn_.now.wall)) return;
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live()) continue;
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
    turn_.commands.push_back({"", WriteRefusal{id, state_.jobs.spec(id.number), config().server, reason}});
  }

  void commit(const std::vector<race::Placement>& placements) {
    std::vector<std::pair<Token, Cluster*>> placed;
    turn_.edit([&](JobTable::Edit& change) {
      for (const race::Placement& placement : placements) {
        Entry& entry = entries_[placement.candidate];
        if (entry.id.is_array()) entry.id = change.next_subjob(entry.id);
        Cluster& cluster = *clusters_[placement.cluster];
        const Token token{entry.id, change.job(entry.id).race.last_serial + 1};
        const std::string directory =
            cluster.login.copies_directory + "/" + new_copy_name(state_.store_id, token, state_.lineage.epoch);
        const bool unattended = config().unattended_start || placing_.parked || entry.is_alone;
        change.apply(entry.id, race::Place{cluster.config->name, directory, unattended, turn_.now.wall, cluster.key});
        placed.emplace_back(token, &cluster);
      }
    });
    // In the order of the plan, which is the order that they are to queue in.
    for (const auto& [token, cluster] : placed) {
      if (const auto pause = cluster->pauses.jobs.find(token.job.number); pause != cluster->pauses.jobs.end())
        pause_job(turn_, *cluster, token.job.number, std::string(pause->second.reason));
      ++cluster->copies;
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
  std::vector<std::int64_t> offers_;     // backlogs that have been offered to it
  std::vector<Route::Verdict> pursued_;  // the most doubtful of any backlog that may go there

  std::vector<std::size_t> with_room_;
  std::vector<Entry> entries_;
  std::set<std::string> pursued_keys_;
  int routed_ = 0;
};

}  // namespace

void place_jobs(Turn& turn) {
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) {
      if (!turn.state.placing.parked) break;
      if (job.race.is_open() && (!job.race.unattended || job.race.copies.size() > 1)) change.apply(id, race::Park{});
    }
  });
  Pass(turn).run();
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
