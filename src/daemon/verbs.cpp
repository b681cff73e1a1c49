#include "daemon/verbs.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "daemon/admission.hpp"
#include "daemon/job_server.hpp"
#include "pbs/job_id.hpp"
#include "slurm/slurm.hpp"
#include "software/software.hpp"
#include "software/supply.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

Overview overview_of(Daemon& daemon) {
  std::vector<ClusterView> clusters = JobServer(daemon, {.other_users = true}).clusters();
  return daemon.call([&] {
    engine::State& state = daemon.state();
    Overview overview{state.configuration.config->server,
                      getpid(),
                      short_host_name(),
                      daemon.started,
                      state.configuration.error,
                      daemon.store().unfinished_count(),
                      std::move(clusters)};
    for (const auto& [id, job] : state.jobs.active()) {
      if (!job.runner) overview.active.emplace_back(details_of(state, job)).spec = {};
    }
    return overview;
  });
}

void survey_clusters(Daemon& daemon, std::vector<std::string> names, std::chrono::milliseconds patience = 90s) {
  daemon.call([&] {
    const engine::State::Configuration& configuration = daemon.state().configuration;
    if (!configuration.error.empty()) throw Error(configuration.error);
    const bool asks_all = names.empty();
    for (const ClusterConfig& cluster : configuration.config->clusters) {
      if (asks_all && open_for(cluster, now()) != 0) names.push_back(cluster.name);
    }
    engine::Pursue pursue{.survey = true};
    for (const std::string& name : names) {
      daemon.executor().check_link(daemon.state().cluster(name).key);
      pursue.routes.push_back({name});
    }
    daemon.step(pursue);
  });
  daemon.await(patience, [&] {
    return std::ranges::all_of(names, [&](const std::string& name) {
      const engine::Cluster& cluster = daemon.state().cluster(name);
      return cluster.login.is_up ? !cluster.facts.wants_survey && cluster.count<engine::TakeSurvey>() == 0
                                 : !cluster.login.trouble.empty();
    });
  });
}

// Nobody surveys unasked, so whoever shows nodes has old ones renewed. As there is something to show, it waits only
// briefly, and not for a cluster that was down.
void renew_surveys(Daemon& daemon, const std::vector<std::string>& names) {
  std::vector<std::string> awaited;
  daemon.call([&] {
    engine::State& state = daemon.state();
    if (!state.configuration.error.empty()) return;
    for (const std::string& name : names) {
      const engine::Cluster& cluster = state.cluster(name);
      const engine::Milliseconds tried = cluster.facts.survey_tried;
      const bool has_just_failed = tried != 0 && tried > steady_milliseconds() - ClusterView::kSurveyShownFor * 1000;
      if (has_just_failed || cluster.count<engine::TakeSurvey>() > 0 || open_for(*cluster.config, now()) == 0) continue;
      if (cluster.login.trouble.empty()) {
        awaited.push_back(name);
      } else {
        daemon.step(engine::Pursue{.routes = {{name}}, .survey = true});
      }
    }
  });
  if (!awaited.empty()) survey_clusters(daemon, awaited, 3s);
}

// Gets every job to where it needs this machine no more.
Printout sync_jobs(Daemon& daemon, const Connection& caller) {
  daemon.send(engine::Park{});
  Printout report;
  while (!daemon.await(500ms, [&] {
    engine::State& state = daemon.state();
    if (!state.placing.parked) daemon.step(engine::Park{});  // a qsub has come in between
    if (!state.placing.is_placed || is_progressing(state)) return false;
    report = sync_report(state, daemon.store().rows(false, std::nullopt, std::nullopt));
    return true;
  })) {
    if (!caller.peer_has_gone()) continue;
    daemon.send(engine::Park{false});
    throw Disconnected("no one waits any more");
  }
  return report;
}

void explain_software_on(Daemon& daemon, const JobSpec& spec, Explanation& explanation) {
  try {
    SoftwareOutlook outlook = explain_software(daemon.client_named(explanation.cluster)->endpoint(), spec);
    explanation.software = std::move(outlook.lines);
    explanation.why_not = std::move(outlook.refusal);
  } catch (const LinkError& error) {
    explanation.software = {std::string("not known while it cannot be reached: ") + error.what()};
  }
}

