// What is being moved for some jobs, in one sentence: the text of a waiting command's progress line.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "client/progress.hpp"
#include "daemon/verbs.hpp"
#include "pbs/job_id.hpp"

namespace cjs {

std::string describe_transfers(engine::State& state, const std::vector<std::string>& typed_ids) {
  std::set<JobId> asked;
  for (const std::string& typed : typed_ids) asked.insert(parse_job_id(typed, state.configuration.config->server));
  std::set<JobId> jobs;
  std::set<std::string> targets;
  std::set<std::string> sources;
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
  for (const auto& [task, progress] : state.tasks) {
    const JobId id = task.token.job;
    const bool is_asked = asked.empty() || asked.contains(id) || asked.contains({id.number, JobId::kWholeArray});
    const race::Copy* copy = is_asked && progress.total_bytes > 0 ? state.copy(task.token) : nullptr;
    if (copy == nullptr) continue;
    jobs.insert(id);
    (task.action == race::Action::collect ? sources : targets).insert(copy->allocation.cluster);
    done_bytes += progress.done_bytes;
    total_bytes += progress.total_bytes;
  }
  if (jobs.empty()) return "";
  std::vector<std::string> doings;
  if (!targets.empty()) doings.push_back("sending to " + join({targets.begin(), targets.end()}, ", "));
  if (!sources.empty()) doings.push_back("fetching from " + join({sources.begin(), sources.end()}, ", "));
  return fmt::format("{}: {}: {}",
                     jobs.size() == 1 ? state.name_of(*jobs.begin()) : fmt::format("{} jobs", jobs.size()),
                     join(doings, "; "), share_done(done_bytes, total_bytes));
}

}  // namespace cjs
