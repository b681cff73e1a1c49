// Runners: our own jobs in a site's queue, which run a pack's. Once made, each is seen to as any other job's copy.
#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "engine/packs.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

constexpr Milliseconds kUnpackedFor = 600'000;
constexpr Seconds kForEver = 3650 * 86400;
// A host has no queue in which a long runner would wait, or in which another could follow it.
constexpr Seconds kSpareOnHost = 86400;

// In the queue where the job itself would go.
bool allows(State& state, const Cluster& cluster, const Job& job, const JobSpec& runner) {
  const auto route_for = [&](const JobSpec& spec) {
    std::vector<Route> routes = current_routes(state, spec, {});
    return *std::ranges::find(routes, cluster.config->name, &Route::cluster);
  };
  const Route route = route_for(runner);
  return route.verdict == Route::Verdict::yes &&
         route.request.queue == route_for(*state.jobs.spec(job.row.id.number)).request.queue;
}

bool is_same_allocation(const race::Copy& one, const race::Copy& other) {
  const std::string& id = one.allocation.remote_id;
  return !id.empty() && one.allocation.entry == other.allocation.entry &&
         same_remote_job(id, other.allocation.remote_id);
}

}  // namespace

void learn_limits(State& state, const Job& job, const Cluster& cluster, Pack::Site& site) {
  if (std::exchange(site.facts, state.placing.facts) == state.placing.facts) return;
  const Seconds walltime = std::max(job.row.walltime, site.default_walltime);
  JobSpec runner = runner_spec(job, 1, 0);
  const auto allows_for = [&](Seconds seconds) {
    runner.resources.walltime = seconds;
    return allows(state, cluster, job, runner);
  };
  site.has_time_limit = !allows_for(kForEver);
  Seconds spare = cluster.has_queue ? race::kMostSpareSeconds : kSpareOnHost;
  while (walltime > 0 && spare > 0 && !allows_for(walltime + spare))
    spare = spare / 2 >= race::kLeastSpareSeconds ? spare / 2 : 0;
  site.most_spare = spare;
}

bool add_runner(Turn& turn, Cluster& cluster, const Job& job, const Runner& runner, Seconds spare) {
  State& state = turn.state;
  const JobSpec spec = runner_spec(job, runner.slots, runner.job_walltime == 0 ? 0 : runner.job_walltime + spare);
  if (!allows(state, cluster, job, spec)) return false;
  const std::int64_t number = ++state.packs->last_runner;
  state.store.set_setting("last runner", std::to_string(number));
  // It has its jobs' route key, so that what the site says of it counts for them.
  Job ours{.row = {.id = {-number}},
           .created = turn.now.wall,
           .snapshot = kNoSnapshot,
           .route_key = job.route_key,
           .configuration = job.configuration,
           .runner = runner};
  adopt_spec(ours, spec);
  const Token token{ours.row.id, 1};
  turn.edit([&](JobTable::Edit& change) {
    change.add(ours, spec, "");
    change.apply(token.job, place_on(turn, cluster, token, true));
  });
  state.unprepared.insert(token);
  return true;
}

void go_unpacked(Turn& turn, const std::string& pack, const Cluster& cluster, const std::string& why) {
  const auto found = turn.state.packs->open.find(pack);
  if (found == turn.state.packs->open.end()) return;
  Pack::Site& site = found->second.sites[cluster.key];
  if (site.unpacked_until <= turn.now.steady) {
    turn.log(cluster.config->name + ": jobs go there unpacked, " + why);
    turn.state.placing.wants_pass = true;
  }
  site.unpacked_until = turn.now.steady + kUnpackedFor;
  site.fruitless_runners = 0;
}

void count_ended_runner(Turn& turn, const Job& before) {
  const auto pack = turn.state.packs->open.find(before.runner->pack);
  if (pack == turn.state.packs->open.end() || before.race.copies.empty()) return;
  const race::Copy& copy = before.race.copies.front();
  Pack::Site& site = pack->second.sites[copy.allocation.entry];
  if (copy.unwanted || copy.phase == race::Phase::preparing || -before.row.id.number <= site.judged_runners) return;
  ++site.fruitless_runners;
  site.judged_runners = turn.state.packs->last_runner;
}

bool is_runners_name(const State& state, const std::string& name) {
  const auto token = parse_token(state.store_id, name);
  return token && is_runner(token->job);
}

const Job* runner_of(const State& state, const race::Copy& packed) {
  for (const auto& [id, job] : state.jobs.active()) {
    if (!is_runner(id)) break;
    if (is_same_allocation(packed, job.race.copies.front())) return &job;
  }
  return nullptr;
}

bool carries_runs(const State& state, const race::Copy& runner) {
  return std::ranges::any_of(state.jobs.active(), [&](const auto& one) {
    return std::ranges::any_of(one.second.race.copies, [&](const race::Copy& copy) {
      return copy.is_packed() && copy.is_live() && is_same_allocation(copy, runner);
    });
  });
}

}  // namespace cjs::engine
