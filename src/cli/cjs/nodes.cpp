// cjs nodes: the clusters' status, and how old it is.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>

#include "admin/client.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

struct NodesOptions {
  std::vector<std::string> clusters;
  bool all = false;
  bool refresh = false;
  bool prometheus = false;
};

void run_nodes(const NodesOptions& options) {
  Status status = read_status();
  const std::vector<std::string> chosen = chosen_clusters(status.config, options.clusters);
  refresh_status(status, chosen, options.refresh ? 0 : std::numeric_limits<Seconds>::max());
  if (!options.refresh) renew_old_status(status, chosen);
  std::erase_if(status.overview.clusters,
                [&](const ClusterView& cluster) { return std::ranges::count(chosen, cluster.name) == 0; });
  if (options.prometheus) {
    print({prometheus_text(status)});
  } else {
    const bool in_full = options.all || !options.clusters.empty();
    print({clusters_text(status) + (in_full ? queues_text(status) + nodes_text(status) : "")});
  }
}

const CommandGroup kNodesCommand([](CLI::App& app) {
  const auto options = std::make_shared<NodesOptions>();
  CLI::App* nodes = app.add_subcommand("nodes", "Show the status of clusters, queues, nodes and PCs, with its age");
  nodes->add_option("cluster", options->clusters, "Clusters or pools to show in full; default: a line for each");
  nodes->add_flag("-a,--all", options->all, "Show every queue and node");
  nodes->add_flag("-r,--refresh", options->refresh, "Ask the clusters first");
  nodes->add_flag("--prometheus", options->prometheus, "Print metrics for node_exporter's text collector");
  nodes->callback([options] { run_nodes(*options); });
});

}  // namespace
}  // namespace cjs
