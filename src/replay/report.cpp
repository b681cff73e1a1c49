#include "replay/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/table.hpp"

namespace cjs::replay {
namespace {

constexpr std::int64_t kNoticeableSeconds = 300;

double gate_percent(const Result& result) {
  return 100 * result.gate_processor_seconds / result.used_processor_seconds;
}

std::string table_of(const std::vector<Result>& results, Waits Result::*group, const char* title) {
  const std::size_t jobs = (results.front().*group).jobs;
  if (jobs == 0) return "";
  const bool shows_gates = group == &Result::followers;
  std::string text = fmt::format("{} ({} jobs)\n{:14}{:>20}{:>20}\n{:14}{:>10}{:>10}{:>10}{:>10}{}\n", title, jobs, "",
                                 "wait, minutes", "bounded slowdown", "", "mean", "95th", "mean", "95th",
                                 shows_gates ? "  lost starts  time at gates" : "   mean wait at each site");
  for (const Result& result : results) {
    const Waits& waits = result.*group;
    text += fmt::format("{:14}{:10.1f}{:10.1f}{:10.1f}{:10.1f}", result.strategy, waits.mean / 60, waits.p95 / 60,
                        waits.mean_slowdown, waits.p95_slowdown);
    if (shows_gates) {
      text += fmt::format("{:13}{:14.3f}%", result.lost_starts, gate_percent(result));
    } else {
      for (const double mean : waits.mean_by_home) text += fmt::format("{:8.1f}", mean / 60);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string as_table(const std::vector<Result>& results) {
  const std::string followers = table_of(results, &Result::followers, "Users who follow the strategy");
  const std::string others = table_of(results, &Result::others, "Users who stay at home");
  return followers + (followers.empty() || others.empty() ? "" : "\n") + others;
}

std::string estimates_table(const Result& with_sites, const Result& without) {
  std::string text =
      fmt::format("{:32}{:>18}{:>20}{:>13}\n{:32}{:>8}{:>10}{:>10}{:>10}{:>13}{:>12}\n", "", "jobs", "error, minutes",
                  "real wait,", "", "waiting", "estimated", "median", "mean", "median", "right site");
  const auto add = [&](const char* title, const Result& result, bool ours) {
    const Accuracy accuracy = accuracy_of(result.estimated, ours);
    text += fmt::format("{:32}{:8}{:10}{:10.1f}{:10.1f}{:13.1f}{:11.0f}%\n", title, result.estimated.size(),
                        accuracy.jobs, accuracy.median_error / 60, accuracy.mean_error / 60, accuracy.median_wait / 60,
                        100 * accuracy.right_site);
  };
  add("soonest of the sites' own", with_sites, false);
  add("cjs", with_sites, true);
  add("cjs, where sites give none", without, true);
  return text;
}

std::string sweeps_table(const std::vector<Result>& results, const Result& without) {
  const std::vector<SweepTimes>& alone = results.front().sweeps;
  const auto count = static_cast<double>(alone.size());
  const auto minutes = [](double seconds) { return fmt::format("{:.1f}", seconds / 60); };
  Table table{{{""}}};
  for (const char* name : {"first start", "mean wait", "last end", "later", "submissions", "idle", "others' wait"})
    table.columns.push_back({name, Column::Type::number});
  table.rows.push_back({"no sweeps", "", "", "", "", "", "", minutes(without.followers.mean)});
  for (const Result& result : results) {
    SweepTimes sum;
    int later = 0;
    for (std::size_t at = 0; at < alone.size(); ++at) {
      const SweepTimes& times = result.sweeps[at];
      sum = {sum.first_start + times.first_start, sum.last_end + times.last_end};
      later += times.last_end > alone[at].last_end + std::max<std::int64_t>(alone[at].last_end / 10, kNoticeableSeconds)
                   ? 1
                   : 0;
    }
    const double idle = result.idle_processor_seconds + result.gate_processor_seconds;
    table.rows.push_back({result.strategy, minutes(static_cast<double>(sum.first_start) / count),
                          minutes(result.followers.mean), minutes(static_cast<double>(sum.last_end) / count),
                          std::to_string(later), fmt::format("{:.0f}", static_cast<double>(result.submissions) / count),
                          fmt::format("{:.1f}%", 100 * idle / (idle + result.followers_processor_seconds)),
                          minutes(result.others.mean)});
  }
  return fmt::format(
      "Means of {} sweeps, in minutes. LATER counts those that ended a tenth and {} minutes later than alone.\n\n{}",
      alone.size(), kNoticeableSeconds / 60, table_text(table));
}

std::string as_csv(const std::vector<Result>& results) {
  std::string text = "strategy,users,jobs,mean_wait_s,p95_wait_s,mean_slowdown,p95_slowdown,lost_starts,gate_percent\n";
  for (const Result& result : results) {
    for (const auto& [users, waits] : {std::pair("followers", result.followers), std::pair("others", result.others)}) {
      if (waits.jobs == 0) continue;
      text += fmt::format("{},{},{},{:.1f},{:.0f},{:.3f},{:.3f},{},{:.5f}\n", result.strategy, users, waits.jobs,
                          waits.mean, waits.p95, waits.mean_slowdown, waits.p95_slowdown, result.lost_starts,
                          gate_percent(result));
    }
  }
  return text;
}

}  // namespace cjs::replay