// Less the clusters that its account rules out. A job that exists has been admitted already.
std::vector<Route> admitted_routes(Daemon& daemon, JobSpec& spec) {
  const std::vector<Need> needs = needs_left(spec);
  std::vector<Route> routes = await_routes(daemon, spec, needs, true);
  if (!spec.cluster_accounts.empty()) return routes;
  try {
    rehearse_admission(daemon, spec);
  } catch (const Error& refusal) {
    for (Route& route : routes) {
      if (route.verdict != Route::Verdict::no) route = {.cluster = route.cluster, .reason = refusal.what()};
    }
    return routes;
  }
  return spec.cluster_accounts.empty() ? routes : await_routes(daemon, spec, needs, true);
}

std::vector<Explanation> explain_job(Daemon& daemon, JobSpec spec) {
  const auto config_at_first = daemon.call([&] { return daemon.state().configuration.config; });
  spec.aliases = daemon.executor().stager.find_aliases(*config_at_first, spec);
  find_software(*config_at_first, spec);
  const std::vector<Route> routes = admitted_routes(daemon, spec);
  std::string token;
  StringMap spools;
  const auto config = daemon.call([&] {
    engine::State& state = daemon.state();
    token = token_text(state.store_id, {{state.last_number + 1}, 1});
    for (const ClusterConfig& cluster : state.configuration.config->clusters) {
      const std::string& known = state.cluster(cluster.name).login.copies_directory;
      spools[cluster.name] = known.empty() ? cluster.spool + "/" + state.store_id + "/copies/" + cluster.name : known;
    }
    return state.configuration.config;
  });
  std::vector<Explanation> explanations;
  for (const Route& route : routes) {
    Explanation& explanation = explanations.emplace_back(Explanation{route.cluster, route.reason});
    const ClusterConfig* cluster = config->find(route.cluster);
    if (route.verdict != Route::Verdict::yes || cluster == nullptr) continue;
    const auto adapter = make_adapter(*cluster);
    const std::string directory = spools[route.cluster] + "/" + token;
    const InputSummary inputs =
        daemon.executor().stager.measure(*config, *cluster, spec, !spec.held && spec.dependencies.empty());
    explanation = {route.cluster,
                   "",
                   adapter->batch_script(route.request, token, directory),
                   adapter->submit_command(route.request, token, directory),
                   script_to_run(*cluster, spec, directory),
                   inputs.root,
                   inputs.files,
                   inputs.bytes,
                   directory,
                   inputs.contents,
                   inputs.named_paths};
    if (!spec.software.empty() && !cluster->login.is_local()) explain_software_on(daemon, spec, explanation);
  }
  return explanations;
}

std::vector<std::string> interactive_command(Daemon& daemon, JobSpec spec) {
  require_route(spec, await_routes(daemon, spec, {}, true));
  rehearse_admission(daemon, spec);
  const std::vector<Route> routes = await_routes(daemon, spec, {}, true);
  require_route(spec, routes);
  race::Candidate candidate{.cpus = 0, .walltime = spec.resources.walltime};
  auto [loads, config] = daemon.call(
      [&] { return std::pair(current_loads(daemon.state(), clocks()), daemon.state().configuration.config); });
  for (std::size_t i = 0; i < std::min(routes.size(), loads.size()); ++i) {
    if (routes[i].verdict == Route::Verdict::yes) candidate.allowed.push_back(i);
    // It is the user's own ssh that logs in, so even a cluster that we cannot reach will do if there is no other.
    if (loads[i].room <= 0)
      loads[i] = {.room = 1, .waiting = INT32_MAX, .stalled = true, .open_seconds = loads[i].open_seconds};
  }
  const auto placed = race::place(loads, {candidate}, {.max_copies = 1});
  if (placed.empty()) throw Error("no cluster can give a terminal now\n" + reasons_against(routes));
  const ClusterConfig& cluster = config->clusters[placed.front().cluster];
  return terminal_command(cluster.login,
                          make_adapter(cluster)->interactive_command(routes[placed.front().cluster].request));
}

