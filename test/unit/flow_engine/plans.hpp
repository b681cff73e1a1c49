// Plans for tests, in the directory /w, which holds the files that the test names.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <random>

#include "flow/plan.hpp"

namespace cjs {

struct Disk {
  std::vector<std::string> files;    // with their directories
  std::vector<std::string> results;  // those of them that an earlier run made
};

inline FlowPlan planned(std::vector<Step> steps, std::vector<std::string> keep = {}, const Disk& disk = {}) {
  for (Step& step : steps) {
    if (step.run.empty()) step.script = "job.sh";
  }
  const auto matching = [&](const std::string& pattern) {
    std::vector<std::string> found;
    for (const std::string& file : disk.files) {
      if (fnmatch(pattern.c_str(), ("/w/" + file).c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
        found.push_back("/w/" + file);
    }
    return found;
  };
  const auto is_result = [&](const std::string& path) { return std::ranges::count(disk.results, path.substr(3)) > 0; };
  const auto holds_results = [&](const std::string& path) {
    return std::ranges::any_of(disk.results,
                               [&](const std::string& file) { return ("/w/" + file).starts_with(path + "/"); });
  };
  return make_plan({.directory = "/w", .steps = std::move(steps), .keep = std::move(keep)},
                   {.directory = "/w",
                    .host = "mars",
                    .read_script = [](const std::string&) { return "true\n"; },
                    .is_directory = [](const std::string&) { return false; }},
                   {matching, is_result, holds_results});
}

// Step sN makes the file N, and needs about a third of the files before it.
inline std::vector<Step> random_steps(int count, std::mt19937& random) {
  std::vector<Step> steps;
  for (int step = 0; step < count; ++step) {
    steps.push_back({.name = "s" + std::to_string(step), .out = {std::to_string(step)}});
    for (int earlier = 0; earlier < step; ++earlier) {
      if (random() % 3 == 0) steps.back().in.push_back(std::to_string(earlier));
    }
  }
  return steps;
}

}  // namespace cjs
