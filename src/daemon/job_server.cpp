#include "daemon/job_server.hpp"

#include <algorithm>

#include "daemon/admission.hpp"
#include "model/lifecycle.hpp"
#include "view/views.hpp"

namespace cjs {

std::string JobServer::name() {
  return daemon_.call([&] { return daemon_.state().configuration.config->server; });
}

std::vector<ClusterView> JobServer::clusters() {
  std::vector<ClusterView> views = daemon_.call([&] {
    std::vector<ClusterView> all = cluster_views(daemon_.state());
    for (ClusterView& view : all) {
      const LinkStatus link = daemon_.executor().link_for(daemon_.state().cluster(view.name).config->login)->status();
      std::tie(view.logins, view.bytes_sent, view.bytes_received) =
          std::tie(link.logins, link.bytes_sent, link.bytes_received);
      view.reachable = view.reachable && link.state == LinkStatus::State::up;
    }
    return all;
  });
  if (scope_.other_users) {
    for (const auto& extension : daemon_.extensions) extension->amend_clusters(views);
  }
  return views;
}

std::vector<JobRow> JobServer::list(const ListOptions& options) {
  std::vector<JobRow> rows;
  for (const JobSummary& row :
       daemon_.call([&] { return daemon_.store().rows(options.finished, options.number, scope_.chain); })) {
    rows.push_back(shown_row(row, false));
  }
  if (!scope_.other_users) return rows;
  const std::size_t own = rows.size();
  for (const auto& extension : daemon_.extensions)
    std::ranges::move(extension->other_jobs(options, false), std::back_inserter(rows));
  if (rows.size() > own) std::ranges::stable_sort(rows, {}, &JobRow::id);
  return rows;
}

std::vector<JobRow> JobServer::subjobs(JobId array, std::int64_t first, std::size_t limit) {
  std::vector<JobRow> rows;
  const bool is_own = daemon_.call([&] {
    const auto job = visible(array);
    if (job) rows = list_subjobs(daemon_.state(), *job, first, limit);
    return job.has_value();
  });
  if (is_own || !scope_.other_users) return rows;
  for (const auto& extension : daemon_.extensions) {
    for (JobRow& row : extension->other_jobs({.finished = true, .number = array.number}, true)) {
      if (row.id.index >= first && rows.size() < limit) rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::optional<Job> JobServer::visible(JobId id) {
  auto job = daemon_.state().jobs.find(id);
  return job && job->chain == scope_.chain.value_or(job->chain) ? job : std::nullopt;
}

std::optional<JobRow> JobServer::others_row(JobId id) {
  if (!scope_.other_users) return std::nullopt;
  for (const auto& extension : daemon_.extensions) {
    for (const JobRow& row : extension->other_jobs({.finished = true, .number = id.number}, id.is_subjob())) {
      if (row.id == id) return row;
    }
  }
  return std::nullopt;
}

std::optional<JobRow> JobServer::row(JobId id) {
  const auto own = daemon_.call([&] {
    const auto job = visible(id);
    return job ? std::optional(shown_row(daemon_.state(), *job)) : std::nullopt;
  });
  return own ? own : others_row(id);
}

std::optional<JobDetails> JobServer::details(JobId id) {
  std::string snapshot;
  auto own = daemon_.call([&] {
    const auto job = visible(id);
    if (job && job->row.state == JobState::waiting) snapshot = job->snapshot;
    return job ? std::optional(details_of(daemon_.state(), *job)) : std::nullopt;
  });
  if (!snapshot.empty()) own->comment += input_changes_.remark_on(snapshot);
  const auto row = own ? std::nullopt : others_row(id);
  if (!row) return own;
  JobDetails details;
  details.row = *row;
  details.spec.name = row->name;
  return details;
}

void JobServer::change(JobId id, const std::function<void(const Job&)>& work) {
  try {
    daemon_.call([&] {
      const auto job = visible(id);
      job ? work(*job) : throw JobError(JobError::Kind::unknown_job);
    });
  } catch (const JobError& error) {
    if (error.kind() == JobError::Kind::unknown_job && others_row(id))
      throw Error("Unauthorized Request ", pbs_status::kUnauthorized);
    throw in_pbs_words(error);
  }
}

void JobServer::remove(JobId id, bool force) {
  change(id, [&](const Job&) { daemon_.step(engine::DeleteJob{id, force}); });
}

void JobServer::remove_subjobs(JobId array, const std::vector<IndexRange>& ranges, bool force) {
  change(array, [&](const Job& job) {
    if (!job.is_finished() && !ranges.empty()) daemon_.step(engine::DeleteJob{array, force, ranges});
  });
}

void JobServer::forget(JobId id) {
  // Its copies and its charge are seen to first, which takes a moment unless a cluster is away.
  daemon_.await(std::chrono::seconds(5), [&] {
    const auto job = id.is_subjob() ? std::nullopt : visible(id);
    return !job || !job->is_finished() || (!job->unsettled && !daemon_.state().jobs.has_copies(id.number));
  });
  change(id, [&](const Job& job) {
    job.unsettled ? throw JobError(JobError::Kind::wrong_state) : daemon_.step(engine::ForgetJob{id});
  });
}

void JobServer::hold(JobId id, bool held) {
  change(id, [&](const Job&) { daemon_.step(engine::HoldJob{id, held}); });
  if (held) return;
  // So that what the user edits next is not read for this job.
  daemon_.await(std::chrono::hours(1), [&] {
    const auto job = daemon_.state().jobs.find(id);
    return !job || !needs_snapshot(*job, now()) || daemon_.state().snapshots.troubles.contains(id);
  });
}

void JobServer::alter(JobId id, const JobSpec& changed) {
  engine::AlterJob event{id, changed, false};
  JobSpec before;
  change(id, [&](const Job& job) {
    check(daemon_.state(), event);
    event.was_waiting = job.race.winner() == nullptr;
    before = *daemon_.state().jobs.spec(id.number);
    before.dependencies = job.waits_for;
  });
  JobSpec& spec = event.spec;
  if (spec.excluded != before.excluded)
    daemon_.call([&] { check_excluded(*daemon_.state().configuration.config, spec); });
  if (spec.stdout_path != before.stdout_path || spec.stderr_path != before.stderr_path)
    spec.targets_seen = Stager::note_targets(spec);
  if (event.was_waiting && engine::changes_copies(before, spec)) {
    spec.script = daemon_.call([&] { return daemon_.store().script(id.number); });  // its ranks may follow the size
    require_route(spec, await_routes(daemon_, spec, {}, false));
    spec.script.clear();
    for (const auto& extension : daemon_.extensions) extension->admit(id, spec, {});
  }
  change(id, [&](const Job&) { daemon_.step(event); });
}

void JobServer::signal(JobId id, const std::string& name) {
  std::vector<std::pair<JobId, race::Copy>> running;
  change(id, [&](const Job& named) {
    const auto& active = daemon_.state().jobs.active();
    for (auto job = active.lower_bound(id); job != active.end() && job->first.number == id.number; ++job) {
      const race::Copy* winner = job->second.race.winner();
      const bool runs = winner != nullptr && winner->phase == race::Phase::won && winner->run.seen.runs > 0;
      if (runs && (id.is_array() || job->first == id)) running.emplace_back(job->first, *winner);
    }
    if (named.is_finished() || running.empty())
      throw JobError(named.is_finished() ? JobError::Kind::finished : JobError::Kind::wrong_state);
  });
  for (const auto& [job, copy] : running) daemon_.client_of(copy)->signal(job, copy, name);
}

void JobServer::rerun(JobId id) {
  engine::RerunJob event{id};
  change(id, [&](const Job&) {
    check(daemon_.state(), event);
    event.spec = *daemon_.state().jobs.spec(id.number);
  });
  for (const auto& extension : daemon_.extensions) extension->admit(id, event.spec, {});
  change(id, [&](const Job&) {
    daemon_.mark_busy(true);
    daemon_.step(event);
  });
}

}  // namespace cjs