std::string undo_job(Daemon& daemon, JobId id) {
  const std::string name = daemon.call([&] {
    engine::State& state = daemon.state();
    if (!existing_job(state, id).is_finished()) throw Error(state.name_of(id) + " has not finished");
    return state.name_of(id);
  });
  std::string text;
  for (const std::string& line : daemon.executor().stager.undo(id, name)) text += one_line(line) + "\n";
  if (text.empty()) throw Error("nothing is set aside for " + name);
  return text;
}

// One request, one answer.
template <class Request, class Function>
Handler answering(Function function) {
  return [function](Connection& caller) { caller.send(function(caller.receive<Request>(), caller)); };
}

}  // namespace

Job existing_job(engine::State& state, JobId id) {
  auto job = state.jobs.find(id);
  if (!job) throw unknown_job(state.name_of(id));
  return *job;
}

void serve_core_verbs(Daemon& daemon, CoreServices& services) {
  const auto details = [&daemon](JobId id, bool with_script) {
    return daemon.call([&] {
      JobDetails found = details_of(daemon.state(), existing_job(daemon.state(), id));
      if (with_script) found.spec.script = daemon.store().script(id.number);
      return found;
    });
  };
  services.serve("pbs", answering<Invocation>([&daemon](const Invocation& invocation, Connection& caller) {
                   JobServer server(daemon, {.other_users = true});
                   return run_pbs_command(invocation, server, [&](const Printout& piece) { caller.send(piece); });
                 }));
  services.serve("slurm", answering<Invocation>([&daemon](const Invocation& invocation, Connection& caller) {
                   JobServer server(daemon, {.other_users = true});
                   return run_slurm_command(invocation, server, [&](const Printout& piece) { caller.send(piece); });
                 }));
  services.serve("submit", answering<Submission>(
                               [&daemon](Submission job, Connection&) { return admit(daemon, std::move(job), ""); }));
  services.serve("wait", [&daemon, &services, details](Connection& caller) {
    const auto id = caller.receive<JobId>();
    daemon.call([&] {
      daemon.when_finished(id, std::move(caller), [&services, details, id](Connection waiting) {
        services.resume(std::move(waiting), [details, id](Connection& told) { told.send(details(id, false)); });
      });
    });
  });
  services.serve("details", answering<JobId>([details](JobId id, Connection&) { return details(id, true); }));
  services.serve("resolve", answering<std::string>([&services](const std::string& typed, Connection&) {
                   return parse_job_id(typed, services.server().name());
                 }));
  services.serve("undo", answering<JobId>([&daemon](JobId id, Connection&) { return undo_job(daemon, id); }));
  services.serve("overview", answering<Nothing>([&daemon](Nothing, Connection&) { return overview_of(daemon); }));
  services.serve("survey", answering<std::vector<std::string>>([&daemon](std::vector<std::string> names, Connection&) {
                   survey_clusters(daemon, std::move(names));
                   return overview_of(daemon);
                 }));
  services.serve("resurvey",
                 answering<std::vector<std::string>>([&daemon](const std::vector<std::string>& names, Connection&) {
                   renew_surveys(daemon, names);
                   return overview_of(daemon);
                 }));
  services.serve("explain", answering<JobSpec>(
                                [&daemon](JobSpec spec, Connection&) { return explain_job(daemon, std::move(spec)); }));
  services.serve("interactive", answering<JobSpec>([&daemon](JobSpec spec, Connection&) {
                   return interactive_command(daemon, std::move(spec));
                 }));
  services.serve("sync",
                 answering<Nothing>([&daemon](Nothing, Connection& caller) { return sync_jobs(daemon, caller); }));
  services.serve("transfers",
                 answering<std::vector<std::string>>([&daemon](const std::vector<std::string>& ids, Connection&) {
                   return daemon.call([&] { return describe_transfers(daemon.state(), ids); });
                 }));
  services.serve("clean", answering<CleanRequest>([&daemon](const CleanRequest& request, Connection&) {
                   return clean_up(daemon, request);
                 }));
  serve_file_verbs(daemon, services);
  serve_placement_verbs(daemon, services);
}

}  // namespace cjs
