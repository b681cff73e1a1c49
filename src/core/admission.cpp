#include "core/admission.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "core/housekeeper.hpp"
#include "core/lifecycle.hpp"
#include "core/queries.hpp"
#include "core/routing.hpp"
#include "core/views.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

// How long a user at the prompt waits for a cluster's opinion.
constexpr std::chrono::seconds kPatience{5};
constexpr Seconds kFreshSurvey = 10;

bool has_verdict(const std::vector<Route>& routes, Route::Verdict verdict) {
  return std::ranges::count(routes, verdict, &Route::verdict) > 0;
}

bool is_hopeless(const std::vector<Route>& routes) {
  return !has_verdict(routes, Route::Verdict::yes) && !has_verdict(routes, Route::Verdict::unknown);
}

void settle_names(const Config& config, JobSpec& spec) {
  const auto is_known = [&](const std::string& name) {
    return config.find(name) != nullptr || std::ranges::count(config.clusters, name, &ClusterConfig::pool) > 0;
  };
  for (Destination& destination : spec.destinations) {
    if (destination.cluster.empty() || is_known(destination.cluster)) continue;
    if (same_host(destination.cluster, config.server) || same_host(destination.cluster, short_host_name())) {
      destination.cluster.clear();
      continue;
    }
    throw Error("Unknown Host.\n" + no_such_cluster(config, destination.cluster), pbs_status::kUnknownServer);
  }
  for (auto* files : {&spec.stage_in, &spec.stage_out}) {
    for (StagedFile& file : *files) {
      if (file.cluster == config.server && !is_known(file.cluster)) file.cluster.clear();
    }
  }
}

// A queue or node may have been added since the last survey. Returns whether any is being asked.
bool ask_again(Core& core, const std::vector<Route>& routes) {
  bool is_asking = false;
  for (const Route& route : routes) {
    Station& station = core.stations.at(route.cluster);
    if ((!route.unknown_queue && !route.too_large) || !station.survey || station.surveyed > now() - kFreshSurvey)
      continue;
    station.survey.reset();
    is_asking = true;
  }
  if (is_asking) core.facts_changed();
  return is_asking;
}

Error refusal(const JobSpec& spec, const std::string& reasons, bool unknown_queue, bool too_large) {
  const std::string details = "\n" + reasons;
  if (unknown_queue || contains(reasons, "Unknown queue"))
    return Error("Unknown queue" + details, pbs_status::kUnknownQueue);
  if (!too_large && !contains(reasons, "resource limits")) {
    for (const auto& [name, value] : spec.resources.other) {
      if (contains(reasons, name))
        return Error("Unknown resource Resource_List." + name + details, pbs_status::kUnknownResource);
    }
    for (const Chunk& chunk : spec.resources.chunks) {
      for (const auto& [name, value] : chunk.other) {
        if (contains(reasons, name)) return Error("Unknown resource: " + name + details, pbs_status::kUnknownResource);
      }
    }
  }
  return Error("Job violates queue and/or server resource limits" + details, pbs_status::kExceedsLimits);
}

void check_dependencies(Core& core, const Submission& submission, const std::optional<Parent>& parent) {
  for (std::size_t i = 0; i < submission.spec.dependencies.size(); ++i) {
    const JobId id = submission.spec.dependencies[i].job;
    const std::string server = i < submission.dependency_servers.size() ? submission.dependency_servers[i] : "";
    const auto job = core.jobs.find(id);
    if (!job || (parent && job->chain != parent->chain) || (!server.empty() && !same_host(server, core.jobs.server))) {
      throw Error("Unknown Job Id " + to_string(id, server.empty() ? core.jobs.server : server) + " in -W depend",
                  pbs_status::kUnknownJob);
    }
  }
}

// Refuses a directory too large to be meant. One walk tells for every cluster that would copy it.
void check_inputs(Core& core, const Config& config, const JobSpec& spec, const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    const ClusterConfig* cluster = config.find(route.cluster);
    if (route.verdict != Route::Verdict::no && cluster != nullptr &&
        !core.stager.measure(config, *cluster, spec).root.empty())
      return;
  }
}

Job new_job(JobId id, const JobSpec& spec, const std::vector<Need>& needs, const std::optional<Parent>& parent) {
  Job job;
  job.row.id = id;
  if (spec.array) job.array = ArrayState{.size = count_indices(spec.array->ranges)};
  adopt_spec(job, spec);
  job.chain = parent ? parent->chain : id.number;
  job.created = now();
  job.held = spec.held;
  job.waits_for = spec.dependencies;
  job.needs = needs;
  job.route_key = route_key(spec, needs);
  if (parent) {
    job.not_here = !parent->ran_here;
    job.confined_to = parent->root;
    if (parent->has_private_files) job.awaits_files_of = parent->id;
  }
  return job;
}

