#include "route/route.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/wire.hpp"
#include "route/limits.hpp"
#include "route/rename.hpp"
#include "route/sizes.hpp"

namespace cjs {
namespace {

using Verdict = Route::Verdict;
using AllFacts = std::map<std::string, ClusterFacts>;

const ClusterFacts& facts_about(const AllFacts& facts, const std::string& cluster) {
  static const ClusterFacts nothing;
  const auto found = facts.find(cluster);
  return found == facts.end() ? nothing : found->second;
}

bool is_named(const std::string& name, const ClusterConfig& cluster, const Config& config) {
  if (name.empty() || name == cluster.name || name == cluster.pool) return true;
  return name == config.server && config.find(name) == nullptr;
}

// Its verdict says whether the cluster has the queue, and `request.queue` what it is called there.
Route find_queue(const std::string& queue, const ClusterConfig& cluster, const std::optional<Survey>& survey) {
  const auto called = [](const std::string& name) {
    return Route{.verdict = Verdict::yes, .request = {.queue = name}};
  };
  const std::string& ours = queue.empty() ? kDefaultQueue : queue;
  const bool is_listed = cluster.queues && cluster.queues->contains(ours);
  // That the site has a workq does not make it the site's default.
  if (queue.empty() && (!is_listed || cluster.queues->at(ours) == ours)) return called("");
  if (is_listed) return called(cluster.queues->at(ours));
  std::vector<std::string> known;
  if (cluster.queues) {
    for (const auto& entry : *cluster.queues) known.push_back(entry.first);
  } else if (!traits_of(cluster).has_queue) {
    if (queue == kDefaultQueue) return called("");
    known = {kDefaultQueue};
  } else if (!survey) {
    return {.verdict = Verdict::unknown, .reason = "it has not yet said whether it has queue " + queue};
  } else {
    for (const QueueInfo& info : survey->queues) known.push_back(info.name);
    // A scheduler that lists no queues judges for itself.
    if (known.empty()) return called(queue == kDefaultQueue ? "" : queue);
    if (std::ranges::find(known, queue) != known.end()) return called(queue);
  }
  const std::string hint = known.empty() ? "" : fmt::format(" (the nearest is {})", nearest(queue, known));
  return {.reason = "it has no queue " + queue + hint, .unknown_queue = true};
}

// A scheduler refuses or holds a job that is too large. A host would just start it.
bool could_overload_host(const Resources& asked, const ClusterConfig& cluster) {
  const bool may_not_fit = asked.total(&Chunk::gpus) > 0 || asked.total(&Chunk::memory_bytes) > 0 ||
                           (cluster.slots == 0 && asked.total(&Chunk::cpus) > 1);
  return may_not_fit && !traits_of(cluster).has_queue;
}

Route route_to_queue(const JobSpec& job, const std::string& queue, const ClusterConfig& cluster, const Config& config,
                     const std::optional<Survey>& survey) {
  Route route = find_queue(queue, cluster, survey);
  if (route.verdict == Verdict::no) return route;
  SiteRequest request = site_request(cluster, job);
  request.queue = route.request.queue;
  const auto too_small = fit_size(job, cluster, config, survey, request);
  const auto adapter = make_adapter(cluster);
  if (const auto reason = adapter->cannot_express(request)) return {.reason = *reason};
  if (const auto name = adapter->unknown_resource(request)) {
    return {.reason =
                fmt::format("Unknown resource: {} (the cluster's `resources` can rename or drop it)", one_line(*name)),
            .unknown_resource = *name};
  }
  if (too_small && too_small->verdict == Verdict::no) return *too_small;
  if (const auto reason = beyond_limits(request, cluster, survey)) return {.reason = *reason, .too_large = true};
  if (too_small) return *too_small;
  if (!survey && could_overload_host(request.resources, cluster)) {
    return {.verdict = Verdict::unknown, .reason = "it has not yet said what CPUs, memory and GPUs it has"};
  }
  route.request = std::move(request);
  return route;
}

// Leaving needs aside. Of several destinations, the first that works there; Slurm can take them all.
Route route_to_cluster(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                       const std::optional<Survey>& survey) {
  const auto names_it = [&](const std::string& name) { return name == cluster.name || name == cluster.pool; };
  if (std::ranges::any_of(job.excluded, names_it)) return {.reason = "-W exclude leaves it out"};
  if (!job.cluster_accounts.empty() && !job.cluster_accounts.contains(cluster.name)) {
    return {.reason = "the job's account cannot be used there"};
  }
  std::optional<Route> best;
  for (const Destination& destination : job.destinations.empty() ? std::vector<Destination>(1) : job.destinations) {
    if (!is_named(destination.cluster, cluster, config)) continue;
    Route route = route_to_queue(job, destination.queue, cluster, config, survey);
    if (best && best->verdict == Verdict::yes) {
      if (route.verdict != Verdict::yes || route.request.queue == best->request.queue) continue;
      best->request.sbatch_options.emplace("partition", best->request.queue).first->second += "," + route.request.queue;
      continue;
    }
    if (route.verdict == Verdict::yes && job.dialect != Dialect::slurm) return route;
    if (!best || route.verdict == Verdict::yes || route.verdict == Verdict::unknown ||
        (best->unknown_queue && !route.unknown_queue))
      best = route;
  }
  return best.value_or(Route{.reason = "-q names other clusters"});
}

// Those of `needs` that the cluster has, once it has answered for all.
std::optional<std::set<Need>> needs_met(const ClusterFacts& facts, const std::vector<Need>& needs) {
  std::set<Need> met;
  for (const Need& need : needs) {
    const auto answer = facts.has.find(need);
    if (answer == facts.has.end()) return std::nullopt;
    if (answer->second) met.insert(need);
  }
  return met;
}

std::string needs_text(const std::vector<Need>& needs, const std::set<Need>& but) {
  std::vector<std::string> texts;
  for (const Need& need : needs) {
    if (!but.contains(need)) texts.push_back(to_string(need));
  }
  return join(texts, ", ");
}

std::string few_of(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kNamed = 4;
  if (std::ssize(names) <= kNamed + 1) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kNamed}, ", "), names.size() - kNamed);
}

