#include "view/views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/array_indices.hpp"
#include "model/history.hpp"
#include "model/lifecycle.hpp"
#include "view/comments.hpp"
#include "view/estimate.hpp"

namespace cjs {
namespace {

using namespace engine;

ArrayProgress progress_of_array(State& state, const Job& array) {
  if (array.is_finished()) return {.remaining = "-"};
  std::vector<std::int64_t> remaining;
  if (!array.race.deleted) remaining = state.jobs.unrecorded_indices(array);
  const auto unrecorded = std::ssize(remaining);
  for (const JobSummary& row : state.store.unfinished_subjobs(array.row.id.number)) {
    if (!row.is_running() && row.state != JobState::finished) remaining.push_back(row.id.index);
  }
  std::ranges::inplace_merge(remaining, remaining.begin() + unrecorded);
  const std::int64_t queued = std::ssize(remaining);
  return {queued, array.array->running, array.array->size - queued - array.array->running, format_indices(remaining)};
}

std::vector<CopyView> copy_views(State& state, const Job& job) {
  std::vector<CopyView> views;
  for (const race::Copy& copy : job.race.copies) {
    if (!copy.is_live() && (copy.run.directory == job.directory || !copy.run.heir.empty() ||
                            job.race.refusals.contains(copy.allocation.cluster)))
      continue;
    views.push_back(
        {copy.allocation.cluster, copy.allocation.remote_id, state_of_copy(state, job, copy),
         copy.serial == job.race.holder,
         copy.is_live() && copy.allocation.site.state != SiteState::running ? copy.allocation.site.words : ""});
  }
  for (const auto& [cluster, words] : job.race.refusals) views.push_back({cluster, "", "refused: " + words});
  return views;
}

char letter_of(JobState state) {
  switch (state) {
    case JobState::waiting:
      return 'Q';
    case JobState::held:
    case JobState::dependent:
      return 'H';
    case JobState::deferred:
      return 'W';
    case JobState::running:
      return 'R';
    case JobState::suspended:
      return 'S';
    case JobState::array_running:
      return 'B';
    case JobState::finished:
      break;
  }
  return 'F';
}

Survey under_our_names(const Cluster& cluster) {
  Survey survey = cluster.facts.survey.value_or(Survey{});
  if (!cluster.config->queues) return survey;
  const std::vector<QueueInfo> theirs = std::exchange(survey.queues, {});
  for (const auto& [ours, name] : *cluster.config->queues) {
    const auto found = std::ranges::find(theirs, name, &QueueInfo::name);
    survey.queues.push_back(found == theirs.end() ? QueueInfo{} : *found);
    survey.queues.back().name = ours;
  }
  return survey;
}

}  // namespace

std::optional<int> exit_code(const Job& job) {
  if (job.ending == Ending::refused || job.ending == Ending::unknown) return -1;
  switch (job.kill) {
    case Kill::walltime:
      return -29;
    case Kill::memory:
      return -27;
    case Kill::deleted:
      return 271;
    case Kill::unrecorded:
      return 265;
    case Kill::none:
      break;
  }
  return job.exit_status;
}

Error in_pbs_words(const JobError& error) {
  using namespace pbs_status;
  switch (error.kind()) {
    case JobError::Kind::unknown_job:
      return Error("Unknown Job Id", kUnknownJob);
    case JobError::Kind::finished:
      return Error("Job has finished", kFinished);
    case JobError::Kind::running:
      return Error("Cannot modify attribute while job running ", kRunning);
    case JobError::Kind::not_rerunnable:
      return Error("job is not rerunnable", kNotRerunnable);
    case JobError::Kind::waits_for_itself:
      return Error("Invalid request: the job would wait for itself", 156);
    case JobError::Kind::wrong_state:
      break;
  }
  return Error("Request invalid for state of job", kWrongState);
}

JobRow shown_row(const JobSummary& summary, bool array_is_unfinished) {
  static const std::string owner = user_name();
  const bool is_expired = summary.id.is_subjob() && summary.state == JobState::finished && array_is_unfinished;
  return {summary.id,
          is_expired ? 'X' : letter_of(summary.state),
          owner,
          summary.name,
          summary.queue.empty() ? kDefaultQueue : summary.queue,
          summary.nodes,
          summary.cpus,
          summary.memory_bytes,
          summary.walltime,
          summary.started,
          summary.ended,
          summary.cpu_used,
          summary.cluster,
          summary.state == JobState::dependent};
}

JobRow shown_row(State& state, const Job& job) {
  const JobId id = job.row.id;
  return shown_row(
      job.row, id.is_subjob() && job.is_finished() && !state.jobs.find({id.number, JobId::kWholeArray})->is_finished());
}

std::vector<JobRow> list_subjobs(State& state, const Job& array, std::int64_t first, std::size_t limit) {
  std::vector<JobRow> rows;
  const auto most = static_cast<std::int64_t>(limit);
  const std::vector<JobSummary> recorded = state.store.subjobs(array.row.id.number, first, most);
  auto next = recorded.begin();
  for (const std::int64_t index : indices_from(*state.jobs.spec(array.row.id.number)->array, first, most)) {
    const bool is_recorded = next != recorded.end() && next->id.index == index;
    rows.push_back(shown_row(is_recorded ? *next++ : subjob_summary(array, index), !array.is_finished()));
  }
  return rows;
}

JobDetails details_of(State& state, const Job& job) {
  const JobId id = job.row.id;
  const race::Copy* winner = job.race.winner();
  JobDetails details{
      .row = shown_row(state, job),
      .spec = *state.jobs.spec(id.number),
      .created = job.created,
      .modified = job.modified,
      .eligible = job.eligible,
      .comment = comment_on(state, job),
      .ending = job.ending,
      .exit_status = exit_code(job),
      .stageout_failed = job.stageout_failed,
      .notes = job.notes,
      .run_count = job.earlier_runs + (winner != nullptr ? winner->run.seen.runs : 0),
      .walltime_used = job.walltime_used + (job.row.is_running() ? std::max<Seconds>(0, now() - job.run_began) : 0),
      .memory_used_bytes = job.memory_used_bytes,
      .gate_seconds = job.race.gate_seconds,
      .exec_host = job.node,
      .remote_id = job.remote_id,
      .job_directory = job.directory,
      .copies = copy_views(state, job),
      .kill = job.kill,
      .seconds_on = job.seconds_on,
      .start_was_seen = job.start_was_seen,
      .history = history_of(job),
      .estimate = estimate_of(state, job, now())};
  for (const Happening& happening : details.history) {
    if (!happening.cluster.empty() && std::ranges::count(details.raced_on, happening.cluster) == 0)
      details.raced_on.push_back(happening.cluster);
  }
  details.spec.held = job.held;
  details.spec.dependencies = job.waits_for;
  if (job.array) details.array = progress_of_array(state, job);
  return details;
}

std::vector<ClusterView> cluster_views(State& state) {
  std::vector<ClusterView> views;
  for (const ClusterConfig& config : state.configuration.config->clusters) {
    const Cluster& cluster = state.cluster(config.name);
    views.push_back({.name = config.name,
                     .kind = to_string(config.kind),
                     .reachable = cluster.login.is_up,

                     .survey = under_our_names(cluster),
                     .surveyed = cluster.facts.surveyed,
                     .status_queries = cluster.watch.listings});
    describe_link(cluster, views.back());
  }
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      const auto view = std::ranges::find(views, copy.allocation.cluster, &ClusterView::name);
      if (view != views.end() && copy.is_live() && !job.runner)
        ++(copy.is_waiting() ? view->copies_waiting : view->copies_running);
      // A host has no scheduler to say what is in use.
      if (view == views.end() || state.cluster(view->name).has_queue || view->survey.nodes.empty() ||
          copy.phase > race::Phase::won || copy.is_packed())
        continue;
      NodeInfo& node = view->survey.nodes.front();
      node.cpus_used += job.row.cpus;
      if (node.cpus_used >= node.cpus) node.state = "job-busy";
    }
  }
  return views;
}

}  // namespace cjs
