// How good the estimates of starts are, beside the schedulers' own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cjs::replay {

struct Start {
  std::int64_t time = 0;
  std::size_t site = 0;
};

// For a job that still waited when it was asked about.
struct Estimated {
  Start soonest_of_sites;
  std::optional<Start> ours;
  Start real;
  std::int64_t asked_at = 0;
};

struct Accuracy {
  std::size_t jobs = 0;     // that had an estimate
  double median_error = 0;  // seconds, early or late
  double mean_error = 0;
  double median_wait = 0;  // what was really left of it
  double right_site = 0;   // a share
};

Accuracy accuracy_of(const std::vector<Estimated>& jobs, bool ours);

}  // namespace cjs::replay
