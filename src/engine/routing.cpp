// Where jobs can run, by what the clusters have said of themselves, and how loaded they are.
#include <algorithm>
#include <utility>

#include "engine/turn.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

constexpr std::size_t kCachedRoutes = 1000;
constexpr std::int64_t kPutOffQueues = 10;
constexpr Seconds kSurveyStandsFor = 3600;
constexpr Seconds kFreshSurvey = 10;

struct Use {
  std::int64_t copies = 0;
  std::int64_t waiting = 0;
  std::int64_t queued = 0;
  std::int64_t put_off = 0;
  std::int64_t cpus = 0;
  bool is_exclusive = false;
  Seconds oldest_waiting = INT64_MAX;
};

race::Load load_of(const Cluster& cluster, const Use& use, Now now) {
  const ClusterConfig& config = *cluster.config;
  const Cluster::Facts& facts = cluster.facts;
  race::Load load{.waiting = use.waiting,
                  .stalled = std::max(use.oldest_waiting, facts.last_start) < now.wall - race::kStalledSeconds,
                  .newest_started = facts.newest_started,
                  .open_seconds = open_for(config, now.wall),
                  .rerunnable_only = cluster.use == HostUse::rerunnable_only};
  if (!cluster.login.is_up || cluster.pauses.all.until > now.steady || cluster.use == HostUse::taken) return load;
  // Copies that a limit keeps out of the site's queue take no place in it, but they are not made without end either.
  load.room = std::min(config.max_queued - use.waiting, kPutOffQueues * config.max_queued - use.put_off);
  if (!cluster.has_queue) {
    load.free_cpus = use.is_exclusive ? 0 : (config.slots > 0 ? config.slots : cluster.login.cpus) - use.cpus;
    load.is_in_use = use.cpus > 0;
    load.room = load.open_seconds == 0 ? 0 : std::min(load.room, *load.free_cpus);
  } else if (facts.survey && facts.surveyed > now.wall - 600) {
    for (const QueueInfo& queue : facts.survey->queues) load.others_waiting += queue.waiting;
  }
  return load;
}

// Without what changes from minute to minute and decides no route.
std::string shape_of(std::optional<Survey> survey) {
  if (!survey) return "";
  for (QueueInfo& queue : survey->queues) queue.waiting = queue.running = 0;
  for (NodeInfo& node : survey->nodes) {
    node.cpus_used = node.gpus_used = node.memory_used_bytes = 0;
    if (node.state == "job-busy") node.state = "free";
  }
  return encode(*survey);
}

// Null if the route rules it out, or it has left the configuration since.
Cluster* cluster_along(State& state, const Route& route) {
  const bool is_open = route.verdict != Route::Verdict::no && route.verdict != Route::Verdict::not_now &&
                       state.configuration.entries->entries.contains(route.cluster);
  return is_open ? &state.cluster(route.cluster) : nullptr;
}

bool is_known_to_be_taken(State& state, const std::string& route_key, const std::vector<Route>& routes) {
  return std::ranges::any_of(routes, [&](const Route& route) {
    const Cluster* cluster = cluster_along(state, route);
    return cluster != nullptr &&
           (!cluster->has_queue || state.store.has_taken_request(request_name(*cluster, route_key)));
  });
}

bool is_learning(const Cluster& cluster) {
  return cluster.facts.wants_survey || !cluster.facts.to_probe.empty() ||
         cluster.count<TakeSurvey>() + cluster.count<Probe>() > 0;
}

}  // namespace

std::vector<Route> current_routes(State& state, const JobSpec& spec, const std::vector<Need>& needs) {
  std::map<std::string, ClusterFacts> facts;
  for (const auto& [key, cluster] : state.clusters) {
    if (!cluster.is_former)
      facts[cluster.config->name] = {cluster.login.trouble.empty() && cluster.paused_until == 0, cluster.facts.survey,
                                     answers_on(cluster, needs)};
  }
  std::vector<Route> routes = routes_for(spec, needs, *state.configuration.config, facts);
  for (Route& route : routes) {
    const Cluster& cluster = state.cluster(route.cluster);
    if (route.verdict != Route::Verdict::no && cluster.paused_until != 0)
      route = {.cluster = route.cluster,
               .verdict = Route::Verdict::not_now,
               .reason = "it is paused; `cjs resume " + route.cluster + "` ends that"};
  }
  return routes;
}

