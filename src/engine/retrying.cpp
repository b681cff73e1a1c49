// cjs retry: a finished job, or an array's failed subjobs, wait again under the same ids.
#include <algorithm>

#include "engine/turn.hpp"
#include "model/lifecycle.hpp"

namespace cjs::engine {
namespace {

// After qdel -W force its script may still be running, or about to.
bool is_at_rest(const Job& job) { return job.is_finished() && !job.race.has_live_copy(); }

void plan_subjobs(State& state, const Job& array, RetryPlan& plan) {
  std::int64_t counted = 0;
  each_recorded_subjob(state.store, array.row.id.number, 0, [&](const JobSummary& row) {
    if (counted == array.array->failed || row.ended == 0) return;
    const Job subjob = *state.jobs.find(row.id);
    if (has_succeeded(subjob)) return;
    ++counted;
    if (is_at_rest(subjob) && (array.race.deleted || subjob.ending != Ending::deleted)) plan.jobs.push_back(row.id);
  });
  if (array.race.deleted) plan.never_placed = array.array->size - array.array->finished;
}

}  // namespace

RetryPlan plan_retry(State& state, JobId id) {
  const auto job = state.jobs.find(id);
  if (!job) throw JobError(JobError::Kind::unknown_job);
  RetryPlan plan;
  if (job->array) {
    if (job->race.deleted && !job->is_finished()) return {.why_not = "is still being deleted"};
    plan_subjobs(state, *job, plan);
    if (plan.count() == 0) plan.why_not = "has no failed subjobs";
  } else if (!job->is_finished()) {
    plan.why_not = job->row.is_running() ? "has not finished; qrerun starts it afresh" : "has not finished";
  } else if (!is_at_rest(*job)) {
    plan.why_not = "may still be running, since its cluster has not yet confirmed the deletion";
  } else if (id.is_subjob() && state.jobs.find({id.number, JobId::kWholeArray})->race.deleted) {
    plan.why_not = "is of an array that was deleted or refused, and only the whole can be retried";
  } else {
    plan.jobs = {id};
  }
  return plan;
}

void on(Turn& turn, const RetryJob& event) {
  State& state = turn.state;
  const RetryPlan plan = plan_retry(state, event.id);
  if (!plan.why_not.empty()) throw JobError(JobError::Kind::wrong_state);
  const JobId whole_id = event.id.is_subjob() ? JobId{event.id.number, JobId::kWholeArray} : event.id;
  turn.edit([&](JobTable::Edit& change) {
    // Before their array changes, since one that has no record is made from it.
    for (const JobId id : plan.jobs) change.job(id);
    Job& whole = change.job(whole_id);
    const bool was_finished = whole.is_finished();
    if (was_finished) {
      reopen(whole, event.anywhere);
      change.replace_spec(whole_id, event.spec);
      whole.route_key = route_key(event.spec);
      if (state.configuration.error.empty()) whole.configuration = state.configuration.entries->digest;
    }
    for (const JobId id : plan.jobs) {
      if (!id.is_subjob()) continue;
      Job& subjob = change.job(id);
      reopen(subjob, event.anywhere);
      rejoin_array(subjob, whole, *state.jobs.spec(id.number));
      if (was_finished) subjob.runs_before_snapshot = subjob.earlier_runs;
      for (const Dependency& dependency : subjob.waits_for) state.store.add_dependent(dependency.job, id);
      if (subjob.awaits_files_of) state.store.add_dependent(*subjob.awaits_files_of, id);
    }
  });
  const Job whole = *state.jobs.find(whole_id);
  if (event.anywhere) forget_standings(state, [&](const std::string& of, const auto&) { return of == whole.likeness; });
  give_another_chance(turn, whole.likeness);
  refresh_needs(turn, whole.needs);
  state.placing.parked = false;
}

}  // namespace cjs::engine
