// How runs are doing, for people and for programs. The engine's lock is held.
#pragma once

#include "pipeline/engine/engine.hpp"

namespace cjs::pipeline {

struct SegmentReport {
  std::string name;
  double seconds = 0;  // for an item; 0: not measured
  std::size_t holds = 0;
  std::vector<std::string> pcs;
  std::string method;
};

struct Report {
  RunRecord run;
  std::int64_t items = 0;
  std::int64_t delivered = 0;
  std::int64_t unchanged = 0;
  std::int64_t set_aside = 0;
  std::string replaced;  // where the results that it replaced are kept
  double per_second = 0;
  std::optional<Seconds> left;
  std::string slowest;
  std::vector<SegmentReport> segments;
  std::vector<std::string> troubles;
  std::vector<ItemRecord> noted;
};

// Without `noted`, which may take long.
Report report_of(Engine& engine, const RunRecord& run);
std::string progress_line(const Report& report);
std::string report_text(const Report& report);
std::string report_json(const Report& report);
std::string runs_text(const std::vector<Report>& reports);

// Each PC's segment and current work.
StringMap host_work(Engine& engine);

}  // namespace cjs::pipeline
