#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "view/comments.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

using namespace engine;

constexpr std::size_t kJobsNamed = 50;

// The packs and entries.
using Carried = std::set<std::pair<std::string, std::string>>;

bool runs_by_itself(const Job& job, const Carried& carried = {}) {
  const race::Copy* holder = job.race.find(job.race.holder);
  if (holder == nullptr || job.race.deleted) return false;
  const race::Allocation& allocation = holder->allocation;
  if (holder->is_waiting() && holder->is_packed() && !carried.contains({allocation.pack, allocation.entry}))
    return false;
  return !holder->is_waiting() || (holder->phase == race::Phase::queued && holder->run.entrusted && !holder->unwanted);
}

// Whether something is wrong, rather than the job merely waiting for its turn.
bool is_stuck(State& state, const Job& job) {
  if (job.race.has_live_copy() || job.race.frozen) return true;
  return !job.backlog.empty() && std::ranges::none_of(routes_of(state, job), [&](const Route& route) {
    return route.verdict == Route::Verdict::yes && state.cluster(route.cluster).login.trouble.empty();
  });
}

}  // namespace

Printout sync_report(State& state, const std::vector<JobSummary>& unfinished) {
  Printout printout;
  std::size_t ready = 0;
  std::size_t rest = 0;
  const auto list = [&](const Job& job, const std::string& why) {
    if (++rest > kJobsNamed) return;
    printout.out += fmt::format("  {}  {}\n", state.name_of(job.row.id), why);
    if (is_stuck(state, job)) printout.status = 1;
  };
  Carried carried;
  for (const auto& [id, job] : state.jobs.active()) {
    // Runners come first.
    if (job.runner && runs_by_itself(job)) carried.emplace(job.runner->pack, job.race.copies.front().allocation.entry);
    if (job.runner || job.is_finished() || !job.race.has_live_copy()) continue;
    runs_by_itself(job, carried) ? void(++ready) : list(job, comment_on(state, job));
  }
  for (const JobSummary& row : unfinished) {
    const auto active = state.jobs.active().find(row.id);
    if (active != state.jobs.active().end() && active->second.race.has_live_copy()) continue;
    if (rest >= kJobsNamed && !row.id.is_array()) {
      ++rest;
      continue;
    }
    const Job job = *state.jobs.find(row.id);
    if (!job.array) {
      list(job, comment_on(state, job));
      continue;
    }
    const auto forwarded = std::ranges::count_if(state.jobs.active(), [&](const auto& entry) {
      return entry.first.number == row.id.number && entry.second.race.has_live_copy() && !entry.second.is_finished();
    });
    const std::int64_t left = job.race.deleted ? 0 : job.array->size - job.array->finished - forwarded;
    if (left > 0) list(job, fmt::format("{} of its subjobs have not been forwarded", left));
  }
  if (rest > kJobsNamed) printout.out += fmt::format("  and {} more\n", rest - kJobsNamed);
  const auto jobs = [](std::size_t count) { return fmt::format("{} job{}", count, count == 1 ? "" : "s"); };
  printout.out = jobs(ready) + " will run without this machine.\n" +
                 (rest == 0 ? "" : jobs(rest) + " will wait for it:\n") + printout.out;
  return printout;
}

}  // namespace cjs
