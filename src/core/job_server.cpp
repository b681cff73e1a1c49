#include "core/job_server.hpp"

#include <algorithm>

#include "core/admission.hpp"
#include "core/housekeeper.hpp"
#include "core/views.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

Error wrong_state() { return Error("Request invalid for state of job", pbs_status::kWrongState); }

// Whether a copy that is already queued would differ.
bool changes_copies(JobSpec before, JobSpec after) {
  for (JobSpec* spec : {&before, &after}) {
    spec->stdout_path = spec->stderr_path = spec->mail_points = spec->mail_users = spec->remove = spec->keep = "";
    spec->targets_seen.clear();
    spec->attributes.clear();
    spec->array.reset();
  }
  return encode(before) != encode(after);
}

void refuse_cycle(Core& core, JobId id, std::vector<Dependency> pending) {
  std::set<JobId> seen;
  while (!pending.empty()) {
    const JobId parent = pending.back().job;
    pending.pop_back();
    if (parent == id) throw Error("Invalid request: the job would wait for itself", 156);
    const auto job = seen.insert(parent).second ? core.jobs.find(parent) : std::nullopt;
    if (job && !job->is_finished()) pending.insert(pending.end(), job->waits_for.begin(), job->waits_for.end());
  }
}

void delete_job(JobTable::Edit& change, JobId id, bool force) {
  change.apply(id, race::Delete{});
  Job& job = change.job(id);
  if (!force || job.array || job.race.holder == 0) return;
  // The race goes on out of sight, so that results still come home if the cluster does come back.
  job.ending = Ending::deleted;
  if (job.row.started != 0) job.exit_status = 265;
}

}  // namespace

std::string JobServer::name() {
  const Lock lock(core_.mutex);
  return core_.jobs.server;
}

std::vector<ClusterView> JobServer::clusters() {
  Lock lock(core_.mutex);
  std::vector<ClusterView> views = cluster_views(core_);
  lock.unlock();
  if (scope_.other_users) {
    for (const auto& extension : core_.extensions) extension->amend_clusters(views);
  }
  return views;
}

std::vector<JobRow> JobServer::list(const ListOptions& options) {
  Lock lock(core_.mutex);
  std::vector<JobRow> rows = list_jobs(core_, options, scope_.chain);
  lock.unlock();
  if (!scope_.other_users) return rows;
  const std::size_t own = rows.size();
  for (const auto& extension : core_.extensions)
    std::ranges::move(extension->other_jobs(options, false), std::back_inserter(rows));
  if (rows.size() > own) std::ranges::stable_sort(rows, {}, &JobRow::id);
  return rows;
}

