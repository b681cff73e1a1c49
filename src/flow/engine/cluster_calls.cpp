#include "flow/engine/cluster_calls.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "stage/listing.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"
#include "stage/seal.hpp"

namespace cjs {
namespace {

// Nothing if it does not exist. `path` may be from the spool.
std::optional<std::int64_t> bytes_at(const Endpoint& endpoint, const std::string& path) {
  const std::string script = "list_named " + sh_quote(path_from(endpoint.spool, path)) + " 2>/dev/null";
  const std::vector<RemoteFile> files = parse_listing(run_listing(*endpoint.link, script).output)[0].files;
  std::int64_t bytes = 0;
  for (const RemoteFile& file : files) bytes += S_ISREG(file.mode) ? file.size : 0;
  return files.empty() && !exists_at(endpoint, path_from(endpoint.spool, path)) ? std::nullopt : std::optional(bytes);
}

// Asks each cluster that cannot be reached only once.
class ClusterCaller {
 public:
  explicit ClusterCaller(Services& services) : services_(services) {}

  // False if the cluster did not answer.
  bool call(const std::string& cluster, const std::function<void(const Endpoint&)>& work) {
    if (silent_.contains(cluster) || services_.config()->find(cluster) == nullptr) return false;
    try {
      work(services_.endpoint(cluster));
      return true;
    } catch (const LinkError&) {
      silent_.insert(cluster);
      return false;
    } catch (const StageWaits&) {
      return false;
    }
  }

 private:
  Services& services_;
  std::set<std::string> silent_;
};

// Where it is kept: this machine or a cluster, not a file system's name.
StagedFile keeper_of(const Config& config, const PlannedStep& step, const StagedFile& file) {
  if (file.cluster.empty() || config.find(file.cluster) != nullptr) return file;
  try {
    return nearest_store(config, config.clusters.front(), file);
  } catch (const StageWaits& unknown) {
    throw Error(step.label + ": " + unknown.what());
  }
}

// The clusters that could take a replica, those with a link that is up first.
std::vector<std::string> replica_candidates(Services& services) {
  std::vector<ClusterView> clusters = services.server().clusters();
  const auto config = services.config();
  const auto is_this_machine = [&](const ClusterView& view) {
    const ClusterConfig* cluster = config->find(view.name);
    return cluster == nullptr || cluster->login.is_local();
  };
  std::ranges::stable_sort(clusters, {},
                           [&](const ClusterView& view) { return std::pair(is_this_machine(view), !view.reachable); });
  std::vector<std::string> names(clusters.size());
  std::ranges::transform(clusters, names.begin(), &ClusterView::name);
  return names;
}

void replicate(Services& services, StagedFile file, int replicas, HeldFile& held, std::vector<std::string>& notes) {
  const auto config = services.config();
  std::string failure = "there are no more clusters";
  for (const std::string& name : replica_candidates(services)) {
    if (std::ssize(held.clusters) >= replicas) return;
    // Two entries with one login are lost together.
    const auto has_same_login = [&](const std::string& holder) {
      return config->find(holder) != nullptr && config->find(holder)->login == config->find(name)->login;
    };
    if (config->find(name) == nullptr || std::ranges::any_of(held.clusters, has_same_login)) continue;
    try {
      file.cluster = join(held.clusters, ",");
      notes.push_back("replica: " + services.stager().replicate(services.endpoint(name), file));
      held.clusters.push_back(name);
    } catch (const Error& error) {
      failure = one_line(error.what());
    }
  }
  if (std::ssize(held.clusters) >= replicas) return;
  notes.push_back(fmt::format("{} has {} of {} replicas: {}", file.job_path, held.clusters.size(), replicas, failure));
}

}  // namespace

void check_places(Services& services, FlowPlan& plan, const std::vector<StepState>& steps) {
  const auto config = services.config();
  ClusterCaller clusters(services);
  std::map<std::string, std::optional<std::int64_t>> sizes;
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    PlannedStep& step = plan.steps[index];
    if (steps[index].phase == StepState::Phase::done) continue;
    for (const PlannedOutput& output : step.out) keeper_of(*config, step, output.file);
    for (PlannedInput& input : step.in) {
      if (input.maker >= 0) continue;
      const StagedFile kept = keeper_of(*config, step, input.file);
      const auto [known, is_new] = sizes.try_emplace(kept.cluster + ":" + kept.path, 0);
      std::optional<std::int64_t>& bytes = known->second;
      std::error_code unreadable;
      if (kept.cluster.empty() && !std::filesystem::exists(kept.path, unreadable) && !unreadable) bytes.reset();
      if (is_new) clusters.call(kept.cluster, [&](const Endpoint& endpoint) { bytes = bytes_at(endpoint, kept.path); });
      if (!bytes) {
        throw Error(fmt::format("{}: nothing provides {}: no step makes it, and it does not exist", step.label,
                                one_line(file_label(plan, input.file))));
      }
      input.bytes = *bytes;
    }
  }
}

StepState settle(Services& services, Settlement settlement) {
  StepState& state = settlement.state;
  ClusterCaller clusters(services);
  for (std::size_t index = 0; index < settlement.files.size(); ++index) {
    const StagedFile& file = settlement.files[index];
    HeldFile& held = state.held[index];
    if (held.clusters.empty()) continue;
    clusters.call(held.clusters[0],
                  [&](const Endpoint& endpoint) { held.bytes = bytes_at(endpoint, file.path).value_or(0); });
    if (!file.path.starts_with('/')) replicate(services, file, settlement.replicas, held, state.notes);
  }
  state.phase = StepState::Phase::done;
  return state;
}

void verify_holders(Services& services, FlowRecord& flow) {
  ClusterCaller clusters(services);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    if (flow.steps[step].phase != StepState::Phase::done) continue;
    for (std::size_t output = 0; output < flow.plan.steps[step].out.size(); ++output) {
      if (!flow.plan.steps[step].out[output].is_intermediate) continue;
      const std::string path = intermediate(flow, step, output).path;
      std::erase_if(flow.steps[step].held[output].clusters, [&](const std::string& cluster) {
        bool has_it = false;
        clusters.call(cluster, [&](const Endpoint& endpoint) {
          has_it = inspect_kept({endpoint, path_from(endpoint.spool, path)}).is_whole();
        });
        return !has_it;
      });
    }
  }
}

bool can_reach(Services& services, const std::string& cluster) {
  return ClusterCaller(services).call(cluster, [](const Endpoint& endpoint) { endpoint.link->quick(":"); });
}

bool remove_leftover(Services& services, const Leftover& leftover) {
  bool is_removed = false;
  ClusterCaller(services).call(leftover.cluster, [&](const Endpoint& endpoint) {
    const std::string path = sh_quote(path_from(endpoint.spool, leftover.directory));
    is_removed = run_listing(*endpoint.link, "stage_remove " + path).status == 0;
  });
  return is_removed;
}

}  // namespace cjs
