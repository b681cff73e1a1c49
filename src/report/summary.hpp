// Uses added up by month and cluster.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/use.hpp"

namespace cjs::report {

// Counted from January of year 0.
using Month = int;

Month month_of(Seconds time);         // in local time
std::string month_text(Month month);  // "2026-03"

struct Period {
  Month first = 0;
  Month last = 12 * 10'000;
};
// Each is YYYY-MM, YYYY or empty. Throws Error.
Period parse_period(const std::string& from, const std::string& until);

// What was used of what was asked for, over the jobs of which both are known.
struct Share {
  double used = 0;
  double asked = 0;
  std::int64_t jobs = 0;

  std::optional<double> percent() const { return jobs == 0 ? std::nullopt : std::optional(100 * used / asked); }
};

struct Tally {
  std::int64_t jobs = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t races = 0;
  std::int64_t races_won = 0;
  double cpu_hours = 0;
  double gpu_hours = 0;
  double gate_cpu_hours = 0;
  Share cpu;
  Share memory;
  Share walltime;
  std::vector<Seconds> waits;

  void add(const Use& use);
  // The shortest wait that this many in a hundred did not exceed.
  std::optional<Seconds> wait_percentile(int percent) const;
  std::optional<Seconds> mean_wait() const;
};

// A race is entered once for each cluster, but once only where clusters are taken together.
struct Summary {
  std::map<std::pair<Month, std::string>, Tally> cells;
  std::map<std::string, Tally> clusters;
  std::map<Month, Tally> months;
  Tally all;

  void add(const Use& use, Month month);
};

}  // namespace cjs::report
