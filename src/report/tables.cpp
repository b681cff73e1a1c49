#include "report/tables.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>

namespace cjs::report {
namespace {

using Cells = std::vector<std::string>;

struct Line {
  std::string month;
  std::string cluster;
  const Tally* tally;
};

std::vector<Line> lines_of(const Summary& summary, Grouping grouping) {
  std::vector<Line> lines;
  if (grouping == Grouping::cluster) {
    for (const auto& [cluster, tally] : summary.clusters) lines.push_back({"all", cluster, &tally});
  } else if (grouping == Grouping::month) {
    for (const auto& [month, tally] : summary.months) lines.push_back({month_text(month), "all", &tally});
  } else {
    for (const auto& [key, tally] : summary.cells) lines.push_back({month_text(key.first), key.second, &tally});
  }
  return lines;
}

Table table_of(const std::vector<Line>& lines, Grouping grouping, const Cells& figures,
               const std::function<Cells(const Line&)>& cells_of) {
  Table table;
  if (grouping != Grouping::cluster) table.columns.push_back({"month"});
  if (grouping != Grouping::month) table.columns.push_back({"cluster"});
  for (const std::string& name : figures) table.columns.push_back({name, Column::Type::number});
  for (const Line& line : lines) {
    Cells& row = table.rows.emplace_back(cells_of(line));
    if (grouping != Grouping::month) row.insert(row.begin(), line.cluster);
    if (grouping != Grouping::cluster) row.insert(row.begin(), line.month);
  }
  return table;
}

std::string exact(std::int64_t count) { return std::to_string(count); }
std::string exact(double hours) { return fmt::format("{:.4f}", hours); }
std::string exact(std::optional<Seconds> wait) { return wait ? exact(*wait) : ""; }
std::string exact(const Share& share) {
  const auto percent = share.percent();
  return percent ? fmt::format("{:.1f}", *percent) : "";
}

}  // namespace

Table exact_table(const Summary& summary, Grouping grouping) {
  return table_of(lines_of(summary, grouping), grouping,
                  {"jobs", "failed", "cancelled", "cpu_hours", "gpu_hours", "waits_measured", "wait_median",
                   "wait_mean", "wait_p90", "wait_max", "races", "races_won", "gate_cpu_hours", "cpu_percent",
                   "cpu_measured", "memory_percent", "memory_measured", "walltime_percent", "walltime_measured"},
                  [](const Line& line) -> Cells {
                    const Tally& tally = *line.tally;
                    return {exact(tally.jobs),
                            exact(tally.failed),
                            exact(tally.cancelled),
                            exact(tally.cpu_hours),
                            exact(tally.gpu_hours),
                            std::to_string(tally.waits.size()),
                            exact(tally.wait_percentile(50)),
                            exact(tally.mean_wait()),
                            exact(tally.wait_percentile(90)),
                            exact(tally.wait_percentile(100)),
                            exact(tally.races),
                            exact(tally.races_won),
                            exact(tally.gate_cpu_hours),
                            exact(tally.cpu),
                            exact(tally.cpu.jobs),
                            exact(tally.memory),
                            exact(tally.memory.jobs),
                            exact(tally.walltime),
                            exact(tally.walltime.jobs)};
                  });
}

Table readable_table(const Summary& summary, Grouping grouping) {
  std::vector<Line> lines = lines_of(summary, grouping);
  const bool has_total = lines.size() > 1;
  if (grouping == Grouping::month_and_cluster && summary.months.size() > 1 && summary.clusters.size() > 1) {
    for (const Line& line : lines_of(summary, Grouping::cluster)) lines.push_back(line);
  }
  if (has_total) lines.push_back({"all", "all", &summary.all});
  return table_of(lines, grouping, {"jobs", "failed", "CPU-h", "GPU-h", "wait", "races won", "CPU", "memory"},
                  [&](const Line& line) -> Cells {
                    const Tally& tally = *line.tally;
                    const bool is_one_cluster = grouping != Grouping::month && line.tally != &summary.all;
                    std::string races = tally.races == 0 ? "-" : grouped(tally.races_won);
                    if (tally.races > 0 && is_one_cluster) races += " of " + grouped(tally.races);
                    return {grouped(tally.jobs),
                            grouped(tally.failed),
                            hours_text(tally.cpu_hours),
                            hours_text(tally.gpu_hours),
                            wait_text(tally.wait_percentile(50)),
                            races,
                            percent_text(tally.cpu),
                            percent_text(tally.memory)};
                  });
}

std::string report_text(const Summary& summary, Grouping grouping) {
  if (summary.cells.empty()) return std::string(kNothingToReport) + "\n";
  const std::string racing = racing_words(summary.all);
  return table_text(readable_table(summary, grouping)) +
         "\nWAIT is the median. CPU and MEMORY are what was used of what was asked for.\n" +
         (racing.empty() ? "" : racing + "\n");
}

std::string hours_text(double hours) {
  if (hours <= 0) return "0";
  if (hours < 0.005) return "<0.01";
  if (hours >= 99.95) return grouped(std::llround(hours));
  return fmt::format("{:.{}f}", hours, hours < 0.995 ? 2 : 1);
}

std::string wait_text(std::optional<Seconds> wait) { return wait ? short_duration(*wait) : "-"; }

std::string percent_text(const Share& share) {
  const auto percent = share.percent();
  return percent ? fmt::format("{:.0f}%", *percent) : "-";
}

std::string racing_words(const Tally& all) {
  if (all.races == 0) return "";
  return fmt::format("{} {} raced. The copies that lost held nodes for {} CPU-hours.", grouped(all.races),
                     all.races == 1 ? "job was" : "jobs were", hours_text(all.gate_cpu_hours));
}

}  // namespace cjs::report
