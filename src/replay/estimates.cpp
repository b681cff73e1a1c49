#include "replay/estimates.hpp"

#include <algorithm>
#include <numeric>

namespace cjs::replay {

Accuracy accuracy_of(const std::vector<Estimated>& jobs, bool ours) {
  std::vector<double> errors;
  std::vector<double> waits;
  double right = 0;
  for (const Estimated& job : jobs) {
    const std::optional<Start> estimate = ours ? job.ours : job.soonest_of_sites;
    if (!estimate) continue;
    errors.push_back(static_cast<double>(std::abs(estimate->time - job.real.time)));
    waits.push_back(static_cast<double>(job.real.time - job.asked_at));
    right += estimate->site == job.real.site ? 1 : 0;
  }
  if (errors.empty()) return {};
  std::ranges::sort(errors);
  std::ranges::sort(waits);
  const auto count = static_cast<double>(errors.size());
  return {errors.size(), errors[errors.size() / 2], std::reduce(errors.begin(), errors.end()) / count,
          waits[waits.size() / 2], right / count};
}

}  // namespace cjs::replay