JobId next_id(Core& core, const JobSpec& spec) {
  Lock lock(core.mutex);
  std::int64_t number = core.last_number + 1;
  lock.unlock();
  for (const auto& extension : core.extensions) number = extension->job_number(number).value_or(number);
  lock.lock();
  core.last_number = number;
  return {number, spec.array ? JobId::kWholeArray : JobId::kPlain};
}

bool tell_finished(const Core& core, const JobDetails& job) {
  return 0 == std::ranges::count_if(core.extensions, [&](const auto& extension) {
           return !attempt("releasing a job", [&] { extension->finished(job); }).empty();
         });
}

// So that a mistyped resource fails at the prompt, as it would have.
void await_first_answer(Core& core, JobId id, const JobSpec& spec) {
  Lock lock(core.mutex);
  std::optional<Job> job;
  core.changed.wait_for(lock, kPatience, [&] {
    job = core.jobs.find(id);
    return !job || !is_eligible(*job, now()) || core.accepted_routes.contains(job->route_key) ||
           job->race.winner() != nullptr || (core.is_placed && !job->backlog.empty());
  });
  core.at_the_prompt.erase(id);
  if (!job || job->ending != Ending::refused) return;
  const JobDetails details = details_of(core, *job);
  lock.unlock();
  if (tell_finished(core, details)) {
    lock.lock();
    // Its copies' directories are cleared first.
    core.changed.wait_for(lock, kPatience, [&] { return !core.jobs.active().contains(id); });
    if (!core.jobs.active().contains(id)) core.jobs.forget(id.number);
  }
  throw refusal(spec, job->reason.substr(job->reason.find('\n') + 1), false, false);
}

}  // namespace

std::vector<Route> await_routes(Core& core, JobSpec& spec, const std::vector<Need>& needs, bool need_all) {
  Lock lock(core.mutex);
  if (!core.config_error.empty()) throw Error(core.config_error);
  settle_names(*core.config, spec);
  std::vector<Route> routes;
  bool has_asked_again = false;
  core.changed.wait_for(lock, need_all ? 4 * kPatience : kPatience, [&] {
    routes = current_routes(core, spec, needs);
    if (is_hopeless(routes) && !std::exchange(has_asked_again, true) && ask_again(core, routes))
      routes = current_routes(core, spec, needs);
    const bool is_awaiting = pursue(core, routes);
    return !is_awaiting || (!need_all && has_verdict(routes, Route::Verdict::yes));
  });
  return routes;
}

void require_route(const JobSpec& spec, const std::vector<Route>& routes) {
  if (!is_hopeless(routes)) return;
  const bool too_large = std::ranges::any_of(routes, &Route::too_large);
  throw refusal(spec, reasons_against(routes), !too_large && std::ranges::any_of(routes, &Route::unknown_queue),
                too_large);
}

Accepted admit(Core& core, Submission submission, const std::string& key, const std::optional<Parent>& parent) {
  JobSpec& spec = submission.spec;
  const auto submitted_before = [&]() -> std::optional<Accepted> {
    const Lock lock(core.mutex);
    const auto id = key.empty() ? std::nullopt : core.jobs.store().submitted_under(key);
    return id ? std::optional(Accepted{*id, core.name_of(*id)}) : std::nullopt;
  };
  if (const auto known = submitted_before()) return *known;
  if (spec.array && count_indices(spec.array->ranges) > kMaxSubjobs)
    throw Error("Array job exceeds server or queue size limit", 3);

  // A need never rules out the last cluster, so it is nothing to keep the user waiting for.
  const std::vector<Route> routes = await_routes(core, spec, {}, false);
  require_route(spec, routes);
  const std::vector<Need> needs = needs_of(spec);
  Lock lock(core.mutex);
  check_dependencies(core, submission, parent);
  const auto config = core.config;
  lock.unlock();
  check_inputs(core, *config, spec, routes);

  Lock one_at_a_time(core.admission);
  if (const auto known = submitted_before()) return *known;
  const JobId id = next_id(core, spec);
  bool awaits_answer = false;
  try {
    for (const auto& extension : core.extensions) extension->admit(id, spec);
    if (!spec.cluster_accounts.empty()) require_route(spec, await_routes(core, spec, {}, false));
    const Job job = new_job(id, spec, needs, parent);
    const Lock commit_lock(core.mutex);
    check_dependencies(core, submission, parent);
    mark_busy(core, true);
    core.edit([&](JobTable::Edit& change) {
      core.jobs.store().set_setting("last_number", std::to_string(id.number));
      change.add(job, spec, key);
    });
    core.last_submission = steady_milliseconds();
    core.parked = core.parked && !key.empty();
    awaits_answer = key.empty() && !spec.array && only_a_site_can_judge(spec);
    if (awaits_answer) core.at_the_prompt.insert(id);
  } catch (...) {
    tell_finished(core, {.row = {.id = id}});
    throw;
  }
  one_at_a_time.unlock();
  if (awaits_answer) await_first_answer(core, id, spec);
  return {id, to_string(id, config->server)};
}

}  // namespace cjs
