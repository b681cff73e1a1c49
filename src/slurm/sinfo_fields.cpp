#include "slurm/sinfo_fields.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

using G = const NodeGroup&;
using GroupText = std::function<std::string(G)>;
constexpr auto kIfExact = NodeField::Divides::if_exact;
constexpr auto kNever = NodeField::Divides::never;

bool is_cut_off(G group) { return group.partition->cluster->link == ClusterView::Link::down; }

GroupText for_all_nodes(const char* text) {
  return [=](G) { return text; };
}

// "8", or "8+" if some have more.
GroupText least_of(std::int64_t NodeInfo::*amount, std::int64_t unit = 1) {
  return [=](G group) -> std::string {
    if (group.nodes.empty()) return "0";
    const auto [least, most] = std::ranges::minmax(group.nodes, {}, amount);
    return fmt::format("{}{}", least->*amount / unit, least->*amount < most->*amount ? "+" : "");
  };
}

GroupText state_of_group(std::string_view NodeState::*word) {
  return [=](G group) -> std::string {
    if (group.nodes.empty()) return "n/a";
    return fmt::format("{}{}", state_of_node(*group.nodes.front()).*word, is_cut_off(group) ? "*" : "");
  };
}

struct Occupancy {
  std::int64_t allocated = 0;
  std::int64_t idle = 0;
  std::int64_t other = 0;
  std::string text() const { return fmt::format("{}/{}/{}/{}", allocated, idle, other, allocated + idle + other); }
};

bool is_in_service(const NodeInfo& node) {
  const NodeState state = state_of_node(node);
  return state == kNodeIdle || state == kNodeMixed || state == kNodeAllocated;
}

Occupancy nodes_occupied(G group) {
  Occupancy nodes;
  for (const NodeInfo* node : group.nodes)
    ++(!is_in_service(*node) ? nodes.other : state_of_node(*node) == kNodeIdle ? nodes.idle : nodes.allocated);
  return nodes;
}

Occupancy cpus_occupied(G group) {
  Occupancy cpus;
  for (const NodeInfo* node : group.nodes) {
    const std::int64_t used = std::min(node->cpus_used, node->cpus);
    cpus.allocated += used;
    (is_in_service(*node) ? cpus.idle : cpus.other) += node->cpus - used;
  }
  return cpus;
}

std::string gpus_of(G group, std::int64_t NodeInfo::*amount) {
  const bool has_any = !group.nodes.empty() && group.nodes.front()->gpus > 0;
  return has_any ? "gpu:" + std::to_string(group.nodes.front()->*amount) : gres_text(0);
}

std::string job_size(G group) {
  const std::int64_t most = group.partition->queue.max_nodes;
  if (most == 0 || most >= std::ssize(group.partition->nodes)) return "1-infinite";
  return most == 1 ? "1" : "1-" + std::to_string(most);
}

