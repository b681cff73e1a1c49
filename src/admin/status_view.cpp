#include "admin/status_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/table.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

// How long a live view shows a survey's counts.
constexpr Seconds kCurrentFor = 30;
constexpr std::size_t kNameWidth = 20;
constexpr std::size_t kQueuedColumn = 6;

// Headings that start with # are of numbers.
Table table_of(const std::string& headings) {
  Table table;
  for (const std::string& heading : split(headings, ',')) {
    const bool number = heading.starts_with('#');
    table.columns.push_back({heading.substr(number ? 1 : 0), number ? Column::Type::number : Column::Type::text});
  }
  return table;
}

std::string text_unless_empty(const Table& table) { return table.rows.empty() ? "" : "\n" + table_text(table); }

std::string share(std::int64_t part, std::int64_t whole) { return whole == 0 ? "" : fmt::format("{}/{}", part, whole); }

std::string limit_text(std::int64_t limit) { return limit == 0 ? "" : std::to_string(limit); }

bool is_usable(const NodeInfo& node) { return !contains(node.state, "down") && !contains(node.state, "offline"); }

std::string age_text(const ClusterView& cluster, Seconds time) {
  return cluster.surveyed == 0 ? "never" : short_duration(time - cluster.surveyed);
}

std::vector<std::string> cluster_row(const ClusterView& cluster, Seconds time, bool is_current) {
  NodeInfo sum;
  std::int64_t usable = 0;
  for (const NodeInfo& node : cluster.survey.nodes) {
    if (!is_usable(node)) continue;
    ++usable;
    sum.cpus += node.cpus;
    sum.cpus_used += node.cpus_used;
    sum.gpus += node.gpus;
    sum.gpus_used += node.gpus_used;
  }
  const auto count = [&](std::int64_t part, std::int64_t whole) {
    return is_current || whole == 0 ? share(part, whole) : fmt::format("?/{}", whole);
  };
  return {cluster.name,
          cluster.kind,
          cluster.link_name(),
          count(usable, std::ssize(cluster.survey.nodes)),
          count(sum.cpus_used, sum.cpus),
          count(sum.gpus_used, sum.gpus),
          std::to_string(cluster.copies_waiting),
          std::to_string(cluster.copies_running),
          age_text(cluster, time)};
}

std::string window_state(const ClusterOutline& host) {
  if (host.open_for != 0) return host.open_for ? "open for " + short_duration(*host.open_for) : "open";
  return host.opens_in ? "opens in " + short_duration(*host.opens_in) : "closed";
}

std::string work_text(const Status& status, const std::string& host) {
  std::vector<std::string> parts;
  if (status.host_work.contains(host)) parts.push_back(status.host_work.at(host));
  for (const JobDetails& job : status.overview.active) {
    if (job.row.is_running() && job.row.cluster == host) parts.push_back(to_string(job.row.id, status.overview.server));
  }
  constexpr std::size_t kShown = 3;
  if (parts.size() > kShown + 1) {
    parts[kShown] = fmt::format("{} more", parts.size() - kShown);
    parts.resize(kShown + 1);
  }
  return join(parts, ", ");
}

Table host_table(const Status& status) {
  Table table = table_of("host,pool,window,now,work");
  for (const ClusterView& cluster : status.overview.clusters) {
    const ClusterOutline host = status.config.cluster(cluster.name);
    if (!host.is_host) continue;
    if (host.windows.empty() && host.pool.empty() && !status.host_work.contains(host.name)) continue;
    table.rows.push_back({host.name, host.pool, host.windows.empty() ? "always" : join(host.windows, "; "),
                          window_state(host), work_text(status, host.name)});
  }
  return table;
}

// A host's use is that of our own jobs, which needs no survey.
bool has_current_counts(const Status& status, const ClusterView& cluster) {
  if (cluster.link == ClusterView::Link::down) return false;
  if (status.config.cluster(cluster.name).is_host) return true;
  const auto began_since = [&](const JobDetails& job) {
    return job.row.cluster == cluster.name && job.row.started >= cluster.surveyed;
  };
  return status.time - cluster.surveyed <= kCurrentFor && std::ranges::none_of(status.overview.active, began_since);
}

Table cluster_table(const Status& status, bool is_live) {
  Table table = table_of("cluster,kind,link,#nodes up,#cpus used,#gpus used,#queued,#running,#age");
  for (const ClusterView& cluster : status.overview.clusters) {
    std::vector<std::string>& row =
        table.rows.emplace_back(cluster_row(cluster, status.time, !is_live || has_current_counts(status, cluster)));
    // Copies may have started or ended there since it was last reached.
    if (is_live && cluster.link == ClusterView::Link::down && cluster.copies_waiting + cluster.copies_running > 0) {
      row[kQueuedColumn] += "?";
      row[kQueuedColumn + 1] += "?";
    }
  }
  return table;
}

