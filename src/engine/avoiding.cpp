// Keeps jobs away from clusters that would take them: one that is paused, one where like jobs fail, and one where the
// job itself has failed. Only a pause can leave a job with no cluster, and none of this ever refuses one.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "engine/turn.hpp"

namespace cjs::engine {
namespace {

constexpr const char* kStandingsSetting = "standings 1";
// Likenesses.
constexpr std::size_t kFailingKept = 200;
constexpr std::size_t kPassingKept = 5000;

using enum Route::Verdict;

void note_change(State& state, const std::string& likeness) {
  State::Avoiding& avoiding = state.avoiding;
  avoiding.wants_review = avoiding.is_unsaved = true;
  if (auto passing = avoiding.passing.extract(likeness)) avoiding.failing.insert(std::move(passing));
}

std::int64_t last_failure(const race::Standings& standings) {
  std::int64_t last = 0;
  for (const auto& [name, standing] : standings) last = std::max(last, standing.row.last_at);
  return last;
}

// Of each cluster that is not trusted.
std::map<std::string, std::pair<race::Trust, bool>> distrust_in(const race::Standings& standings) {
  std::map<std::string, std::pair<race::Trust, bool>> distrust;
  for (const auto& [name, standing] : standings) {
    if (standing.trust != race::Trust::good) distrust[name] = {standing.trust, standing.row.is_confirmed};
  }
  return distrust;
}

std::map<std::string, std::vector<race::LiveCopy>> live_copies_of_failing(State& state) {
  std::map<std::string, std::vector<race::LiveCopy>> live;
  for (const auto& [id, job] : state.jobs.active()) {
    if (!state.avoiding.failing.contains(job.likeness)) continue;
    for (const race::Copy& copy : job.race.copies) {
      const Cluster* cluster = state.cluster_of(copy);
      if (copy.phase > race::Phase::won || copy.run.seen.exit || cluster == nullptr) continue;
      const bool is_seen_to_run = copy.run.seen.runs > 0 && cluster->login.is_up;
      live[job.likeness].push_back({copy.allocation.cluster, is_seen_to_run ? job.run_began : 0});
    }
  }
  return live;
}

void review_standings(Turn& turn) {
  State& state = turn.state;
  State::Avoiding& avoiding = state.avoiding;
  const auto& entries = state.configuration.entries->entries;
  auto live = live_copies_of_failing(state);
  for (auto next = avoiding.failing.begin(); next != avoiding.failing.end();) {
    auto& [likeness, standings] = *next;
    const race::Standings before = standings;
    std::erase_if(standings, [&](const auto& one) {
      return entries.contains(one.first) && entries.at(one.first).digest != one.second.entry;
    });
    race::judge(standings, live[likeness], turn.now.wall);
    for (const auto& [name, standing] : standings) {
      if (standing.trust == race::Trust::bad && before.at(name).trust != race::Trust::bad)
        turn.log(fmt::format("{}: {} like jobs in a row have failed there at once", name, standing.row.count));
    }
    if (distrust_in(standings) != distrust_in(before)) facts_changed(state);
    avoiding.is_unsaved = avoiding.is_unsaved || standings != before;
    race::has_failures(standings) ? void(++next) : void(avoiding.passing.insert(avoiding.failing.extract(next++)));
  }
  while (avoiding.failing.size() > kFailingKept) {
    avoiding.failing.erase(
        std::ranges::min_element(avoiding.failing, {}, [](const auto& one) { return last_failure(one.second); }));
    facts_changed(state);
  }
  if (std::exchange(avoiding.is_unsaved, false)) state.store.set_setting(kStandingsSetting, encode(avoiding.failing));
}

void withdraw_unwelcome_copies(Turn& turn) {
  State& state = turn.state;
  const bool has_pause = std::ranges::any_of(state.clusters, [](const auto& one) { return one.second.paused_until; });
  if (!has_pause && state.avoiding.failing.empty()) return;
  std::vector<Token> unwelcome;
  for (const auto& [id, job] : state.jobs.active()) {
    if (job.runner || !job.race.is_open() || (!has_pause && !state.avoiding.failing.contains(job.likeness))) continue;
    const std::vector<Route> routes = routes_of(state, job);
    for (const race::Copy& copy : job.race.copies) {
      const auto route = std::ranges::find(routes, copy.allocation.cluster, &Route::cluster);
      if (!copy.is_waiting() || copy.unwanted || route == routes.end()) continue;
      if (route->verdict == not_now || state.cluster(route->cluster).paused_until != 0)
        unwelcome.push_back({id, copy.serial});
    }
  }
  turn.edit([&](JobTable::Edit& change) {
    for (const Token token : unwelcome) change.apply(token.job, race::GiveUp{token.serial});
  });
}

bool has_unfinished_like(const State& state, const std::string& likeness) {
  return std::ranges::any_of(state.jobs.active(), [&](const auto& one) {
    return one.second.likeness == likeness && !one.second.is_finished();
  });
}

std::string words_against(const std::string& cluster, const race::Standing& standing) {
  const race::Standing::Row& row = standing.row;
  if (standing.trust == race::Trust::doubted)
    return "a job like this one has failed there at once, and the rest of its first wave is awaited";
  return fmt::format(
      "{} jobs like this one failed there at once with exit status {}, {}, so it gets no more until "
      "`cjs resume {}`",
      row.count, row.last_status,
      row.is_confirmed ? "unlike on other clusters" : "and other clusters have yet to fail so", cluster);
}

// On a mere suspicion, no job waits for a cluster that cannot run it now.
void heed_standings(State& state, const race::Standings& standings, std::vector<Route>& routes) {
  const auto distrusted = [&](const Route& route) {
    const auto found = standings.find(route.cluster);
    return found == standings.end() || found->second.trust == race::Trust::good ? nullptr : &found->second;
  };
  bool has_other = false;
  bool has_ready_other = false;
  bool has_doubted = false;
  for (const Route& route : routes) {
    const race::Standing* standing = distrusted(route);
    if (route.verdict == no || (standing != nullptr && standing->trust == race::Trust::bad)) continue;
    has_other = true;
    if (route.verdict == not_now || !state.cluster(route.cluster).login.trouble.empty()) continue;
    (standing == nullptr ? has_ready_other : has_doubted) = true;
  }
  for (Route& route : routes) {
    const race::Standing* standing = distrusted(route);
    if (standing == nullptr || route.verdict == no || route.verdict == not_now) continue;
    const bool is_bad = standing->trust == race::Trust::bad;
    if (has_ready_other || (is_bad && (has_doubted || (has_other && standing->row.is_confirmed)))) {
      route = {.cluster = route.cluster, .verdict = is_bad ? not_now : unknown};
      route.reason = words_against(route.cluster, *standing);
      route.is_distrusted = true;
    }
  }
}

}  // namespace

void load_standings(State& state) {
  if (const std::string stored = state.store.setting(kStandingsSetting); !stored.empty())
    state.avoiding.failing = decode<std::map<std::string, race::Standings>>(stored);
}

void count_ended_run(Turn& turn, Cluster& cluster, const Job& job, const race::Exit& exit) {
  State& state = turn.state;
  State::Avoiding& avoiding = state.avoiding;
  if (exit.cause != race::Exit::Cause::finished || job.race.deleted || job.race.rerun) return;
  // The shell's statuses for a command that it cannot find or run.
  if (exit.status == 126 || exit.status == 127) forget_met_needs(state, cluster, job.needs);
  if (job.likeness.empty() || state.configuration.config->clusters.size() < 2) return;
  if (avoiding.passing.size() > kPassingKept) avoiding.passing.clear();
  const bool was_failing = avoiding.failing.contains(job.likeness);
  race::Standings& standings = (was_failing ? avoiding.failing : avoiding.passing)[job.likeness];
  const std::string& name = cluster.config->name;
  if (standings[name].entry != cluster.digest)
    standings[name] = {.entry = cluster.digest, .trust = standings[name].trust};
  const auto before = distrust_in(standings);
  race::count_run(standings, {name, exit.status, turn.now.wall - exit.seconds, exit.seconds, job.row.walltime},
                  turn.now.wall);
  if (distrust_in(standings) != before) facts_changed(state);
  if (was_failing || race::has_failures(standings)) note_change(state, job.likeness);
}

void give_another_chance(Turn& turn, const std::string& likeness) {
  State& state = turn.state;
  const auto found = state.avoiding.failing.find(likeness);
  if (found == state.avoiding.failing.end()) return;
  const race::Standings before = found->second;
  race::give_another_chance(found->second, has_unfinished_like(state, likeness), turn.now.wall);
  if (found->second == before) return;
  note_change(state, likeness);
  facts_changed(state);
}

void forget_standings(State& state, const std::function<bool(const std::string&, const std::string&)>& is_chosen) {
  for (auto& [likeness, standings] : state.avoiding.failing) {
    std::erase_if(standings, [&, &of = likeness](const auto& one) { return is_chosen(of, one.first); });
  }
  state.avoiding.wants_review = state.avoiding.is_unsaved = true;
  facts_changed(state);
}

void avoid_clusters(Turn& turn) {
  State& state = turn.state;
  State::Avoiding& avoiding = state.avoiding;
  if (std::exchange(avoiding.wants_review, false) && (!avoiding.failing.empty() || avoiding.is_unsaved))
    review_standings(turn);
  if (std::exchange(avoiding.withdrawn_at, state.placing.facts) != state.placing.facts) withdraw_unwelcome_copies(turn);
}

void end_pauses(Turn& turn) {
  for (auto& [key, cluster] : turn.state.clusters) {
    if (cluster.is_former || cluster.paused_until == 0 || cluster.paused_until > turn.now.wall) continue;
    cluster.paused_until = 0;
    turn.state.store.set_setting("paused " + cluster.config->name, "");
    facts_changed(turn.state);
  }
}

void on(Turn& turn, const PauseCluster& event) {
  State& state = turn.state;
  Cluster& cluster = state.cluster(event.cluster);
  cluster.paused_until = event.until;
  state.store.set_setting("paused " + event.cluster, event.until == 0 ? "" : std::to_string(event.until));
  facts_changed(state);
  if (event.until != 0) return;
  forget_standings(state, [&](const std::string&, const std::string& name) { return name == event.cluster; });
  cluster.facts.has.clear();
}

void keep_away(State& state, const Job& job, std::vector<Route>& routes) {
  if (const auto found = state.avoiding.failing.find(job.likeness); found != state.avoiding.failing.end())
    heed_standings(state, found->second, routes);
  const auto is_left = [&](const Route& route) {
    return route.verdict != no && (route.verdict != not_now || state.cluster(route.cluster).paused_until != 0);
  };
  // The latest first, so that a job which has failed everywhere goes round.
  std::ptrdiff_t left = job.failed_on.empty() ? 0 : std::ranges::count_if(routes, is_left);
  for (auto name = job.failed_on.rbegin(); name != job.failed_on.rend() && left > 1; ++name) {
    const auto route = std::ranges::find(routes, *name, &Route::cluster);
    if (route == routes.end() || !is_left(*route)) continue;
    *route = {.cluster = *name, .verdict = not_now, .reason = "the job has failed there before"};
    --left;
  }
}

void keep_new_job_away(State& state, const std::string& likeness, std::vector<Route>& routes, Now now) {
  if (!state.avoiding.failing.contains(likeness)) return;
  race::Standings standings = state.avoiding.failing.at(likeness);
  race::give_another_chance(standings, has_unfinished_like(state, likeness), now.wall);
  heed_standings(state, standings, routes);
}

}  // namespace cjs::engine
