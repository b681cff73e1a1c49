#include "view/estimate.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cjs {
namespace {

std::string basis_of(const race::Forecast& forecast) {
  if (!forecast.from_site) return fmt::format("{} of your earlier waits there", forecast.past_waits);
  if (forecast.past_waits == 0) return "the site's own estimate";
  return fmt::format("the site's estimate, shortened by how {} earlier ones turned out", forecast.past_waits);
}

StartEstimate estimate_of_copies(engine::State& state, const Job& job, Seconds now) {
  for (const race::Copy& copy : job.race.copies) {
    const engine::Cluster* cluster = state.cluster_of(copy);
    if (!copy.is_live() || copy.unwanted || cluster == nullptr || !cluster->login.is_up) continue;
    if (!copy.is_waiting() || copy.run.claimed_at != 0 || !cluster->has_queue)
      return {now, copy.allocation.cluster, "it is about to start"};
  }
  if (const auto start = engine::likeliest_start(state, job, now)) {
    return {now + start->forecast.in, job.race.find(start->serial)->allocation.cluster, basis_of(start->forecast)};
  }
  const bool is_queued = std::ranges::count(job.race.copies, race::Phase::queued, &race::Copy::phase) > 0;
  return {.basis = is_queued ? "no site gives an estimate, and too few of your jobs have waited there so long"
                             : "it is not yet in a site's queue"};
}

}  // namespace

StartEstimate estimate_of(engine::State& state, const Job& job, Seconds now) {
  if (job.is_finished() || job.row.is_running()) return {};
  if (job.row.state == JobState::held) return {.basis = "it is held"};
  if (job.row.state == JobState::dependent) return {.basis = "it waits for a job"};
  if (job.row.state == JobState::deferred) return {job.start_after, "", "it may start no earlier"};
  StartEstimate best = estimate_of_copies(state, job, now);
  const auto& active = state.jobs.active();
  for (auto next = active.upper_bound(job.row.id); next != active.end() && job.array; ++next) {
    if (next->first.number != job.row.id.number) break;
    if (next->second.row.state != JobState::waiting) continue;
    const StartEstimate subjob = estimate_of_copies(state, next->second, now);
    if (best.time == 0 || (subjob.time != 0 && subjob.time < best.time)) best = subjob;
  }
  return best;
}

}  // namespace cjs