std::vector<NodeField> make_node_fields() {
  constexpr std::int64_t kMegabyte = 1 << 20;
  const GroupText names = [](G group) { return node_list(group.nodes); };
  const GroupText cpus = least_of(&NodeInfo::cpus);
  return {
      {{{'a', "available", "AVAIL"},
        [](G group) { return group.partition->queue.open && !is_cut_off(group) ? "up" : "down"; }}},
      {{{'b', "features_act", "ACTIVE_FEATURES"}, for_all_nodes("(null)")}},
      {{{'c', "cpus", "CPUS"}, cpus}, kIfExact},
      {{{'d', "disk", "TMP_DISK"}, for_all_nodes("0")}},
      {{{'e', "freemem", "FREE_MEM"}, for_all_nodes("N/A")}},
      {{{'f', "features", "AVAIL_FEATURES"}, for_all_nodes("(null)")}},
      {{{'g', "groups", "GROUPS"}, for_all_nodes("all")}},
      {{{'h', "oversubscribe share", "OVERSUBSCRIBE"}, for_all_nodes("NO")}},
      {{{'l', "time", "TIMELIMIT"},
        [](G group) {
          const Seconds limit = group.partition->queue.max_walltime;
          return limit == 0 ? "infinite" : short_time_text(limit);
        }}},
      {{{'m', "memory", "MEMORY"}, least_of(&NodeInfo::memory_bytes, kMegabyte)}, kIfExact},
      {{{'n', "nodehost", "HOSTNAMES"}, names}},
      {{{'o', "nodeaddr", "NODE_ADDR"}, names}},
      {{{'p', "prioritytier", "PRIO_TIER"}, for_all_nodes("1")}},
      {{{'r', "root", "ROOT"}, for_all_nodes("no")}},
      {{{'s', "size", "JOB_SIZE"}, job_size}},
      {{{'t', "statecompact", "STATE"}, state_of_group(&NodeState::code)}},
      {{{'u', "user", "USER"}, for_all_nodes("Unknown")}},
      {{{'v', "version", "VERSION"}, for_all_nodes("N/A")}},
      {{{'w', "weight", "WEIGHT"}, for_all_nodes("1")}},
      {{{'z', "socketcorethread", "S:C:T"}, [=](G group) { return cpus(group) + ":1:1"; }}, kIfExact},
      {{{'A', "nodeai", "NODES(A/I)"},
        [](G group) { return fmt::format("{}/{}", nodes_occupied(group).allocated, nodes_occupied(group).idle); }},
       kNever},
      {{{'B', "maxcpuspernode", "MAX_CPUS_PER_NODE"}, for_all_nodes("UNLIMITED")}},
      {{{'C', "cpusstate", "CPUS(A/I/O/T)"}, [](G group) { return cpus_occupied(group).text(); }}, kNever},
      {{{'D', "nodes", "NODES"}, [](G group) { return std::to_string(group.nodes.size()); }}, kNever},
      {{{'E', "reason", "REASON"},
        [](G group) { return group.nodes.empty() || is_in_service(*group.nodes.front()) ? "none" : "Unknown"; }}},
      {{{'F', "nodeaiot", "NODES(A/I/O/T)"}, [](G group) { return nodes_occupied(group).text(); }}, kNever},
      {{{'G', "gres", "GRES"}, [](G group) { return gpus_of(group, &NodeInfo::gpus); }}},
      {{{'H', "timestamp", "TIMESTAMP"}, for_all_nodes("Unknown")}},
      {{{'I', "priorityjobfactor", "PRIO_JOB_FACTOR"}, for_all_nodes("1")}},
      {{{'L', "defaulttime", "DEFAULTTIME"}, for_all_nodes("n/a")}},
      {{{'M', "preemptmode", "PREEMPT_MODE"}, for_all_nodes("OFF")}},
      {{{'N', "nodelist", "NODELIST"}, names}, kNever},
      {{{'O', "cpusload", "CPU_LOAD"}, for_all_nodes("N/A")}},
      {{{'P', "partition", "PARTITION"},
        [](G group) { return group.partition->queue.name + (group.partition->queue.is_default ? "*" : ""); }}},
      {{{'R', "partitionname", "PARTITION"}, [](G group) { return group.partition->queue.name; }}},
      {{{'S', "allocnodes", "ALLOCNODES"}, for_all_nodes("all")}},
      {{{'T', "statelong", "STATE"}, state_of_group(&NodeState::name)}},
      {{{'U', "userlong", "USER"}, for_all_nodes("Unknown")}},
      {{{'V', "cluster", "CLUSTER"}, [](G group) { return group.partition->cluster->name; }}},
      {{{'X', "sockets", "SOCKETS"}, cpus}, kIfExact},
      {{{'Y', "cores", "CORES"}, for_all_nodes("1")}},
      {{{'Z', "threads", "THREADS"}, for_all_nodes("1")}},
      {{{0, "allocmem", "ALLOCMEM"}, least_of(&NodeInfo::memory_used_bytes, kMegabyte)}},
      {{{0, "gresused", "GRES_USED"}, [](G group) { return gpus_of(group, &NodeInfo::gpus_used); }}},
      {{{0, "statecomplete", "STATECOMPLETE"}, state_of_group(&NodeState::name)}},
  };
}

}  // namespace

const std::vector<NodeField>& node_fields() {
  static const std::vector<NodeField> fields = make_node_fields();
  return fields;
}

SortKey node_sort_key(const NodeGroup& group, char letter) {
  if (letter == 't' || letter == 'T') return {group.nodes.empty() ? 0 : state_of_node(*group.nodes.front()).rank, ""};
  if (letter == 'l')
    return {group.partition->queue.max_walltime == 0 ? INT64_MAX : group.partition->queue.max_walltime, ""};
  const auto field = std::ranges::find(node_fields(), letter, &FieldName::letter);
  if (field == node_fields().end()) throw Error("Invalid sort specification: " + one_line({&letter, 1}));
  std::string text = field->text(group);
  return {parse_integer(text.substr(0, text.find_first_of("+/"))).value_or(0), std::move(text)};
}

}  // namespace cjs::slurm
