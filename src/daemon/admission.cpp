#include "daemon/admission.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"
#include "model/lifecycle.hpp"
#include "route/launch.hpp"
#include "route/sizes.hpp"
#include "software/software.hpp"
#include "stage/paths.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

using namespace engine;

// How long a user at the prompt waits for a cluster's opinion.
constexpr std::chrono::seconds kPatience{5};
constexpr std::chrono::seconds kPatienceWithComplaint{20};

bool has_verdict(const std::vector<Route>& routes, Route::Verdict verdict) {
  return std::ranges::count(routes, verdict, &Route::verdict) > 0;
}

bool must_wait(const std::vector<Route>& routes) {
  return !has_verdict(routes, Route::Verdict::yes) && !has_verdict(routes, Route::Verdict::unknown);
}

bool is_hopeless(const std::vector<Route>& routes) {
  return std::ranges::count(routes, Route::Verdict::no, &Route::verdict) == std::ssize(routes);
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

// Needs that no cluster meets, and clusters that the job is kept from. On the loop.
std::vector<std::string> warnings_for(State& state, const Job& job, const std::vector<Route>& routes) {
  std::vector<std::string> warnings;
  if (std::string unmet = job.needs.empty() ? "" : unmet_needs(state, routes, job.needs); !unmet.empty())
    warnings.push_back(std::move(unmet));
  if (!must_wait(routes) && !state.avoiding.failing.contains(job.likeness)) return warnings;
  for (const Route& route : routes_of(state, job)) {
    if (route.verdict == Route::Verdict::not_now && (must_wait(routes) || route.is_distrusted))
      warnings.push_back(route.cluster + ": " + route.reason);
  }
  return warnings;
}

// Until one cluster has all the needs, or none is left to answer. The job is already on its way.
struct NeedSearch {
  Daemon& daemon;
  const std::vector<Need>& needs;
  const std::vector<Route>& routes;
  std::vector<Route> unanswered;
  std::uint64_t asked_at = 0;

  // On the loop.
  bool is_over() {
    State& state = daemon.state();
    while (!needs.empty() && std::exchange(asked_at, state.placing.facts) != state.placing.facts) {
      unanswered = routes_to_probe(state, routes, needs);
      if (!unanswered.empty()) daemon.step(Pursue{unanswered});
    }
    return !awaits_clusters(state, unanswered);
  }

  void await() {
    // A login node that hangs holds up one prompt, and not each of a loop.
    static std::atomic<std::int64_t> vain_until = 0;
    if (steady_milliseconds() > vain_until && !daemon.await(kPatience, [&] { return is_over(); }))
      vain_until = steady_milliseconds() + 60'000;
  }
};

// In OpenPBS's words, and then each cluster's.
Error refusal(const JobSpec& spec, const std::vector<Route>& routes) {
  const std::string details = "\n" + reasons_against(routes);
  Error beyond("Job violates queue and/or server resource limits" + details, pbs_status::kExceedsLimits);
  if (std::ranges::any_of(routes, &Route::too_large)) return beyond;
  if (std::ranges::any_of(routes, &Route::unknown_queue))
    return Error("Unknown queue" + details, pbs_status::kUnknownQueue);
  const auto lacks = std::ranges::find_if(routes, [](const Route& route) { return !route.unknown_resource.empty(); });
  if (lacks == routes.end()) return beyond;
  const std::string& name = lacks->unknown_resource;
  const std::string start =
      spec.resources.other.contains(name) ? "Unknown resource Resource_List." : "Unknown resource: ";
  return Error(start + name + details, pbs_status::kUnknownResource);
}

void identify_dependencies(State& state, JobSpec& spec) {
  for (Dependency& dependency : spec.dependencies) {
    if (dependency.counts_any_end) dependency.job = job_meant(state, dependency.job);
  }
}

void check_dependencies(State& state, const Submission& submission, const std::optional<Parent>& parent) {
  for (std::size_t i = 0; i < submission.spec.dependencies.size(); ++i) {
    if (submission.spec.dependencies[i].kind == Dependency::Kind::singleton) continue;
    const JobId id = submission.spec.dependencies[i].job;
    const std::string server = i < submission.dependency_servers.size() ? submission.dependency_servers[i] : "";
    const auto job = state.jobs.find(id);
    if (!job || (parent && job->chain != parent->chain) ||
        (!server.empty() && !same_host(server, state.configuration.config->server))) {
      throw Error("Unknown Job Id " + to_string(id, server.empty() ? state.configuration.config->server : server) +
                      " in -W depend",
                  pbs_status::kUnknownJob);
    }
  }
}

// Refuses what cannot go with the job. One that is eligible at once gets its snapshot, which the result keeps.
std::shared_ptr<const void> read_inputs(Stager& stager, const Config& config, const std::vector<Route>& routes,
                                        bool is_eligible, JobSpec& spec, std::string& snapshot) {
  std::vector<std::string> clusters;
  for (const Route& route : routes) {
    if (route.verdict != Route::Verdict::no) clusters.push_back(route.cluster);
  }
  if (!routes.empty() && !is_eligible) stager.measure(config, common_view(config, clusters), spec, false);
  if (routes.empty() || !is_eligible) return nullptr;
  if (const std::string cause = unknown_store(config, spec); !cause.empty()) throw StageRefused(cause);
  const TakenSnapshot taken = stager.take_snapshot(config, clusters, spec);
  snapshot = taken.reference;
  if (spec.preferred_cluster.empty() && taken.stayed_bytes > 0) {
    spec.preferred_for = stager.time_to_move(taken.nearest_cluster, taken.stayed_bytes);
    if (spec.preferred_for > 0) spec.preferred_cluster = taken.nearest_cluster;
  }
  return taken.lease;
}

// So that what its only cluster refuses fails at the prompt, as it would have.
void await_first_answer(Daemon& daemon, JobId id, const JobSpec& spec, const std::vector<Route>& routes) {
  Answer answer = Answer::awaited;
  const auto ask = [&] { return answer = answer_to(daemon.state(), id, routes, clocks()); };
  daemon.await(kPatience, [&] { return ask() != Answer::awaited; });
  if (answer == Answer::being_judged) daemon.await(kPatienceWithComplaint, [&] { return ask() == Answer::given; });
  JobDetails refused;
  const std::optional<Error> error = daemon.call([&]() -> std::optional<Error> {
    const auto complaints = daemon.state().placing.at_the_prompt[id.number];
    attempt("ending a prompt", [&] { daemon.step(PromptEnded{id, answer == Answer::given}); });
    const auto job = daemon.state().jobs.find(id);
    if (!job || job->ending != Ending::refused) return std::nullopt;
    refused = details_of(daemon.state(), *job);
    const std::vector<Route> now = routes_of(daemon.state(), *job);
    if (complaints.empty()) return refusal(spec, now);
    const SubmitResult& first = complaints.begin()->second;
    return Error(first.headline + "\n" + reasons_against(now), first.exit_status);
  });
  if (!error) return;
  // Its copies' directories are cleared first.
  if (tell_finished(daemon, refused) &&
      daemon.await(kPatience, [&] { return !daemon.state().jobs.has_copies(id.number); })) {
    daemon.send(ForgetJob{id});
  }
  throw Error(*error);
}

// A job that no user has typed goes by the configuration of the job or flow that it comes from.
std::string configuration_for(State& state, const std::string& key, const std::optional<Parent>& parent) {
  const State::Configuration& current = state.configuration;
  if (parent) return state.jobs.find(parent->id).value().configuration;
  if (!current.error.empty()) key.empty() ? throw Error(current.error) : throw TryLater(current.error);
  if (key.empty()) return current.entries->digest;
  const std::string name = "configuration of " + key.substr(0, key.find(' '));
  if (state.store.setting(name).empty()) state.store.set_setting(name, current.entries->digest);
  return state.store.setting(name);
}

struct RouteSearch {
  Daemon& daemon;
  JobSpec& spec;
  std::vector<Need> needs;
  bool need_all = false;
  std::vector<Route> routes;
  std::uint64_t routed_at = 0;
  bool has_second_opinion = false;

  // On the loop.
  bool is_over() {
    State& state = daemon.state();
    if (!state.configuration.error.empty()) throw Error(state.configuration.error);
    settle_names(*state.configuration.config, spec);
    settle_size(*state.configuration.config, spec);
    while (std::exchange(routed_at, state.placing.facts) != state.placing.facts) {
      routes = current_routes(state, spec, needs);
      daemon.step(
          Pursue{.routes = routes, .second_opinion = is_hopeless(routes) && !std::exchange(has_second_opinion, true)});
    }
    return !awaits_clusters(state, routes) || (!need_all && has_verdict(routes, Route::Verdict::yes));
  }
};

}  // namespace