std::string troubles_text(const Overview& overview) {
  std::string text = overview.config_error.empty() ? "" : one_line(overview.config_error) + "\n";
  for (const ClusterView& cluster : overview.clusters) {
    if (cluster.has_trouble) text += one_line(cluster.name + ": " + cluster.state) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

// The end of a long name is what tells the jobs of a sweep apart.
std::string short_name(const std::string& name) {
  if (name.size() <= kNameWidth) return name;
  const auto is_inside_letter = [&](std::size_t at) { return at < name.size() && (name[at] & 0xC0) == 0x80; };
  std::size_t head = kNameWidth / 2;
  std::size_t tail = name.size() - (kNameWidth - head - 1);
  while (head > 0 && is_inside_letter(head)) --head;
  while (is_inside_letter(tail)) ++tail;
  return name.substr(0, head) + "*" + name.substr(tail);
}

std::vector<std::string> job_cells(const JobRow& row, const Status& status) {
  const std::string elapsed = row.is_running() && row.started != 0 ? short_duration(status.time - row.started) : "";
  return {to_string(row.id, status.overview.server), short_name(row.name), row.owner, {row.state}, elapsed};
}

// Running jobs first, with a line for each copy; last, those of which we know no copy.
Table job_table(const Status& status) {
  std::vector<const JobDetails*> jobs;
  for (const JobDetails& job : status.overview.active) jobs.push_back(&job);
  std::stable_partition(jobs.begin(), jobs.end(), [](const JobDetails* job) { return job->row.is_running(); });
  Table table = table_of("job,name,user,s,#time,cluster,its id,doing");
  for (const JobDetails* job : jobs) {
    std::vector<std::string> cells = job_cells(job->row, status);
    std::vector<CopyView> copies = job->copies;
    if (copies.empty()) copies.push_back({.state = job->comment});
    for (const CopyView& copy : copies) {
      cells.insert(cells.end(), {copy.cluster, copy.remote_id, copy.state});
      table.rows.push_back(std::exchange(cells, {" ", " ", " ", " ", " "}));
    }
  }
  std::set<std::pair<std::string, JobId>> shown;
  for (const JobDetails* job : jobs) shown.emplace(job->row.owner, job->row.id);
  for (const JobRow& row : status.rows) {
    if (shown.contains({row.owner, row.id})) continue;
    table.rows.push_back(job_cells(row, status));
    table.rows.back().insert(table.rows.back().end(), {row.cluster, "", ""});
  }
  return table;
}

std::string first_lines(const std::string& text, std::size_t count) {
  std::vector<std::string> lines = split(text, '\n');
  if (!lines.empty()) lines.pop_back();
  if (count > 0 && lines.size() > count) lines[count - 1] = fmt::format("... {} more lines", lines.size() - count + 1);
  lines.resize(std::min(lines.size(), count));
  return lines.empty() ? "" : join(lines, "\n") + "\n";
}

}  // namespace

std::string clusters_text(const Status& status) {
  return table_text(cluster_table(status, false)) + text_unless_empty(host_table(status)) +
         troubles_text(status.overview);
}

std::string queues_text(const Status& status) {
  Table table = table_of("cluster,queue,state,#max time,#max cpus,#max nodes,#waiting,#running");
  for (const ClusterView& cluster : status.overview.clusters) {
    for (const QueueInfo& queue : cluster.survey.queues) {
      table.rows.push_back({cluster.name, queue.name + (queue.is_default ? "*" : ""), queue.open ? "open" : "closed",
                            queue.max_walltime == 0 ? "" : format_duration(queue.max_walltime),
                            limit_text(queue.max_cpus), limit_text(queue.max_nodes), std::to_string(queue.waiting),
                            std::to_string(queue.running)});
    }
  }
  return text_unless_empty(table);
}

std::string nodes_text(const Status& status) {
  Table table = table_of("cluster,node,state,#cpus used,#gpus used,#memory,#age");
  for (const ClusterView& cluster : status.overview.clusters) {
    for (const NodeInfo& node : cluster.survey.nodes) {
      table.rows.push_back(
          {cluster.name, node.name, node.state, share(node.cpus_used, node.cpus), share(node.gpus_used, node.gpus),
           node.memory_bytes == 0 ? "" : human_bytes(node.memory_bytes), age_text(cluster, status.time)});
    }
  }
  return text_unless_empty(table);
}

std::string top_text(const Status& status, std::size_t height) {
  const Overview& overview = status.overview;
  const auto running =
      std::ranges::count_if(overview.active, [](const JobDetails& job) { return job.row.is_running(); });
  const std::string title =
      fmt::format("cjs on {}: {} unfinished, {} running, {} queued on clusters\n\n", overview.server,
                  overview.unfinished_jobs, running, std::ssize(overview.active) - running);
  const std::string clusters = first_lines(table_text(cluster_table(status, true)), height / 3) +
                               first_lines(troubles_text(overview), height / 5);
  return first_lines(title + clusters + "\n" + table_text(job_table(status)), height);
}

}  // namespace cjs
