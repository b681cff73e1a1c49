#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/records.hpp"
#include "slurm/scontrol.hpp"
#include "slurm/slurm.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

class Display {
 public:
  Display(Call& call, const Options& options, std::optional<std::string> name)
      : call_(call),
        is_one_line_(options.has("oneliner")),
        filter_{.clusters = clusters_named(call, options.value("clusters").value_or("all"))},
        name_(std::move(name)) {}

  void jobs() {
    const EntryVisitor visit = [&](const Entry& entry) {
      const JobView job(call_, entry);
      if (filter_.matches(job)) print(job_record(job));
    };
    if (!name_) {
      for_each_entry(call_, call_.now - kMinJobAge, visit);
      if (!has_printed_) call_.print_line("No jobs in the system");
      return;
    }
    const auto id = parse_id(call_, *name_);
    if (!id) throw Verbatim(fmt::format("scontrol_print_job error: {}", kInvalidJobId));
    if (!row_numbered(call_.server, id->number))
      throw Verbatim(fmt::format("slurm_load_jobs error: {}", kInvalidJobId));
    for_each_entry(call_, {*id}, 0, visit);
    if (!has_printed_) say_not_found("Job", *name_);
  }

  void partitions() {
    for (const Partition& partition : all_partitions()) {
      if (name_.value_or(partition.queue.name) == partition.queue.name) print(partition_record(partition));
    }
    if (name_ && !has_printed_) say_not_found("Partition", *name_);
  }

  void nodes() {
    std::map<const NodeInfo*, Words> queues;
    for (const Partition& partition : all_partitions()) {
      for (const NodeInfo* node : partition.nodes) queues[node].push_back(partition.queue.name);
    }
    const Words named = expand_hostlist(name_.value_or(""));
    const std::set<std::string> wanted(named.begin(), named.end());
    std::set<std::string> missing = wanted;
    for (const ClusterView& cluster : call_.clusters()) {
      for (const NodeInfo& node : cluster.survey.nodes) {
        if (!is_chosen(cluster) || (name_ && !wanted.contains(node.name))) continue;
        print(node_record(node, cluster, queues[&node]));
        missing.erase(node.name);
      }
    }
    if (!missing.empty()) say_not_found("Node", *missing.begin());
  }

 private:
  bool is_chosen(const ClusterView& cluster) const {
    return !filter_.clusters || std::ranges::count(*filter_.clusters, cluster.name) > 0;
  }

  std::vector<Partition> all_partitions() {
    std::vector<Partition> all = partitions_of(call_.clusters(), call_.server.default_queue());
    std::erase_if(all, [&](const Partition& partition) { return !is_chosen(*partition.cluster); });
    return all;
  }

  void print(Words lines) {
    std::ranges::transform(lines, lines.begin(), one_line);
    call_.print_line(is_one_line_ ? join(lines, " ") : join(lines, "\n   ") + "\n");
    has_printed_ = true;
  }

  void say_not_found(std::string_view kind, const std::string& name) {
    call_.print_line(fmt::format("{} {} not found", kind, one_line(name)));
    call_.printout.status = 1;
  }

  Call& call_;
  bool is_one_line_;
  Filter filter_;
  std::optional<std::string> name_;
  bool has_printed_ = false;
};

void show_configuration(Call& call) {
  call.print_line("Configuration data as of " + call.date(call.now, ""));
  for (const auto& [key, value] : StringMap{{"ClusterName", call.server_name},
                                            {"MaxArraySize", std::to_string(kMaxSubjobs)},
                                            {"MinJobAge", fmt::format("{} sec", kMinJobAge)},
                                            {"SLURM_VERSION", std::string(kSlurmVersion)}}) {
    call.print_line(fmt::format("{:23} = {}", key, value));
  }
}

void show_host_names(Call& call, const std::optional<std::string>& list) {
  const std::string of_job = call.variable("SLURM_JOB_NODELIST").value_or(call.variable("SLURM_NODELIST").value_or(""));
  const Words names = expand_hostlist(list.value_or(of_job));
  if (names.empty()) call.warn("host list is empty");
  for (const std::string& name : names) call.print_line(name);
}

void show_host_list(Call& call, const std::optional<std::string>& list, bool sorts) {
  if (!list) throw Verbatim("invalid encode argument");
  if (contains(*list, "/")) throw Error("under cjs, give the names themselves, as in \"$(cat FILE)\"");
  Words names = expand_hostlist(*list);
  if (sorts) std::ranges::sort(names, host_precedes);
  call.print_line(compress_hostlist(names));
}

}  // namespace

void scontrol_show(Call& call, const Options& options, const Words& words) {
  // ENTITY NAME, or ENTITY=NAME.
  const std::size_t equals = words[0].find('=');
  const std::string entity = words[0].substr(0, equals);
  if (words.size() > (equals == std::string::npos ? 2 : 1)) throw Verbatim("too many arguments for keyword:show");
  std::optional<std::string> name;
  if (equals != std::string::npos || words.size() > 1) name = words.size() > 1 ? words[1] : words[0].substr(equals + 1);

  if (abbreviates(entity, "jobs") || abbreviates(entity, "jobid")) return Display(call, options, name).jobs();
  if (abbreviates(entity, "partitions") || abbreviates(entity, "partitionname"))
    return Display(call, options, name).partitions();
  if (abbreviates(entity, "nodes") || abbreviates(entity, "nodename")) return Display(call, options, name).nodes();
  if (abbreviates(entity, "config", 2)) return show_configuration(call);
  if (abbreviates(entity, "hostnames", 5)) return show_host_names(call, name);
  if (abbreviates(entity, "hostlistsorted", 5)) return show_host_list(call, name, !abbreviates(entity, "hostlist"));
  throw Verbatim(fmt::format("invalid entity:{} for keyword:show ", one_line(entity)));
}

}  // namespace cjs::slurm