void rehearse_admission(const Daemon& daemon, JobSpec& spec, bool can_wait) {
  const JobId id{0, spec.array ? JobId::kWholeArray : JobId::kPlain};
  for (const auto& extension : daemon.extensions) extension->admit(id, spec, {.is_trial = true, .can_wait = can_wait});
}

bool tell_finished(const Daemon& daemon, const JobDetails& job) {
  bool all_heard = true;
  for (const auto& extension : daemon.extensions) {
    try {
      extension->finished(job);
    } catch (const std::exception&) {
      all_heard = false;  // it says why itself
    }
  }
  return all_heard;
}

std::vector<Route> await_routes(Daemon& daemon, JobSpec& spec, const std::vector<Need>& needs, bool need_all) {
  read_launch(spec);
  RouteSearch search{daemon, spec, needs, need_all};
  daemon.await(need_all ? 4 * kPatience : kPatience, [&] { return search.is_over(); });
  if (need_all) {
    const std::string likeness = likeness_of(outline_of(spec), needs);
    daemon.call([&] { keep_new_job_away(daemon.state(), likeness, search.routes, clocks()); });
  }
  return search.routes;
}

JobId job_meant(State& state, JobId id) {
  if (id.index != JobId::kPlain || state.jobs.find(id)) return id;
  const JobId array{id.number, JobId::kWholeArray};
  return state.jobs.find(array) ? array : subjob_numbered(id.number).value_or(id);
}

