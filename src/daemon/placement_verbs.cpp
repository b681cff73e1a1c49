// cjs retry, pause and resume.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "daemon/admission.hpp"
#include "daemon/verbs.hpp"
#include "model/array_indices.hpp"
#include "model/lifecycle.hpp"
#include "software/software.hpp"
#include "view/comments.hpp"

namespace cjs {
namespace {

using namespace engine;

RetryPlan checked_plan(State& state, JobId id) {
  existing_job(state, id);
  RetryPlan plan = plan_retry(state, id);
  if (!plan.why_not.empty()) throw Error(state.name_of(id) + " " + plan.why_not);
  return plan;
}

// The bank reserves for as many subjobs as it is shown.
void admit_again(Daemon& daemon, JobId whole, std::int64_t count, JobSpec& spec) {
  const std::optional<ArraySpec> array = spec.array;
  if (array) spec.array->ranges = {{1, count}};
  for (const auto& extension : daemon.extensions) extension->admit(whole, spec, {});
  spec.array = array;
  // What its last run staged out may be replaced. Its output is added to, as after qrerun.
  JobSpec staged = spec;
  staged.stdout_path = staged.stderr_path = "";
  spec.targets_seen += Stager::note_targets(staged);
}

std::string what_runs_again(State& state, JobId id, const RetryPlan& plan) {
  if (!id.is_array()) return state.name_of(id) + " runs again";
  std::vector<std::int64_t> indices;
  for (const JobId subjob : plan.jobs) indices.push_back(subjob.index);
  const std::string named = plan.never_placed == 0 ? format_indices(indices) : "";
  return fmt::format("{}: {} again{}", state.name_of(id),
                     plan.count() == 1 ? "1 subjob runs" : fmt::format("{} subjobs run", plan.count()),
                     named.empty() || named.size() > 200 ? "" : " (" + named + ")");
}

std::string retry_report(State& state, JobId id, const RetryPlan& plan) {
  const Job job = *state.jobs.find(id);
  if (job.blocked_by)
    throw Error(
        fmt::format("{} still cannot run, because of how {} ended", state.name_of(id), state.name_of(*job.blocked_by)));
  std::set<std::string> avoided;
  std::set<std::string> same;
  std::set<std::vector<std::string>> seen;
  for (const JobId member : plan.jobs) {
    const Job again = *state.jobs.find(member);
    if (again.failed_on.empty() || !seen.insert(again.failed_on).second) continue;
    for (const Route& route : routes_of(state, again)) {
      if (route.verdict != Route::Verdict::no && std::ranges::count(again.failed_on, route.cluster) > 0)
        (route.verdict == Route::Verdict::not_now ? avoided : same).insert(route.cluster);
    }
  }
  const auto names = [](const std::set<std::string>& some) { return join({some.begin(), some.end()}, ", "); };
  std::string text = what_runs_again(state, id, plan);
  if (!avoided.empty())
    text += fmt::format(", {}away from {}", avoided.size() > 1 && id.is_array() ? "each " : "",
                        avoided.size() > 1 && id.is_array() ? "where it failed" : names(avoided));
  if (!same.empty()) text += fmt::format("; no cluster is left but {}, where it has failed", names(same));
  text += "\n";
  for (const JobId dependent : state.store.dependents(id)) {
    const auto other = dependent.is_subjob() ? std::nullopt : state.jobs.find(dependent);
    if (other && other->blocked_by == id)
      text +=
          fmt::format("{0} was deleted because of it; `cjs retry {0}` has that wait again\n", state.name_of(dependent));
  }
  return text;
}

std::string retry_job(Daemon& daemon, JobId id, bool anywhere) {
  id = daemon.call([&] { return job_meant(daemon.state(), id); });
  const JobId whole = id.is_subjob() ? JobId{id.number, JobId::kWholeArray} : id;
  // Its last run is charged first, which takes a moment unless the gateway is away.
  daemon.await(std::chrono::seconds(5), [&] {
    const auto job = daemon.state().jobs.find(whole);
    return !job || !job->unsettled;
  });
  RetryJob event{.id = id, .anywhere = anywhere};
  std::int64_t count = 0;
  std::shared_ptr<const Config> config;
  std::string warnings;
  const bool is_finished = daemon.call([&] {
    count = checked_plan(daemon.state(), id).count();
    event.spec = *daemon.state().jobs.spec(id.number);
    event.spec.script = daemon.store().script(id.number);
    config = daemon.state().configuration.config;
    return daemon.state().jobs.find(whole)->is_finished();
  });
  if (is_finished) {
    require_route(event.spec, await_routes(daemon, event.spec, {}, false));
    // The mend may be a package that the user has installed. A job that a job submitted keeps that one's software.
    for (const std::string& warning :
         event.spec.reach ? std::vector<std::string>{} : find_software(*config, event.spec))
      warnings += warning + "\n";
    admit_again(daemon, whole, count, event.spec);
  }
  const std::string report = daemon.call([&] {
    const RetryPlan plan = checked_plan(daemon.state(), id);
    daemon.mark_busy(true);
    daemon.step(event);
    return retry_report(daemon.state(), id, plan);
  });
  // So that what the user edits next is not read for this job.
  daemon.await(std::chrono::hours(1), [&] {
    const State::Snapshots& snapshots = daemon.state().snapshots;
    const auto is_its = [&](JobId other) { return other.number == id.number; };
    return std::ranges::none_of(snapshots.wanted, is_its) &&
           std::ranges::none_of(snapshots.under_way, is_its, [](const auto& one) { return one.first; });
  });
  return report + warnings;
}

// On the loop.
std::string pause_clusters(Daemon& daemon, const std::string& name, Seconds until) {
  State& state = daemon.state();
  const auto config = state.configuration.config;
  std::string text;
  for (const ClusterConfig& cluster : config->clusters) {
    if (name.empty() || (cluster.name != name && cluster.pool != name)) continue;
    daemon.step(PauseCluster{cluster.name, until});
    text += fmt::format("{} {}\n", cluster.name,
                        until == 0 ? "takes jobs again" : "is " + pause_words(daemon.state().cluster(cluster.name)));
  }
  if (text.empty())
    throw Error(state.configuration.error.empty() ? no_such_cluster(*config, name) : state.configuration.error);
  return text;
}

}  // namespace

// Each answers with a text for the user.
//   retry, retry anywhere  JobId
//   pause                  a cluster or pool, and then a number of seconds or nothing
//   resume                 a cluster or pool
void serve_placement_verbs(Daemon& daemon, CoreServices& services) {
  for (const bool anywhere : {false, true}) {
    services.serve(anywhere ? "retry anywhere" : "retry", [&daemon, anywhere](Connection& caller) {
      caller.send(retry_job(daemon, caller.receive<JobId>(), anywhere));
    });
  }
  services.serve("pause", [&daemon](Connection& caller) {
    const auto words = caller.receive<std::vector<std::string>>();
    const auto seconds = parse_integer(words.at(1));
    const Seconds until = seconds ? now() + *seconds : kUntilResumed;
    caller.send(daemon.call([&] { return pause_clusters(daemon, words[0], until); }));
  });
  services.serve("resume", [&daemon](Connection& caller) {
    const auto name = caller.receive<std::string>();
    caller.send(daemon.call([&] { return pause_clusters(daemon, name, 0); }));
  });
}

}  // namespace cjs
