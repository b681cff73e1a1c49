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
constexpr std::chrono::seconds kPatienceWithComplaint{20};
constexpr Seconds kFreshSurvey = 10;

constexpr const char* kBeyondLimits = "Job violates queue and/or server resource limits";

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

// `otherwise` is the headline where OpenPBS has none of its own.
Error refusal(const JobSpec& spec, const std::string& reasons, bool unknown_queue, bool too_large,
              const std::string& otherwise = kBeyondLimits) {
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
  return Error(otherwise + details, pbs_status::kExceedsLimits);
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
    job.race.frozen = parent->is_frozen;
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

// Whether any of them is known to take such a job. A host takes whatever we let it have.
bool is_known_to_be_taken(Core& core, const Job& job, const std::vector<Route>& routes) {
  return std::ranges::any_of(routes, [&](const Route& route) {
    if (route.verdict == Route::Verdict::no || core.config->find(route.cluster) == nullptr) return false;
    const Station& station = core.station(route.cluster);
    return station.config->kind == ClusterKind::host || core.has_taken(station, job.route_key);
  });
}

enum class Answer { awaited, being_judged, given };

Answer answer_to(Core& core, const Job& job, const std::vector<Route>& routes) {
  if (!is_eligible(job, now()) || job.row.started != 0 || is_known_to_be_taken(core, job, routes)) return Answer::given;
  bool is_judged = false;
  for (const auto& [key, station] : core.stations) {
    const auto pause = station.request_pauses.find(job.route_key);
    if (pause != station.request_pauses.end() && pause->second.complaints == 0)
      return Answer::given;  // a limit, or trouble
    is_judged = is_judged || pause != station.request_pauses.end();
  }
  if (is_judged) return Answer::being_judged;
  const bool has_copies = core.jobs.has_copies(job.row.id.number);
  const auto is_silent = [&](const Route& route) {
    return route.verdict == Route::Verdict::no || core.config->find(route.cluster) == nullptr ||
           core.station(route.cluster).pause.length > 0 || !core.station(route.cluster).trouble.empty();
  };
  return std::ranges::all_of(routes, is_silent) || (!has_copies && core.is_placed) ? Answer::given : Answer::awaited;
}

// So that what its only cluster refuses fails at the prompt, as it would have.
void await_first_answer(Core& core, JobId id, const JobSpec& spec, const std::vector<Route>& routes) {
  Lock lock(core.mutex);
  std::optional<Job> job;
  Answer answer = Answer::awaited;
  const auto ask = [&] { return answer = (job = core.jobs.find(id)) ? answer_to(core, *job, routes) : Answer::given; };
  core.changed.wait_for(lock, kPatience, [&] { return ask() != Answer::awaited; });
  if (answer != Answer::awaited)
    core.changed.wait_for(lock, kPatienceWithComplaint, [&] { return ask() == Answer::given; });
  core.at_the_prompt.erase(id.number);
  if (answer != Answer::given) core.unanswered_routes.insert(job->route_key);
  if (!job || job->ending != Ending::refused) return;
  const JobDetails details = details_of(core, *job);
  lock.unlock();
  if (tell_finished(core, details)) {
    lock.lock();
    // Its copies' directories are cleared first.
    if (core.changed.wait_for(lock, kPatience, [&] { return !core.jobs.has_copies(id.number); }))
      core.jobs.forget(id.number);
  }
  const std::string reasons = job->reason.substr(job->reason.find('\n') + 1);
  std::string headline = kBeyondLimits;
  if (!job->race.refusals.empty()) {
    const std::string& words = job->race.refusals.begin()->second;
    headline = words.substr(words.rfind('\n') + 1);
    for (const std::string_view prefix : {"qsub: ", "sbatch: error: "}) {
      if (headline.starts_with(prefix)) headline.erase(0, prefix.size());
    }
  }
  throw refusal(spec, reasons, false, false, headline);
}

// A job that no user has typed goes by the configuration of the job or flow that it comes from.
std::string configuration_for(Core& core, const std::string& key, const std::optional<Parent>& parent) {
  if (parent) return parent->configuration;
  if (!core.config_error.empty()) key.empty() ? throw Error(core.config_error) : throw TryLater(core.config_error);
  if (key.empty()) return core.accepting->digest;
  JobStore& store = core.jobs.store();
  const std::string name = "configuration of " + key.substr(0, key.find(' '));
  if (store.setting(name).empty()) store.set_setting(name, core.accepting->digest);
  return store.setting(name);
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
    if (is_hopeless(routes) && !std::exchange(has_asked_again, true) && survey_again(core, routes, kFreshSurvey))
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

  Lock lock(core.mutex);
  const std::string configuration = configuration_for(core, key, parent);
  // What is configured now is no reason to refuse it: it can wait for its own clusters.
  const bool can_be_judged = core.config_error.empty() && configuration == core.accepting->digest;
  lock.unlock();
  // A need never rules out the last cluster, so it is nothing to keep the user waiting for.
  const std::vector<Route> routes = can_be_judged ? await_routes(core, spec, {}, false) : std::vector<Route>{};
  if (can_be_judged) require_route(spec, routes);
  const std::vector<Need> needs = needs_of(spec);
  spec.targets_seen = Stager::note_targets(spec);
  lock.lock();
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
    if (can_be_judged && !spec.cluster_accounts.empty()) require_route(spec, await_routes(core, spec, {}, false));
    Job job = new_job(id, spec, needs, parent);
    job.configuration = configuration;
    job.had_route = !can_be_judged || has_verdict(routes, Route::Verdict::yes);
    const Lock commit_lock(core.mutex);
    check_dependencies(core, submission, parent);
    mark_busy(core, true);
    core.edit([&](JobTable::Edit& change) {
      core.jobs.store().set_setting("last_number", std::to_string(id.number));
      change.add(job, spec, key);
    });
    core.last_submission = steady_milliseconds();
    core.parked = core.parked && !key.empty();
    awaits_answer =
        key.empty() && !core.unanswered_routes.contains(job.route_key) && !is_known_to_be_taken(core, job, routes);
    if (awaits_answer) core.at_the_prompt.insert(id.number);
  } catch (...) {
    tell_finished(core, {.row = {.id = id}});
    throw;
  }
  one_at_a_time.unlock();
  if (awaits_answer) await_first_answer(core, id, spec, routes);
  return {id, to_string(id, config->server)};
}

}  // namespace cjs