std::vector<Route> routes_of(State& state, const Job& job) {
  auto& cache = state.placing.routes;
  if (cache.size() > kCachedRoutes) cache.clear();
  auto cached = cache.find(std::tie(job.route_key, job.needs));
  if (cached == cache.end()) {
    cached = cache
                 .emplace(std::tuple(job.route_key, job.needs),
                          current_routes(state, *state.jobs.spec(job.row.id.number), job.needs))
                 .first;
    for (Route& route : cached->second) route.request = {};
  }
  std::vector<Route> routes = cached->second;
  const Entries& accepted = state.accepted_under(job);
  const Entries& now = *state.configuration.entries;
  for (Route& route : routes) {
    if (const auto refusal = job.race.refusals.find(route.cluster); refusal != job.race.refusals.end()) {
      route = {.cluster = route.cluster, .reason = refusal->second};
    } else if (!may_go_to(accepted, now, route.cluster)) {
      route = {.cluster = route.cluster, .reason = "it is not as configured when the job was submitted"};
    } else if (job.not_here && now.entries.at(route.cluster).is_local) {
      route = {.cluster = route.cluster, .reason = "a job that ran elsewhere may start nothing on this machine"};
    }
  }
  keep_away(state, job, routes);
  return routes;
}

void pursue(Turn& turn, const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    Cluster* cluster = cluster_along(turn.state, route);
    if (cluster == nullptr || open_for(*cluster->config, turn.now.wall) == 0) continue;
    want(turn, *cluster);
    Cluster::Facts& facts = cluster->facts;
    // While our copies there only wait, a newer survey would change nothing.
    const bool is_quiet =
        cluster->copies > 0 && cluster->watch.last_activity < turn.now.steady - kSurveyStandsFor * 1000;
    const bool is_old = !is_quiet && facts.surveyed < turn.now.wall - kSurveyStandsFor &&
                        (facts.survey_tried == 0 || facts.survey_tried < turn.now.steady - kSurveyStandsFor * 1000);
    if ((!facts.survey || is_old) && cluster->count<TakeSurvey>() == 0) facts.wants_survey = true;
    if (facts.to_probe.empty() && cluster->count<Probe>() == 0) facts.to_probe = route.ask;
  }
}

// A queue or node may have been added since the last survey, or left out of it.
void survey_again(Turn& turn, const std::vector<Route>& routes, Seconds if_older_than) {
  for (const Route& route : routes) {
    if (!turn.state.configuration.entries->entries.contains(route.cluster)) continue;
    Cluster::Facts& facts = turn.state.cluster(route.cluster).facts;
    if ((!route.unknown_queue && !route.too_large) || !facts.survey || facts.surveyed > turn.now.wall - if_older_than)
      continue;
    facts.survey.reset();
    facts_changed(turn.state);
  }
}

void on(Turn& turn, const Pursue& event) {
  if (event.second_opinion) survey_again(turn, event.routes, kFreshSurvey);
  pursue(turn, event.routes);
  for (const Route& route : event.survey ? event.routes : std::vector<Route>{}) {
    Cluster& cluster = turn.state.cluster(route.cluster);
    want(turn, cluster);
    cluster.facts.wants_survey = cluster.count<TakeSurvey>() == 0;
  }
}

bool awaits_clusters(State& state, const std::vector<Route>& routes) {
  return std::ranges::any_of(routes, [&](const Route& route) {
    const Cluster* cluster = cluster_along(state, route);
    if (cluster == nullptr) return false;
    if (!cluster->login.is_up) return cluster->login.trouble.empty() && cluster->login.wanted_until > state.last_step;
    return route.verdict == Route::Verdict::unknown && is_learning(*cluster);
  });
}

void learn_facts(Turn& turn, Cluster& cluster) {
  if (cluster.count<TakeSurvey>() == 0 && std::exchange(cluster.facts.wants_survey, false))
    turn.ask(cluster, TakeSurvey{});
  if (cluster.count<Probe>() == 0 && !cluster.facts.to_probe.empty())
    turn.ask(cluster, Probe{std::exchange(cluster.facts.to_probe, {})});
}

void on(Turn& turn, Cluster& cluster, const Done<TakeSurvey>& done) {
  Cluster::Facts& facts = cluster.facts;
  turn.state.placing.wants_pass = true;
  if (!cluster.login.is_up) return;
  const std::string shape = shape_of(facts.survey);
  facts.survey_tried = turn.now.steady;
  if (!facts.survey) facts.survey.emplace();  // if it has failed, the scheduler will have to judge each job itself
  if (done.result) {
    facts.survey = done.result;
    facts.surveyed = turn.now.wall;
  }
  if (shape != shape_of(facts.survey)) facts_changed(turn.state);
  if (!done.result) return;
  turn.state.store.set_setting("survey " + cluster.digest, encode(*facts.survey));
  turn.state.store.set_setting("surveyed " + cluster.digest, std::to_string(facts.surveyed));
}

