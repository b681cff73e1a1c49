#include "replay/estimates.hpp"

#include <algorithm>
#include <numeric>

namespace cjs::replay {

Accuracy accuracy_of(const std::vector<Estimated>& jobs, bool ours) {
  std::vector<double> errors;
  double right = 0;
  for (const Estimated& job : jobs) {
    const std::optional<Start> estimate = ours ? job.ours : job.soonest_of_sites;
    if (!estimate) continue;
    errors.push_back(static_cast<double>(std::abs(estimate->time - job.real.time)));
    right += estimate->site == job.real.site ? 1 : 0;
  }
  if (errors.empty()) return {};
  std::ranges::sort(errors);
  const auto count = static_cast<double>(errors.size());
  return {errors.size(), errors[errors.size() / 2], std::reduce(errors.begin(), errors.end()) / count, right / count};
}

}  // namespace cjs::replay
