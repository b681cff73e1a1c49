#include "replay/report.hpp"

#include <fmt/format.h>

namespace cjs::replay {
namespace {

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
