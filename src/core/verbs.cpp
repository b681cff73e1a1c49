#include "core/verbs.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/admission.hpp"
#include "core/housekeeper.hpp"
#include "core/job_server.hpp"
#include "core/queries.hpp"
#include "core/routing.hpp"
#include "core/views.hpp"
#include "core/watcher.hpp"
#include "pbs/job_id.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

Job existing_job(Core& core, JobId id) {
  auto job = core.jobs.find(id);
  if (!job) throw unknown_job(core.name_of(id));
  return *job;
}

JobDetails wait_for_end(Core& core, JobId id, const Connection& caller) {
  Lock lock(core.mutex);
  while (!core.changed.wait_for(lock, 1s, [&] { return existing_job(core, id).is_finished(); })) {
    if (caller.peer_has_gone()) throw Disconnected("no one waits any more");
  }
  return details_of(core, existing_job(core, id));
}

Overview overview_of(Core& core) {
  std::vector<ClusterView> clusters = JobServer(core, {.other_users = true}).clusters();
  const Lock lock(core.mutex);
  Overview overview{core.jobs.server,   getpid(),          short_host_name(),
                    core.started,       core.config_error, core.jobs.store().unfinished_count(),
                    std::move(clusters)};
  for (const auto& [id, job] : core.jobs.active()) {
    overview.active.push_back(details_of(core, job));
    overview.active.back().spec = {};
  }
  return overview;
}

void survey_clusters(Core& core, std::vector<std::string> names) {
  Lock lock(core.mutex);
  if (!core.config_error.empty()) throw Error(core.config_error);
  if (names.empty()) {
    for (const ClusterConfig& cluster : core.config->clusters) {
      if (open_for(cluster, now()) != 0) names.push_back(cluster.name);
    }
  }
  std::set<std::string> asked;
  const auto is_done = [&](const std::string& name) {
    Station& station = core.station(name);
    want(core, station);
    if (!station.is_up()) return !station.trouble.empty();
    if (asked.insert(name).second) start_survey(core, station);
    return !station.surveying;
  };
  core.changed.wait_for(lock, 90s, [&] {
    std::erase_if(names, is_done);
    return names.empty();
  });
}

std::vector<Explanation> explain_job(Core& core, JobSpec spec) {
  const std::vector<Route> routes = await_routes(core, spec, needs_of(spec), true);
  Lock lock(core.mutex);
  const auto config = core.config;
  const std::string token = token_text(core.store_id, {{core.last_number + 1}, 1});
  std::map<std::string, std::string> spools;
  for (const auto& [key, station] : core.stations) {
    const std::string& name = station.config->name;
    if (station.is_former) continue;
    spools[name] =
        station.reach ? station.reach->copies : station.config->spool + "/" + core.store_id + "/copies/" + name;
  }
  lock.unlock();
  std::vector<Explanation> explanations;
  for (const Route& route : routes) {
    Explanation& explanation = explanations.emplace_back(Explanation{route.cluster, route.reason});
    const ClusterConfig* cluster = config->find(route.cluster);
    if (route.verdict != Route::Verdict::yes || cluster == nullptr) continue;
    const auto adapter = make_adapter(*cluster);
    const std::string directory = spools[route.cluster] + "/" + token;
    const InputSummary inputs = core.stager.measure(*config, *cluster, spec);
    explanation = {route.cluster,
                   "",
                   adapter->batch_script(route.request, token, directory),
                   adapter->submit_command(route.request, token, directory),
                   script_to_run(*cluster, spec),
                   inputs.root,
                   inputs.files,
                   inputs.bytes,
                   directory};
  }
  return explanations;
}

std::vector<std::string> interactive_command(Core& core, JobSpec spec) {
  const std::vector<Route> routes = await_routes(core, spec, {}, true);
  require_route(spec, routes);
  const Lock lock(core.mutex);
  race::Candidate candidate{.cpus = 0, .walltime = spec.resources.walltime};
  std::vector<race::Load> loads = current_loads(core);
  for (std::size_t i = 0; i < std::min(routes.size(), loads.size()); ++i) {
    if (routes[i].verdict == Route::Verdict::yes) candidate.allowed.push_back(i);
    // It is the user's own ssh that logs in, so even a cluster that we cannot reach will do if there is no other.
    if (loads[i].room <= 0)
      loads[i] = {.room = 1, .waiting = INT32_MAX, .stalled = true, .open_seconds = loads[i].open_seconds};
  }
  const auto placed = race::place(loads, {candidate}, {.max_copies = 1});
  if (placed.empty()) throw Error("no cluster can give a terminal now\n" + reasons_against(routes));
  const ClusterConfig& cluster = core.config->clusters[placed.front().cluster];
  return terminal_command(cluster.login,
                          make_adapter(cluster)->interactive_command(routes[placed.front().cluster].request));
}

// One request, one answer.
template <class Request, class Function>
Handler answering(Function function) {
  return [function](Connection& caller) { caller.send(function(caller.receive<Request>(), caller)); };
}

}  // namespace

void serve_core_verbs(Core& core, Services& services) {
  services.serve("pbs", answering<Invocation>([&core](const Invocation& invocation, Connection& caller) {
                   JobServer server(core, {.other_users = true});
                   return run_pbs_command(invocation, server, [&](const Printout& piece) { caller.send(piece); });
                 }));
  services.serve("submit", answering<Submission>(
                               [&core](Submission job, Connection&) { return admit(core, std::move(job), ""); }));
  services.serve("wait",
                 answering<JobId>([&core](JobId id, Connection& caller) { return wait_for_end(core, id, caller); }));
  services.serve("details", answering<JobId>([&core](JobId id, Connection&) {
                   const Lock lock(core.mutex);
                   JobDetails details = details_of(core, existing_job(core, id));
                   details.spec.script = core.jobs.store().script(id.number);
                   return details;
                 }));
  services.serve("resolve", answering<std::string>([&services](const std::string& typed, Connection&) {
                   return parse_job_id(typed, services.server().name());
                 }));
  services.serve("overview", answering<Nothing>([&core](Nothing, Connection&) { return overview_of(core); }));
  services.serve("survey", answering<std::vector<std::string>>([&core](std::vector<std::string> names, Connection&) {
                   survey_clusters(core, std::move(names));
                   return overview_of(core);
                 }));
  services.serve("explain",
                 answering<JobSpec>([&core](JobSpec spec, Connection&) { return explain_job(core, std::move(spec)); }));
  services.serve("interactive", answering<JobSpec>([&core](JobSpec spec, Connection&) {
                   return interactive_command(core, std::move(spec));
                 }));
  services.serve("sync", answering<Nothing>([&core](Nothing, Connection& caller) { return sync_jobs(core, caller); }));
  services.serve("tail", [&core](Connection& caller) { tail_job(core, caller.receive<TailRequest>(), caller); });
  services.serve("stop", [&core](Connection&) { stop_core(core); });
}

}  // namespace cjs
