// The text format that node_exporter's text collector reads. It refuses a whole file for one repeated series.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "admin/status_view.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

// Without control characters, a JSON string is a label value: the same escapes, and valid UTF-8.
std::string label(const std::string& name, const std::string& value) {
  return name + "=" + nlohmann::json(one_line(value)).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

class Gauges {
 public:
  void set(const std::string& name, const char* help, const std::string& labels, std::int64_t value) {
    gauges_[name].help = help;
    gauges_[name].values[labels] = value;
  }

  std::string text() const {
    std::string result;
    for (const auto& [name, gauge] : gauges_) {
      result += fmt::format("# HELP cjs_{0} {1}\n# TYPE cjs_{0} gauge\n", name, gauge.help);
      for (const auto& [labels, value] : gauge.values) result += fmt::format("cjs_{}{{{}}} {}\n", name, labels, value);
    }
    return result;
  }

 private:
  struct Gauge {
    std::string help;
    std::map<std::string, std::int64_t> values;
  };
  std::map<std::string, Gauge> gauges_;
};

void set_survey(Gauges& gauges, const std::string& cluster, const Survey& survey) {
  for (const QueueInfo& queue : survey.queues) {
    const std::string labels = cluster + "," + label("queue", queue.name);
    gauges.set("queue_open", "Whether the queue takes jobs.", labels, queue.open ? 1 : 0);
    gauges.set("queue_waiting_jobs", "Waiting jobs of all users.", labels, queue.waiting);
    gauges.set("queue_running_jobs", "Running jobs of all users.", labels, queue.running);
  }
  for (const NodeInfo& node : survey.nodes) {
    const std::string labels = cluster + "," + label("node", node.name);
    gauges.set("node_state", "1 for the state that the node is in.", labels + "," + label("state", node.state), 1);
    gauges.set("node_cpus", "CPUs of the node.", labels, node.cpus);
    gauges.set("node_cpus_used", "CPUs given to jobs.", labels, node.cpus_used);
    gauges.set("node_gpus", "GPUs of the node.", labels, node.gpus);
    gauges.set("node_gpus_used", "GPUs given to jobs.", labels, node.gpus_used);
    gauges.set("node_memory_bytes", "Memory of the node.", labels, node.memory_bytes);
    gauges.set("node_memory_used_bytes", "Memory given to jobs.", labels, node.memory_used_bytes);
  }
}

}  // namespace

std::string prometheus_text(const Status& status) {
  Gauges gauges;
  gauges.set("unfinished_jobs", "This user's unfinished jobs.", label("server", status.overview.server),
             status.overview.unfinished_jobs);
  for (const ClusterView& cluster : status.overview.clusters) {
    const std::string labels = label("cluster", cluster.name);
    gauges.set("cluster_up", "0 if the last try to reach the cluster failed.", labels,
               cluster.link == ClusterView::Link::down ? 0 : 1);
    gauges.set("cluster_surveyed_timestamp_seconds", "When its status was read; 0 if never.", labels, cluster.surveyed);
    gauges.set("cluster_waiting_copies", "This user's copies that wait there.", labels, cluster.copies_waiting);
    gauges.set("cluster_running_copies", "This user's copies that run there.", labels, cluster.copies_running);
    if (const ClusterOutline host = status.config.cluster(cluster.name); host.is_host) {
      gauges.set("host_open", "Whether the host's window is open.", labels, host.open_for != 0 ? 1 : 0);
    }
    set_survey(gauges, labels, cluster.survey);
  }
  return gauges.text();
}

}  // namespace cjs
