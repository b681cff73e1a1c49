// Which jobs are packed and where, and what is learnt from those that run.
#include <algorithm>

#include "engine/pack_pass.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

constexpr std::size_t kLikenessesKept = 5000;
constexpr Seconds kShortRun = 60;

Pack* pack_of_copy(State& state, const race::Copy& copy) {
  const auto found = state.packs->open.find(copy.allocation.pack);
  return found == state.packs->open.end() ? nullptr : &found->second;
}

}  // namespace

Milliseconds cautious_pace(const Pack& pack, Seconds walltime) {
  const Milliseconds whole = walltime > 0 ? 1000 * walltime : 10'000;
  return pack.pace_ms > 0 ? std::min(3 * pack.pace_ms, whole) : whole;
}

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
