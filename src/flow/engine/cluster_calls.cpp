#include "flow/engine/cluster_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <unordered_set>

#include "base/text.hpp"
#include "embedded/flow_files.hpp"
#include "flow/engine/trees.hpp"
#include "stage/merge_rules.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"
#include "stage/seal.hpp"

namespace cjs {
namespace {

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

Reply run_with_flow_files(const Endpoint& endpoint, const std::string& commands) {
  return endpoint.link->run(std::string(embedded::flow_files) + commands, std::chrono::hours(24));
}

}  // namespace

StagedFile keeper_of(Services& services, const StagedFile& file) {
  if (file.cluster.empty()) return file;
  const auto config = services.config();
  return config->find(file.cluster) != nullptr ? file : nearest_store(*config, config->clusters.front(), file);
}

void check_places(Services& services, const FlowPlan& plan) {
  ClusterCaller clusters(services);
  std::unordered_set<std::string> seen;
  for (const PlannedStep& step : plan.steps) {
    try {
      for (const PlannedOutput& output : step.out) {
        if (!output.file.cluster.empty()) keeper_of(services, output.file);
      }
      const bool awaits_part = std::ranges::count(step.in, PlannedInput::Kind::awaited, &PlannedInput::kind) > 0;
      for (const PlannedInput& input : step.in) {
        if (input.maker >= 0 || (awaits_part && !input.file.cluster.empty()) ||
            !seen.insert(file_key(input.file)).second)
          continue;
        const StagedFile kept = keeper_of(services, input.file);
        std::error_code unreadable;
        bool exists = !kept.cluster.empty() || std::filesystem::exists(kept.path, unreadable) || unreadable;
        if (!kept.cluster.empty())
          clusters.call(kept.cluster, [&](const Endpoint& endpoint) { exists = exists_at(endpoint, kept.path); });
        if (!exists) throw Error(nothing_provides(plan, input.file));
      }
    } catch (const Error& error) {
      throw Error(step.label + ": " + error.what());
    }
  }
}

std::string nothing_provides(const FlowPlan& plan, const StagedFile& file) {
  return "nothing provides " + one_line(file_label(plan, file)) + ": no step makes it, and it does not exist";
}

std::string digest_there(const Endpoint& endpoint, const std::string& path) {
  constexpr std::size_t kDigits = 32;
  std::vector<std::string> words{"flow_digest", path};
  for (const std::string name : kDroppings) words.insert(words.end(), {"-path", "*/" + name, "-prune", "-o"});
  const std::string said = output_of(run_with_flow_files(endpoint, sh_words(words)),
                                     fmt::format("cannot read {}:{}", endpoint.config->name, path));
  // A digest is longer than the two numbers of cksum.
  const std::string_view line = trim(said);
  const bool is_directory = line.starts_with("d") && line.find(' ') != 2 * kDigits;
  return std::string(line.substr(0, kDigits + (is_directory ? 1 : 0)));
}

void replace_there(const Endpoint& endpoint, const std::string& from, const std::string& to, const std::string& old) {
  output_of(run_with_flow_files(endpoint, "flow_replace " + sh_words({from, to, old})),
            fmt::format("cannot replace {}:{}", endpoint.config->name, to));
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

void verify_holders(Services& services, FlowRecord& flow) {
  ClusterCaller clusters(services);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    for (HeldFile& held : flow.steps[step].made.held) {
      std::erase_if(held.clusters, [&](const std::string& cluster) {
        bool has_it = held.path.empty();
        if (!has_it) {
          clusters.call(cluster, [&](const Endpoint& endpoint) {
            has_it = inspect_kept({endpoint, path_from(endpoint.spool, held.path)}).is_whole();
          });
        }
        return !has_it;
      });
    }
  }
}

bool can_reach(Services& services, const std::string& cluster) {
  return ClusterCaller(services).call(cluster, [](const Endpoint& endpoint) { endpoint.link->quick(":"); });
}

bool remove_leftover(Services& services, const Leftover& leftover) {
  if (leftover.cluster.empty()) return remove_tree(leftover.directory);
  bool is_removed = false;
  ClusterCaller(services).call(leftover.cluster, [&](const Endpoint& endpoint) {
    const std::string path = sh_quote(path_from(endpoint.spool, leftover.directory));
    is_removed = run_listing(*endpoint.link, "stage_remove " + path).status == 0;
  });
  return is_removed;
}

}  // namespace cjs