std::vector<JobRow> JobServer::subjobs(JobId array, std::int64_t first, std::size_t limit) {
  if (const Lock lock(core_.mutex); const auto job = visible(array)) return list_subjobs(core_, *job, first, limit);
  std::vector<JobRow> rows;
  if (!scope_.other_users) return rows;
  for (const auto& extension : core_.extensions) {
    for (JobRow& row : extension->other_jobs({.finished = true, .number = array.number}, true)) {
      if (row.id.index >= first && rows.size() < limit) rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::optional<Job> JobServer::visible(JobId id) {
  auto job = core_.jobs.find(id);
  return job && job->chain == scope_.chain.value_or(job->chain) ? job : std::nullopt;
}

std::optional<JobRow> JobServer::others_row(JobId id) {
  if (!scope_.other_users) return std::nullopt;
  for (const auto& extension : core_.extensions) {
    for (const JobRow& row : extension->other_jobs({.finished = true, .number = id.number}, id.is_subjob())) {
      if (row.id == id) return row;
    }
  }
  return std::nullopt;
}

std::optional<JobRow> JobServer::row(JobId id) {
  if (const Lock lock(core_.mutex); const auto job = visible(id)) {
    return shown_row(job->row, id.is_subjob() && !core_.jobs.find({id.number, JobId::kWholeArray})->is_finished());
  }
  return others_row(id);
}

std::optional<JobDetails> JobServer::details(JobId id) {
  if (const Lock lock(core_.mutex); const auto job = visible(id)) return details_of(core_, *job);
  const auto row = others_row(id);
  return row ? std::optional(JobDetails{.row = *row, .spec = {.name = row->name}}) : std::nullopt;
}

Job JobServer::own(JobId id, Lock& lock) {
  lock = Lock(core_.mutex);
  if (auto job = visible(id)) return *job;
  lock.unlock();
  if (others_row(id)) throw Error("Unauthorized Request ", pbs_status::kUnauthorized);
  throw Error("Unknown Job Id", pbs_status::kUnknownJob);
}

Job JobServer::unfinished(JobId id, Lock& lock) {
  Job job = own(id, lock);
  if (job.is_finished()) throw Error("Job has finished", pbs_status::kFinished);
  return job;
}

void JobServer::remove(JobId id, bool force) {
  Lock lock;
  unfinished(id, lock);
  core_.edit([&](JobTable::Edit& change) {
    for (const JobId member : change.members(id)) delete_job(change, member, force);
  });
}

void JobServer::remove_subjobs(JobId array, const std::vector<IndexRange>& ranges, bool force) {
  Lock lock;
  own(array, lock);
  core_.edit([&](JobTable::Edit& change) {
    for (const IndexRange& range : ranges) {
      for (JobId id{array.number, range.first}; id.index <= range.last; id.index += range.step) {
        if (const auto job = core_.jobs.find(id); job && !job->is_finished()) delete_job(change, id, force);
      }
    }
  });
}

void JobServer::forget(JobId id) {
  Lock lock;
  if (!own(id, lock).is_finished() || id.is_subjob()) throw wrong_state();
  const auto is_cleared = [&] {
    const auto job = core_.jobs.find(id);
    return !core_.jobs.has_copies(id.number) && (!job || !job->unsettled);
  };
  // Its copies and its charge are seen to first, which takes a moment unless a cluster is away.
  if (!core_.changed.wait_for(lock, std::chrono::seconds(5), is_cleared)) throw wrong_state();
  core_.jobs.forget(id.number);
}

void JobServer::hold(JobId id, bool held) {
  Lock lock;
  unfinished(id, lock);
  if (id.is_subjob()) throw wrong_state();
  core_.edit([&](JobTable::Edit& change) {
    for (const JobId member : change.members(id)) {
      change.job(member).held = held;
      held ? change.apply(member, race::Withdraw{}) : change.apply(member, race::Freeze{false});
    }
  });
}

void JobServer::alter(JobId id, const JobSpec& changed) {
  Lock lock;
  const Job before = unfinished(id, lock);
  if (id.is_subjob()) throw wrong_state();
  refuse_cycle(core_, id, changed.dependencies);
  JobSpec old_spec = *core_.jobs.spec(id.number);
  old_spec.held = changed.held;
  old_spec.dependencies = before.waits_for;
  lock.unlock();

  JobSpec spec = changed;
  if (spec.stdout_path != old_spec.stdout_path || spec.stderr_path != old_spec.stderr_path)
    spec.targets_seen = Stager::note_targets(spec);
  const bool needs_new_copies = changes_copies(old_spec, spec);
  if (needs_new_copies && before.race.winner() == nullptr) {
    require_route(spec, await_routes(core_, spec, {}, false));
    for (const auto& extension : core_.extensions) extension->admit(id, spec);
  }

  const Job now_there = unfinished(id, lock);
  if (now_there.race.winner() != nullptr && before.race.winner() == nullptr) {
    throw Error("Cannot modify attribute while job running ", pbs_status::kRunning);
  }
  core_.edit([&](JobTable::Edit& change) {
    change.replace_spec(id, spec);
    if (core_.config_error.empty()) {
      for (const JobId member : change.members(id)) change.job(member).configuration = core_.accepting->digest;
    }
    if (!needs_new_copies) return;
    for (const Dependency& dependency : spec.dependencies) core_.jobs.store().add_dependent(dependency.job, id);
    for (const JobId member : change.members(id)) {
      Job& job = change.job(member);
      job.route_key = route_key(spec, job.needs);
      if (job.race.winner() != nullptr) continue;
      if (member == id) job.waits_for = spec.dependencies;
      change.apply(member, race::Withdraw{});
      if (!member.is_subjob() && job.race.holder != 0 && job.spec_before_alter.empty())
        job.spec_before_alter = encode(old_spec);
    }
  });
}

void JobServer::signal(JobId id, const std::string& name) {
  Lock lock;
  unfinished(id, lock);
  std::vector<race::Copy> running;
  for (auto job = core_.jobs.active().lower_bound(id);
       job != core_.jobs.active().end() && job->first.number == id.number; ++job) {
    const race::Copy* winner = job->second.race.winner();
    if ((id.is_array() || job->first == id) && winner != nullptr && winner->phase == race::Phase::won &&
        winner->seen.runs > 0) {
      running.push_back(*winner);
    }
  }
  lock.unlock();
  if (running.empty()) throw wrong_state();
  for (const race::Copy& copy : running) {
    const auto reach = await_reach(core_, copy);
    const Reply reply =
        reach->site.link->run(reach->adapter->signal_command(copy.remote_id, name), std::chrono::seconds(60));
    if (reply.status != 0) throw Error(copy.cluster + ": " + complaint(reply));
  }
}

void JobServer::rerun(JobId id) {
  Lock lock;
  const Job job = own(id, lock);
  const bool was_lost = job.ending == Ending::unknown;
  if (job.is_finished() && !was_lost) throw Error("Job has finished", pbs_status::kFinished);
  if (!was_lost && !job.race.rerunnable) throw Error("job is not rerunnable", pbs_status::kNotRerunnable);
  if (!was_lost && (job.race.deleted || (!job.row.is_running() && job.row.state != 'B'))) throw wrong_state();
  JobSpec spec = *core_.jobs.spec(id.number);
  lock.unlock();
  for (const auto& extension : core_.extensions) extension->admit(id, spec);

  own(id, lock);
  mark_busy(core_, true);
  core_.edit([&](JobTable::Edit& change) {
    if (!id.is_subjob()) change.replace_spec(id, spec);
    for (const JobId member : change.members(id)) {
      Job& again = change.job(member);
      if (again.ending == Ending::unknown) {
        again.ending = Ending::none;
        again.exit_status.reset();
        again.notes.clear();
        again.unsettled = false;
      }
      change.apply(member, race::Rerun{});
    }
  });
}

}  // namespace cjs