// The entries tell that, so it holds even while those clusters are away. It never rules out the last one.
void keep_to_slurm(std::vector<Route>& routes, const std::vector<Need>& needs, const Config& config) {
  const auto need = std::ranges::find(needs, Need::Kind::slurm, &Need::kind);
  const auto is_slurm = [&](const Route& route) {
    return route.verdict != Verdict::no && traits_of(*config.find(route.cluster)).dialect == Dialect::slurm;
  };
  if (need == needs.end() || std::ranges::none_of(routes, is_slurm)) return;
  for (Route& route : routes) {
    if (route.verdict != Verdict::no && !is_slurm(route)) route = {route.cluster, Verdict::no, {}, need->name};
  }
}

// A cluster is excluded only if another meets all the needs that it meets, and more. So a need that no cluster meets
// excludes none, and some candidate always remains.
void weigh_needs(std::vector<Route>& routes, const std::vector<Need>& needs, const AllFacts& facts) {
  std::map<std::set<Need>, std::string> offers;
  bool answers_due = false;
  for (const Route& route : routes) {
    if (route.verdict == Verdict::no) continue;
    const ClusterFacts& known = facts_about(facts, route.cluster);
    const auto met = needs_met(known, needs);
    if (met && route.verdict == Verdict::yes) {
      offers.emplace(*met, route.cluster);
    } else if (known.reachable) {
      answers_due = true;
    }
  }
  for (Route& route : routes) {
    if (route.verdict != Verdict::yes) continue;
    const auto met = needs_met(facts_about(facts, route.cluster), needs);
    if (!met) {  // all are asked, since one module may bring the next into view
      route = {
          route.cluster, Verdict::unknown, {}, "it has not yet said whether it has " + needs_text(needs, {}), needs};
      continue;
    }
    const auto better = std::ranges::find_if(offers, [&](const auto& offer) {
      return offer.first.size() > met->size() && std::ranges::includes(offer.first, *met);
    });
    if (better != offers.end()) {
      const std::string lacks = needs_text({better->first.begin(), better->first.end()}, *met);
      route = {route.cluster, Verdict::no, {}, fmt::format("it lacks {}, which {} has", lacks, better->second)};
    } else if (answers_due && met->size() < needs.size()) {
      route = {route.cluster, Verdict::unknown, {}, "it lacks " + needs_text(needs, *met) + "; others are being asked"};
    }
  }
}

}  // namespace

