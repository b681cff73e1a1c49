#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/options.hpp"
#include "slurm/sinfo_fields.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::string_view kSinfoGrammar =
    "a,all d,dead e,exact federation hide i,iterate: json local l,long M,clusters,cluster: n,nodes: noconvert "
    "h,noheader N,Node o,format: O,Format: p,partition: r,responding R,list-reasons s,summarize S,sort: t,states: "
    "T,reservation v,verbose yaml";

// States that Slurm has and that a survey does not tell apart match no node.
constexpr std::string_view kNodeStateWords =
    "unknown down idle allocated mixed drained draining future no_respond reserved perfctrs cloud completing "
    "powering_down powered_down power_down powering_up fail maint reboot planned";

// Which nodes are shown.
class NodeChoice {
 public:
  explicit NodeChoice(const Options& options) {
    if (const auto hosts = options.hosts("nodes")) names_.emplace(hosts->begin(), hosts->end());
    Words usual = options.has("dead") ? Words{"down"} : options.has("list-reasons") ? Words{"down", "drain"} : Words{};
    if (options.has("responding")) usual = {"idle", "mixed", "allocated", "drained"};
    const Words known = split_words(kNodeStateWords);
    for (const std::string& word : options.list("states").value_or(usual)) {
      const auto found =
          std::ranges::find_if(known, [&](const std::string& state) { return abbreviates(word, state); });
      if (found == known.end() && lower(word) != "all")
        throw Error(fmt::format("Bad state string: \"{}\"", one_line(word)));
      if (found != known.end()) states_.insert(*found);
    }
  }

  bool takes(const NodeInfo& node) const {
    return (!names_ || names_->contains(node.name)) &&
           (states_.empty() || states_.contains(std::string(state_of_node(node).name)));
  }

 private:
  std::optional<std::set<std::string>> names_;
  std::set<std::string> states_;
};

std::vector<Partition> chosen_partitions(Call& call, const Options& options) {
  std::vector<Partition> partitions = partitions_of(call.clusters(), call.server.default_queue());
  const auto clusters = clusters_named(call, options.value("clusters").value_or("all"));
  const auto names = options.list("partition");
  std::erase_if(partitions, [&](const Partition& partition) {
    return (clusters && std::ranges::count(*clusters, partition.cluster->name) == 0) ||
           (names && std::ranges::count(*names, partition.queue.name) == 0);
  });
  return partitions;
}

// With several clusters it has a column for them, as in one of Slurm's federations.
Columns::Format usual_sinfo_format(Call& call, const Options& options, const std::vector<Partition>& partitions) {
  std::size_t queue_width = 9;
  std::size_t node_width = 9;
  std::size_t cluster_width = 8;
  for (const Partition& partition : partitions) {
    queue_width = std::max(queue_width, partition.queue.name.size() + (partition.queue.is_default ? 1 : 0));
    cluster_width = std::max(cluster_width, partition.cluster->name.size());
    for (const NodeInfo* node : partition.nodes) node_width = std::max(node_width, node->name.size());
  }
  const std::string cluster = call.clusters().size() > 1 ? fmt::format("%{}V ", cluster_width) : "";
  const bool is_long = options.has("long");
  if (options.has("summarize")) return {fmt::format("%{}P {}%.5a %.10l %.16F %N", queue_width, cluster)};
  if (options.has("Node")) {
    return {fmt::format("%{}N {}%.6D %.{}P {}", node_width, cluster, queue_width,
                        is_long ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t")};
  }
  if (options.has("list-reasons")) return {(is_long ? "%20E %12U %19H %6t " : "%20E %9u %19H ") + cluster + "%N"};
  if (const auto format = call.variable("SINFO_FORMAT")) return {*format};
  return {fmt::format("%{}P {}%.5a %.10l {} %N", queue_width, cluster,
                      is_long ? "%.10s %.4r %.8h %.10g %.6D %.11T" : "%.6D %.6t")};
}

// Nodes share a line unless a field that is shown tells them apart.
std::vector<NodeGroup> node_groups(const std::vector<Partition>& partitions, const Options& options,
                                   const Columns& columns) {
  std::vector<std::size_t> dividing = columns.fields_shown();
  std::erase_if(dividing, [&](std::size_t field) {
    const NodeField::Divides divides = node_fields()[field].divides;
    return divides == NodeField::Divides::never || (divides == NodeField::Divides::if_exact && !options.has("exact"));
  });
  const NodeChoice choice(options);
  const bool is_by_node = options.has("Node");
  std::vector<NodeGroup> groups;
  std::map<std::string, std::size_t> places;
  std::set<std::pair<std::size_t, const NodeInfo*>> counted;
  const auto add = [&](const NodeGroup& single) {
    std::string key = is_by_node ? std::to_string(groups.size()) : "";
    for (const std::size_t field : dividing) key += '\n' + node_fields()[field].text(single);
    const auto [place, is_new] = places.try_emplace(key, groups.size());
    if (is_new) groups.push_back({single.partition});
    for (const NodeInfo* node : single.nodes) {
      if (counted.emplace(place->second, node).second) groups[place->second].nodes.push_back(node);
    }
  };
  for (const Partition& partition : partitions) {
    std::vector<const NodeInfo*> nodes;
    std::ranges::copy_if(partition.nodes, std::back_inserter(nodes),
                         [&](const NodeInfo* node) { return choice.takes(*node); });
    std::ranges::stable_sort(nodes, std::greater(), [](const NodeInfo* node) { return state_of_node(*node).rank; });
    for (const NodeInfo* node : nodes) add({&partition, {node}});
    const bool shows_queue =
        std::ranges::any_of(dividing, [](std::size_t at) { return node_fields()[at].title == "PARTITION"; });
    if (nodes.empty() && shows_queue && !is_by_node) add({&partition});
  }
  if (is_by_node) {
    std::ranges::stable_sort(groups, host_precedes,
                             [](const NodeGroup& group) -> const std::string& { return group.nodes.front()->name; });
  }
  return groups;
}

}  // namespace

void run_sinfo(Call& call) {
  Options options(call, kSinfoGrammar);
  options.refuse("json yaml");
  options.fall_back("clusters", "SLURM_CLUSTERS");
  options.fall_back("sort", "SINFO_SORT");
  if (!options.has("all")) options.fall_back("partition", "SINFO_PARTITION");
  if (options.has("reservation")) return call.print_line("No reservations in the system");

  const std::vector<Partition> partitions = chosen_partitions(call, options);
  const Columns columns(call, options.format().value_or(usual_sinfo_format(call, options, partitions)), node_fields());
  std::vector<NodeGroup> groups = node_groups(partitions, options, columns);
  // With #P, Slurm keeps partitions in their own order, as they are here already.
  const std::string order = options.value("sort").value_or("");
  if (!order.starts_with("#P")) sort_by_letters(groups, order, node_sort_key);

  if (!options.has("noheader")) {
    if (options.has("long") || options.has("iterate") || options.has("verbose"))
      call.print_line(heading_date_text(call.now));
    call.print_line(columns.titles());
  }
  for (const NodeGroup& group : groups)
    call.print_line(columns.line([&](std::size_t field) { return node_fields()[field].text(group); }));
  if (const auto seconds = options.value("iterate")) call.ask_again_after(*seconds);
}

}  // namespace cjs::slurm
