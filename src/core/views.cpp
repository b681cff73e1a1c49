#include "core/views.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/array_indices.hpp"
#include "core/comments.hpp"
#include "core/lifecycle.hpp"

namespace cjs {
namespace {

// Calls `each` for every subjob's row, in order, whether or not it has a record.
void each_subjob(Core& core, const Job& array, const std::function<void(const JobRow&)>& each) {
  const auto spec = core.jobs.spec(array.row.id.number);
  const std::vector<JobRow> recorded = core.jobs.store().rows_of_array(array.row.id.number);
  JobRow unrecorded = subjob_of(array, 0).row;
  auto next = recorded.begin();
  for (const IndexRange& range : spec->array->ranges) {
    for (std::int64_t index = range.first; index <= range.last; index += range.step) {
      unrecorded.id.index = index;
      each(next != recorded.end() && next->id.index == index ? *next++ : unrecorded);
    }
  }
}

ArrayProgress progress_of_array(Core& core, const Job& array) {
  if (array.is_finished()) return {.remaining = "-"};
  std::vector<std::int64_t> remaining;
  each_subjob(core, array, [&](const JobRow& row) {
    if (!row.is_running() && row.state != 'F') remaining.push_back(row.id.index);
  });
  const std::int64_t queued = std::ssize(remaining);
  return {queued, array.array->running, array.array->size - queued - array.array->running, format_indices(remaining)};
}

std::vector<CopyView> copy_views(const Core& core, const Job& job) {
  std::vector<CopyView> views;
  for (const race::Copy& copy : job.race.copies) {
    if (!copy.is_live() && (copy.directory == job.directory || job.race.refusals.contains(copy.cluster))) continue;
    views.push_back({copy.cluster, copy.remote_id, state_of_copy(core, job, copy), copy.serial == job.race.holder,
                     copy.is_live() && copy.site.state != SiteState::running ? copy.site.words : ""});
  }
  for (const auto& [cluster, words] : job.race.refusals) views.push_back({cluster, "", "refused: " + words});
  return views;
}

Survey under_our_names(const Station& station) {
  Survey survey = station.survey.value_or(Survey{});
  if (!station.config->queues) return survey;
  const std::vector<QueueInfo> theirs = std::exchange(survey.queues, {});
  for (const auto& [ours, name] : *station.config->queues) {
    const auto found = std::ranges::find(theirs, name, &QueueInfo::name);
    survey.queues.push_back(found == theirs.end() ? QueueInfo{} : *found);
    survey.queues.back().name = ours;
  }
  return survey;
}

}  // namespace

JobRow shown_row(JobRow row, bool array_is_unfinished) {
  row.owner = user_name();
  if (row.queue.empty()) row.queue = kDefaultQueue;
  if (row.id.is_subjob() && row.state == 'F' && array_is_unfinished) row.state = 'X';
  return row;
}

std::vector<JobRow> list_jobs(Core& core, const ListOptions& options, std::optional<std::int64_t> chain) {
  std::vector<JobRow> rows;
  for (JobRow& row : core.jobs.store().rows(options.finished, options.number, chain)) {
    rows.push_back(shown_row(std::move(row), false));
  }
  return rows;
}

std::vector<JobRow> list_subjobs(Core& core, const Job& array, std::int64_t first, std::size_t limit) {
  std::vector<JobRow> rows;
  const auto spec = core.jobs.spec(array.row.id.number);
  for (const IndexRange& range : spec->array->ranges) {
    if (range.last < first) continue;
    const std::int64_t skipped = first > range.first ? (first - range.first - 1) / range.step + 1 : 0;
    JobId id{array.row.id.number, range.first + skipped * range.step};
    for (; id.index <= range.last && rows.size() < limit; id.index += range.step) {
      rows.push_back(shown_row(core.jobs.find(id).value().row, !array.is_finished()));
    }
  }
  return rows;
}

JobDetails details_of(Core& core, const Job& job) {
  const JobId id = job.row.id;
  const race::Copy* winner = job.race.winner();
  JobDetails details{
      .row = shown_row(job.row, id.is_subjob() && !core.jobs.find({id.number, JobId::kWholeArray})->is_finished()),
      .spec = *core.jobs.spec(id.number),
      .created = job.created,
      .modified = job.modified,
      .eligible = job.eligible,
      .comment = comment_on(core, job),
      .ending = job.ending,
      .exit_status = job.exit_status,
      .stageout_failed = job.stageout_failed,
      .notes = job.notes,
      .run_count = job.earlier_runs + (winner != nullptr ? winner->seen.runs : 0),
      .walltime_used = job.walltime_used + (job.row.is_running() ? std::max<Seconds>(0, now() - job.run_began) : 0),
      .memory_used_bytes = job.memory_used_bytes,
      .gate_seconds = job.race.gate_seconds,
      .exec_host = job.node,
      .remote_id = job.remote_id,
      .job_directory = job.directory,
      .copies = copy_views(core, job)};
  details.spec.held = job.held;
  details.spec.dependencies = job.waits_for;
  if (job.array) details.array = progress_of_array(core, job);
  return details;
}

std::vector<ClusterView> cluster_views(Core& core) {
  std::vector<ClusterView> views;
  for (const ClusterConfig& cluster : core.config->clusters) {
    const Station& station = core.station(cluster.name);
    const LinkStatus link = station.link->status();
    views.push_back({.name = cluster.name,
                     .kind = to_string(cluster.kind),
                     .reachable = station.is_up(),
                     .state = state_of_station(station),
                     .survey = under_our_names(station),
                     .surveyed = station.surveyed,
                     .logins = link.logins,
                     .status_queries = station.listings,
                     .bytes_sent = link.bytes_sent,
                     .bytes_received = link.bytes_received});
  }
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      const auto view = std::ranges::find(views, copy.cluster, &ClusterView::name);
      if (view != views.end() && copy.is_live()) ++(copy.is_waiting() ? view->copies_waiting : view->copies_running);
      // A host has no scheduler to say what is in use.
      if (view == views.end() || view->kind != "host" || view->survey.nodes.empty() || copy.phase > race::Phase::won)
        continue;
      NodeInfo& node = view->survey.nodes.front();
      node.cpus_used += job.row.cpus;
      if (node.cpus_used >= node.cpus) node.state = "job-busy";
    }
  }
  return views;
}

}  // namespace cjs