std::string reasons_against(const std::vector<Route>& routes) {
  std::string lines;
  for (const Route& route : routes) lines += (lines.empty() ? "" : "\n") + route.cluster + ": " + route.reason;
  return lines;
}

// It also counts each cluster's copies.
std::vector<race::Load> current_loads(State& state, Now now) {
  std::map<std::string_view, Use> uses;
  for (auto& [key, cluster] : state.clusters) cluster.pauses.put_off.clear();
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      Use& use = uses[copy.allocation.entry];
      ++use.copies;
      if (copy.is_packed()) continue;
      Cluster* cluster = copy.phase == race::Phase::submitting ? state.cluster_of(copy) : nullptr;
      if (cluster != nullptr && cluster->pauses.requests.contains(job.route_key)) {
        cluster->pauses.put_off.insert(job.route_key);
        ++use.put_off;
        continue;
      }
      if (copy.phase <= race::Phase::won) {
        use.cpus += std::max<std::int64_t>(job.row.cpus, 1);
        use.is_exclusive = use.is_exclusive || job.is_exclusive;
      }
      // A loser counts against the site's limit until it has been deleted.
      // So does a winner's own job, until its gate shows that it was that which got in.
      const bool may_be_in_queue = copy.is_live() ? copy.phase == race::Phase::won && copy.run.seen.taken_by.empty() &&
                                                        !copy.allocation.submitted_once
                                                  : !copy.allocation.cancelled;
      if (copy.is_waiting() || may_be_in_queue) ++use.waiting;
      if (may_be_in_queue) ++use.queued;
      if (copy.phase != race::Phase::queued) continue;
      ++use.queued;
      use.oldest_waiting = std::min(use.oldest_waiting, copy.allocation.placed_at);
    }
  }
  for (auto& [key, cluster] : state.clusters) {
    cluster.copies = uses[key].copies;
    cluster.queued = uses[key].queued;
  }
  std::vector<race::Load> loads;
  for (const ClusterConfig& config : state.configuration.config->clusters) {
    Cluster& cluster = state.cluster(config.name);
    loads.push_back(load_of(cluster, uses[cluster.key], now));
    cluster.is_full = cluster.login.is_up && loads.back().room <= 0;
  }
  return loads;
}

bool is_worth_awaiting(State& state, const std::string& route_key, const std::vector<Route>& routes) {
  const auto may_answer = [&](const Route& route) {
    const Cluster* cluster = cluster_along(state, route);
    return cluster != nullptr && (!cluster->is_full || route.verdict == Route::Verdict::unknown);
  };
  return std::ranges::any_of(routes, may_answer) && !state.placing.unanswered.contains(route_key) &&
         !is_known_to_be_taken(state, route_key, routes);
}

Answer answer_to(State& state, JobId id, const std::vector<Route>& routes, Now now) {
  const Job job = state.jobs.find(id).value_or(Job{.ending = Ending::deleted});
  if (!is_eligible(job, now.wall) || job.row.started != 0 || is_known_to_be_taken(state, job.route_key, routes))
    return Answer::given;
  bool is_judged = false;
  bool may_answer = false;
  for (const Route& route : routes) {
    const Cluster* cluster = cluster_along(state, route);
    if (cluster == nullptr) continue;
    const auto pause = cluster->pauses.requests.find(job.route_key);
    const bool is_paused = pause != cluster->pauses.requests.end();
    if (is_paused && pause->second.complaints == 0) return Answer::given;  // a limit, or trouble
    is_judged = is_judged || is_paused;
    const bool is_paced = cluster->pauses.next_submission > now.steady && cluster->count<Submit>() == 0;
    may_answer = may_answer || (cluster->pauses.all.length == 0 && cluster->login.trouble.empty() && !is_paced);
  }
  if (is_judged) return Answer::being_judged;
  // Runners that the site has complained of take up room until they are cleared away.
  const auto& active = state.jobs.active();
  const bool has_runner = std::any_of(active.begin(), active.lower_bound({}),
                                      [&](const auto& one) { return one.second.route_key == job.route_key; });
  const bool has_no_room = !state.jobs.has_copies(job.row.id.number) && !has_runner && state.placing.is_placed;
  return may_answer && !has_no_room ? Answer::awaited : Answer::given;
}

}  // namespace cjs::engine
