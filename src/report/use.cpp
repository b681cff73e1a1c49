#include "report/use.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace cjs::report {
namespace {

// CPU time comes in whole seconds and memory is sampled, so a shorter run says little of either.
constexpr Seconds kShortestMeasured = 10;
constexpr Seconds kNoticedWithin = 10;

Outcome outcome_of(const JobDetails& job) {
  if (job.ending == Ending::deleted) return Outcome::cancelled;
  return job.ending == Ending::exited && job.exit_status == 0 ? Outcome::succeeded : Outcome::failed;
}

// An older record has no `start_was_seen`, but a job that ran for longer than we saw it run began while we were away.
Seconds wait_of(const JobDetails& job) {
  const bool was_seen = job.start_was_seen && job.row.ended - job.row.started + kNoticedWithin >= job.walltime_used;
  return was_seen && job.eligible != 0 ? std::max<Seconds>(0, job.row.started - job.eligible) : Use::kUnseen;
}

void compare_with_request(const JobDetails& job, bool has_tasks, Use& use) {
  if (use.seconds < kShortestMeasured || use.outcome == Outcome::cancelled) return;
  use.walltime_asked = job.row.walltime;
  if (job.spec.resources.chunk_count() > 1 || has_tasks) return;
  // The time of processes that are killed together is added to nobody's.
  if (job.kill == Kill::none && job.ending == Ending::exited) use.cpu_asked = use.cpus * use.seconds;
  use.memory_used_bytes = job.memory_used_bytes;
  if (use.memory_used_bytes > 0) use.memory_asked_bytes = job.row.memory_bytes;
}

}  // namespace

bool counts(const JobRow& row) {
  return !row.id.is_array() && row.started != 0 && row.ended != 0 && !row.cluster.empty();
}

bool launches_tasks(std::string_view script) {
  return std::ranges::any_of(split_words("srun pbsdsh pbs_tmrsh aprun"),
                             [&](const std::string& name) { return contains_word(script, name); });
}

std::vector<Use> uses_of(const JobDetails& job, bool has_tasks, const std::vector<Use>& so_far) {
  const JobRow& row = job.row;
  std::map<std::string, Seconds> seconds = job.seconds_on;
  Seconds unplaced = job.walltime_used;  // an older record does not say where it was spent
  for (const auto& [cluster, spent] : seconds) unplaced -= spent;
  seconds[row.cluster] += unplaced;

  Seconds cpu_used = row.cpu_used;
  Seconds gate_seconds = job.gate_seconds;
  std::int64_t earlier_runs = 0;
  bool is_first = true;
  for (const Use& earlier : so_far) {
    if (earlier.runs == job.run_count && earlier.ended != row.ended) return {};
    if (earlier.runs >= job.run_count) continue;
    is_first = false;
    earlier_runs = std::max(earlier_runs, earlier.runs);
    seconds[earlier.cluster] -= earlier.seconds;
    cpu_used -= earlier.cpu_used;
    gate_seconds -= earlier.gate_seconds;
  }
  std::erase_if(seconds, [&](const auto& part) { return part.second <= 0 && part.first != row.cluster; });
  const bool ran_in_one_place = seconds.size() == 1;
  const bool raced = is_first && job.raced_on.size() > 1;
  if (raced) {
    for (const std::string& cluster : job.raced_on) seconds.try_emplace(cluster);
  }

  std::vector<Use> uses;
  for (const auto& [cluster, spent] : seconds) {
    Use& use = uses.emplace_back(Use{.cluster = cluster,
                                     .runs = job.run_count,
                                     .ended = row.ended,
                                     .raced = raced,
                                     .cpus = row.cpus,
                                     .gpus = job.spec.resources.total(&Chunk::gpus),
                                     .seconds = std::max<Seconds>(0, spent)});
    if (cluster != row.cluster) continue;
    use.outcome = outcome_of(job);
    use.gate_seconds = std::max<Seconds>(0, gate_seconds);
    use.cpu_used = std::max<Seconds>(0, cpu_used);
    if (is_first && ran_in_one_place) use.wait = wait_of(job);
    if (job.run_count == earlier_runs + 1) compare_with_request(job, has_tasks, use);
  }
  return uses;
}

}  // namespace cjs::report