std::string to_string(const Need& need) {
  switch (need.kind) {
    case Need::Kind::module:
      return "module " + need.name;
    case Need::Kind::processor:
      return "the " + need.name + " processor";
    case Need::Kind::command:
      return "the command " + need.name;
    case Need::Kind::library:
      return "the library " + need.name + (need.version.empty() ? "" : " with " + need.version);
    case Need::Kind::glibc:
      return "glibc " + need.name;
    case Need::Kind::slurm:
      return "Slurm (" + need.name + ")";
    case Need::Kind::directory:
      break;
  }
  return need.name;
}

std::vector<Route> routes_for(const JobSpec& job, const std::vector<Need>& needs, const Config& config,
                              const AllFacts& facts) {
  std::vector<Route> routes;
  for (const ClusterConfig& cluster : config.clusters) {
    routes.push_back(route_to_cluster(job, cluster, config, facts_about(facts, cluster.name).survey));
    routes.back().cluster = cluster.name;
  }
  keep_to_slurm(routes, needs, config);
  const auto candidates =
      std::ranges::count_if(routes, [](const Route& route) { return route.verdict != Verdict::no; });
  if (candidates > 1 && !needs.empty()) weigh_needs(routes, needs, facts);
  return routes;
}

std::string route_key(const JobSpec& job) {
  return encode(JobSpec{.dialect = job.dialect,
                        .once_per_node = job.once_per_node,
                        .native_options = job.native_options,
                        .sbatch_options = sbatch_options_for_site(job),
                        .destinations = job.destinations,
                        .excluded = job.excluded,
                        .resources = job.resources,
                        .account = job.account,
                        .project = job.project,
                        .group = job.group,
                        .priority = job.priority,
                        .rerunnable = job.rerunnable,
                        .cluster_accounts = job.cluster_accounts});
}

std::string unmet_needs(const std::vector<Route>& routes, const std::vector<Need>& needs, const AllFacts& facts) {
  std::map<std::string, std::vector<std::string>> lacking;  // by what they lack
  std::vector<std::string> silent;
  for (const Route& route : routes) {
    if (route.verdict == Verdict::no) continue;
    const ClusterFacts& known = facts_about(facts, route.cluster);
    const auto met = needs_met(known, needs);
    if (met && met->size() == needs.size()) return "";
    if (!met || known.probe_failed) {
      silent.push_back(route.cluster);
    } else {
      lacking[needs_text(needs, *met)].push_back(route.cluster);
    }
  }
  if (lacking.empty()) return "";
  std::vector<std::string> parts;
  parts.reserve(lacking.size() + 1);
  for (const auto& [lacks, clusters] : lacking)
    parts.push_back(fmt::format("{} {} {}", few_of(clusters), clusters.size() == 1 ? "lacks" : "lack", lacks));
  if (!silent.empty()) parts.push_back(fmt::format("no answer yet from {}", few_of(silent)));
  return fmt::format("no cluster {} all that the script needs, so it may fail: {}",
                     silent.empty() ? "has" : "is known to have", join(parts, "; "));
}

}  // namespace cjs
