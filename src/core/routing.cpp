#include "core/routing.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "core/queries.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr std::size_t kCachedRoutes = 10'000;
constexpr Seconds kStalledAfter = 60;
constexpr std::int64_t kPutOffQueues = 10;
constexpr Milliseconds kSurveyStandsFor = 3'600'000;

struct Use {
  std::int64_t copies = 0;
  std::int64_t waiting = 0;
  std::int64_t put_off = 0;
  std::int64_t cpus = 0;
  Seconds oldest_waiting = INT64_MAX;
};

race::Load load_of(const Station& station, const Use& use) {
  const ClusterConfig& cluster = *station.config;
  const Seconds time = now();
  race::Load load{.waiting = use.waiting,
                  .stalled = std::max(use.oldest_waiting, station.last_start) < time - kStalledAfter,
                  .newest_started = station.newest_started,
                  .open_seconds = open_for(cluster, time),
                  .rerunnable_only = station.use == Services::HostUse::rerunnable_only};
  if (!station.is_up() || station.pause.until > steady_milliseconds() || station.use == Services::HostUse::taken)
    return load;
  // Copies that a limit keeps out of the site's queue take no place in it, but they are not made without end either.
  load.room = std::min(cluster.max_queued - use.waiting, kPutOffQueues * cluster.max_queued - use.put_off);
  if (cluster.kind == ClusterKind::host) {
    load.free_cpus = (cluster.slots > 0 ? cluster.slots : station.reach->cpus) - use.cpus;
    load.room = load.open_seconds == 0 ? 0 : std::min(load.room, *load.free_cpus);
  } else if (station.survey && station.surveyed > time - 600) {
    for (const QueueInfo& queue : station.survey->queues) load.others_waiting += queue.waiting;
  }
  return load;
}

}  // namespace

std::vector<Route> current_routes(Core& core, const JobSpec& spec, const std::vector<Need>& needs) {
  std::map<std::string, ClusterFacts> facts;
  for (const auto& [key, station] : core.stations) {
    if (!station.is_former) facts[station.config->name] = {station.trouble.empty(), station.survey, station.has};
  }
  return routes_for(spec, needs, *core.config, facts);
}

std::vector<Route> routes_of(Core& core, const Job& job) {
  if (core.routes.size() > kCachedRoutes) core.routes.clear();
  auto cached = core.routes.find(job.route_key);
  if (cached == core.routes.end()) {
    cached =
        core.routes.emplace(job.route_key, current_routes(core, *core.jobs.spec(job.row.id.number), job.needs)).first;
    for (Route& route : cached->second) route.request = {};
  }
  std::vector<Route> routes = cached->second;
  const AcceptedUnder& accepted = core.accepted_under(job);
  for (Route& route : routes) {
    if (const auto refusal = job.race.refusals.find(route.cluster); refusal != job.race.refusals.end()) {
      route = {.cluster = route.cluster, .reason = refusal->second};
    } else if (!may_go_to(accepted, *core.station(route.cluster).config, core.accepting->choice)) {
      route = {.cluster = route.cluster, .reason = "it is not as configured when the job was submitted"};
    } else if (job.not_here && core.station(route.cluster).config->login.is_local()) {
      route = {.cluster = route.cluster, .reason = "a job that ran elsewhere may start nothing on this machine"};
    }
  }
  return routes;
}

std::optional<SiteRequest> request_for(Core& core, const JobSpec& spec, const std::string& cluster) {
  for (const Route& route : current_routes(core, spec, {})) {
    if (route.cluster == cluster && route.verdict == Route::Verdict::yes) return route.request;
  }
  return std::nullopt;
}

bool pursue(Core& core, const std::vector<Route>& routes) {
  bool is_awaited = false;
  for (const Route& route : routes) {
    Station& station = core.station(route.cluster);
    if (route.verdict == Route::Verdict::no || open_for(*station.config, now()) == 0) continue;
    want(core, station);
    if (!station.is_up()) {
      is_awaited = is_awaited || station.trouble.empty();
      continue;
    }
    if (!station.survey ||
        (station.surveyed < now() - kSurveyStandsFor / 1000 &&
         (station.survey_tried == 0 || station.survey_tried < steady_milliseconds() - kSurveyStandsFor))) {
      start_survey(core, station);
    }
    if (!route.ask.empty()) start_probe(core, station, route.ask);
    is_awaited = is_awaited || (route.verdict == Route::Verdict::unknown && (station.surveying || station.probing));
  }
  return is_awaited;
}

bool survey_again(Core& core, const std::vector<Route>& routes, Seconds if_older_than) {
  bool is_asking = false;
  for (const Route& route : routes) {
    Station& station = core.station(route.cluster);
    if ((!route.unknown_queue && !route.too_large) || !station.survey || station.surveyed > now() - if_older_than)
      continue;
    station.survey.reset();
    is_asking = true;
  }
  if (is_asking) core.facts_changed();
  return is_asking;
}

std::string reasons_against(const std::vector<Route>& routes) {
  std::vector<std::string> lines;
  lines.reserve(routes.size());
  for (const Route& route : routes) lines.push_back(route.cluster + ": " + route.reason);
  return join(lines, "\n");
}

std::vector<race::Load> current_loads(Core& core) {
  std::map<std::string_view, Use> uses;
  for (auto& [key, station] : core.stations) station.put_off.clear();
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      Use& use = uses[copy.entry];
      ++use.copies;
      Station* station = copy.phase == race::Phase::submitting ? core.station_of(copy) : nullptr;
      if (station != nullptr && station->request_pauses.contains(job.route_key)) {
        station->put_off.insert(job.route_key);
        ++use.put_off;
        continue;
      }
      if (copy.phase <= race::Phase::won) use.cpus += std::max<std::int64_t>(job.row.cpus, 1);
      // A loser counts against the site's limit until it has been deleted.
      if (copy.is_waiting() || (!copy.is_live() && !copy.cancelled)) ++use.waiting;
      if (copy.phase == race::Phase::queued) use.oldest_waiting = std::min(use.oldest_waiting, copy.placed_at);
    }
  }
  for (auto& [name, station] : core.stations) {
    if (station.copies == 0 && uses[name].copies > 0) {
      want(core, station);
      station.wake.notify_one();
    }
    station.copies = uses[name].copies;
  }
  std::vector<race::Load> loads;
  for (const ClusterConfig& cluster : core.config->clusters)
    loads.push_back(load_of(core.station(cluster.name), uses[core.station(cluster.name).key]));
  return loads;
}

}  // namespace cjs
