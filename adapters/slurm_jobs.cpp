#include "adapters/slurm_jobs.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace cjs::adapters {
namespace {

const std::map<std::string, EndCause> kSlurmEnds{
    {"COMPLETED", EndCause::none},         {"FAILED", EndCause::none},
    {"CANCELLED", EndCause::deleted},      {"TIMEOUT", EndCause::walltime},
    {"DEADLINE", EndCause::walltime},      {"OUT_OF_MEMORY", EndCause::memory},
    {"NODE_FAIL", EndCause::node_failure}, {"BOOT_FAIL", EndCause::node_failure},
    {"PREEMPTED", EndCause::preempted}};

bool needs_someone(const std::string& reason) {
  return fits(reason, {"*held*", "JobHoldMaxRequeue", "Partition*", "BadConstraints", "DependencyNeverSatisfied",
                       "Invalid*", "*NotAllowed", "ReservationDeleted", "MaxMemPerLimit", "*Max*PerJob*", "QOSMin*"});
}

SiteState slurm_state(const std::string& state, const std::string& reason) {
  if (kSlurmEnds.contains(state)) return SiteState::ended;
  if (is_one_of(state, {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"})) return SiteState::held;
  if (is_one_of(state, {"SUSPENDED", "STOPPED"})) return SiteState::suspended;
  if (!is_one_of(state, {"PENDING", "REQUEUED", "REQUEUE_FED"})) return SiteState::running;
  return needs_someone(reason) ? SiteState::held : SiteState::waiting;
}

// The fields are as in kSqueueFormat or kSacctFormat: from `name_at` on they are the name, which may hold a '|'.
ListedJob slurm_job(const std::string& id, const std::string& state, const std::string& reason, const Words& fields,
                    int name_at) {
  ListedJob job = job_named(id, join(Words(fields.begin() + name_at, fields.end()), "|"));
  const std::string bare_state = state.substr(0, state.find(' '));  // "CANCELLED by 0"
  job.state = slurm_state(bare_state, reason);
  if (job.state == SiteState::ended) job.cause = kSlurmEnds.at(bare_state);
  const std::string stable_reason = reason.substr(0, reason.find(", UnavailableNodes"));
  job.words = short_line(is_one_of(reason, {"", "None"}) ? state : state + " (" + stable_reason + ")");
  return job;
}

// Of a federated job's rows, the one that says most. REVOKED only says that another cluster has taken the job.
int sibling_rank(const ListedJob& job) {
  if (job.words.starts_with("REVOKED")) return 0;
  if (job.state == SiteState::ended) return 1;
  if (job.state == SiteState::held) return 2;
  return job.state == SiteState::waiting ? 3 : 4;
}

}  // namespace

Jobs read_squeue(std::string_view output) {
  Jobs jobs;
  std::map<std::string, std::size_t> places;
  std::string cluster;
  Seconds site_now = 0;
  for (const std::string& line : lines_of(output)) {
    if (line.starts_with("CLUSTER: ")) cluster = ";" + split_words(line).back();
    if (line.starts_with("cjs-now ")) site_now = count_in(split_words(line).back());
    const Words fields = split(line, '|');
    if (fields.size() < 5 || !(fields[0] + " ").starts_with("job ") || fields[1] == "JOBID") continue;
    ListedJob job = slurm_job(fields[1] + cluster, fields[2], fields[3], fields, 4);
    const Seconds start = count_in(split_words(fields[0]).back());
    if (start > 0 && site_now > 0) job.starts_in = std::max<Seconds>(0, start - site_now);
    const auto [place, is_new] = places.emplace(job.id, jobs.size());
    if (is_new) {
      jobs.push_back(job);
    } else if (sibling_rank(job) > sibling_rank(jobs[place->second])) {
      jobs[place->second] = job;
    }
  }
  return jobs;
}

// A job's line is followed by its steps', such as "42.batch", and only they have the memory.
Jobs read_sacct(std::string_view output) {
  Jobs jobs;
  for (const std::string& line : lines_of(output)) {
    const Words fields = split(line, '|');
    if (fields.size() < 4) continue;
    if (is_number(fields[0])) {
      jobs.push_back(slurm_job(fields[0], fields[1], "", fields, 3));
    } else if (!jobs.empty() && fields[0].starts_with(jobs.back().id + ".")) {
      jobs.back().peak_memory_bytes = std::max(jobs.back().peak_memory_bytes, bytes_in(fields[2]));
    }
  }
  std::erase_if(jobs, [](const ListedJob& job) { return job.state != SiteState::ended; });
  return jobs;
}

Jobs with_history(Jobs jobs, const Jobs& history) {
  for (ListedJob& job : jobs) job.id = job.id.substr(0, job.id.find(';'));
  for (const ListedJob& past : history) {
    const auto job = std::ranges::find(jobs, past.id, &ListedJob::id);
    if (job == jobs.end()) {
      jobs.push_back(past);
    } else if (job->state == SiteState::ended) {
      job->peak_memory_bytes = past.peak_memory_bytes;
    }
  }
  return jobs;
}

// A requeued job's runs are all in the file, so the last message counts.
EndCause slurm_cause_in(std::string_view site_output) {
  EndCause cause = EndCause::none;
  for (const std::string& line : lines_of(site_output)) {
    if (fits(line, {"*error: Detected * oom?kill event*", "*error: Exceeded job memory limit*",
                    "*error: * exceeded *memory limit (*), being killed"})) {
      cause = EndCause::memory;
    } else if (!fits(line, {R"(*\*\*\* JOB * ON * CANCELLED AT *)"})) {
      continue;
    } else if (contains(line, "DUE TO TIME LIMIT")) {
      cause = EndCause::walltime;
    } else if (contains(line, "DUE TO PREEMPTION")) {
      cause = EndCause::preempted;
    } else if (contains(line, "DUE TO NODE FAILURE")) {
      cause = EndCause::node_failure;
    } else if (contains(line, "DUE TO JOB REQUEUE")) {
      cause = EndCause::none;
    } else if (cause != EndCause::memory) {
      cause = EndCause::deleted;
    }
  }
  return cause;
}

}  // namespace cjs::adapters