void check_excluded(const Config& config, const JobSpec& spec) {
  for (const std::string& name : spec.excluded) {
    if (config.find(name) == nullptr && std::ranges::count(config.clusters, name, &ClusterConfig::pool) == 0)
      throw Error("-W exclude: " + no_such_cluster(config, name), pbs_status::kUnknownServer);
  }
}

std::vector<Need> needs_left(const JobSpec& spec) {
  if (spec.software.empty()) return needs_of(spec);
  return needs_of(spec, [&](const std::string& name) { return !provided_by_software(spec, {name}).empty(); });
}

void require_route(const JobSpec& spec, const std::vector<Route>& routes) {
  if (is_hopeless(routes)) throw refusal(spec, routes);
}

Accepted admit(Daemon& daemon, Submission submission, const std::string& key, const std::optional<Parent>& parent) {
  JobSpec& spec = submission.spec;
  read_launch(spec);
  AddJob add{.key = key, .parent = parent};
  std::shared_ptr<const Config> config;
  std::optional<JobId> known;
  std::string parents_software;
  bool can_be_judged = false;
  // A need never rules out the last cluster, so it is nothing to keep the user waiting for.
  RouteSearch search{daemon, spec};
  const std::vector<Route>& routes = search.routes;
  // Each visit to the loop may wait for a commit, so the usual job makes only two.
  const bool is_routed = daemon.call([&] {
    State& state = daemon.state();
    config = state.configuration.config;
    if (!key.empty() && (known = daemon.store().submitted_under(key))) return true;
    add.configuration = configuration_for(state, key, parent);
    if (parent) parents_software = state.jobs.spec(parent->id.number)->software;
    if (spec.array && count_indices(spec.array->ranges) > kMaxSubjobs)
      throw Error("Array job exceeds server or queue size limit", 3);
    // What is configured now is no reason to refuse it: it can wait for its own clusters.
    can_be_judged = state.configuration.error.empty() && add.configuration == state.configuration.entries->digest;
    return !can_be_judged || search.is_over();
  });
  if (known) return {*known, to_string(*known, config->server)};
  if (!is_routed) daemon.await(kPatience, [&] { return search.is_over(); });
  if (can_be_judged) check_excluded(*config, spec);
  if (can_be_judged) require_route(spec, routes);
  add.had_route = !can_be_judged || has_verdict(routes, Route::Verdict::yes);
  // What has to wait is asked for again and again, which should cost neither a snapshot nor a number.
  const bool can_wait = !key.empty() && !parent;
  if (can_wait) {
    JobSpec trial = spec;
    rehearse_admission(daemon, trial, true);
  }
  if (!config->storage.empty() && !spec.variables.contains("CJS_STORAGE") && !spec.exported.contains("CJS_STORAGE"))
    spec.origin["CJS_STORAGE"] = join(config->storage, "\n");
  Stager& stager = daemon.executor().stager;
  spec.aliases = stager.find_aliases(*config, spec);
  const std::vector<std::string> software_warnings = find_software(*config, spec, parents_software);
  add.needs = needs_left(spec);
  add.outline = outline_of(spec);
  spec.targets_seen = Stager::note_targets(spec);
  if (!spec.dependencies.empty()) {
    daemon.call([&] {
      identify_dependencies(daemon.state(), spec);
      check_dependencies(daemon.state(), submission, parent);
    });
  }
  const bool is_eligible =
      !spec.held && spec.dependencies.empty() && spec.start_after <= now() && !(parent && parent->has_private_files);
  const auto lease = read_inputs(stager, *config, routes, is_eligible, spec, add.snapshot);

  // One job at a time gets its number, and none gets that of one which an extension has turned down.
  static std::mutex numbering;
  static std::int64_t last_given = 0;
  std::unique_lock one_at_a_time(numbering);
  if (!key.empty()) known = daemon.call([&] { return daemon.store().submitted_under(key); });
  if (known) return {*known, to_string(*known, config->server)};
  std::int64_t number = std::max(daemon.last_number.load(), last_given) + 1;
  for (const auto& extension : daemon.extensions) number = extension->job_number(number).value_or(number);
  const JobId id = add.id = {last_given = number, spec.array ? JobId::kWholeArray : JobId::kPlain};
  Accepted accepted{id, to_string(id, config->server), software_warnings};
  NeedSearch need_search{daemon, add.needs, routes};
  bool awaits_needs = false;
  const auto add_warnings = [&] {
    // To read the job back is dear, and the usual one has no warnings.
    if (add.needs.empty() && !must_wait(routes) && daemon.state().avoiding.failing.empty()) return;
    if (const auto job = daemon.state().jobs.find(id))
      std::ranges::move(warnings_for(daemon.state(), *job, routes), std::back_inserter(accepted.warnings));
  };
  try {
    for (const auto& extension : daemon.extensions) extension->admit(id, spec, {.can_wait = can_wait});
    if (can_be_judged && !spec.cluster_accounts.empty()) require_route(spec, await_routes(daemon, spec, {}, false));
    add.spec = spec;
    daemon.call([&] {
      State& state = daemon.state();
      check_dependencies(state, submission, parent);
      add.at_the_prompt = key.empty() && is_worth_awaiting(state, route_key(spec), routes);
      daemon.mark_busy(true);
      daemon.step(add);
      if (!key.empty()) return;
      attempt("asking for a job's needs", [&] { awaits_needs = !need_search.is_over(); });
      if (!awaits_needs) add_warnings();
    });
  } catch (...) {
    tell_finished(daemon, {.row = {.id = id}});
    throw;
  }
  one_at_a_time.unlock();
  if (awaits_needs) {
    attempt("asking for a job's needs", [&] {
      need_search.await();
      daemon.call(add_warnings);
    });
  }
  if (add.at_the_prompt) await_first_answer(daemon, id, spec, routes);
  return accepted;
}

}  // namespace cjs
