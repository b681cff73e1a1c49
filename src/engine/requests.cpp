// What users and extensions ask for.
#include <algorithm>

#include "engine/turn.hpp"
#include "job/values.hpp"
#include "model/lifecycle.hpp"
#include "model/packing.hpp"

namespace cjs::engine {
namespace {

using Kind = JobError::Kind;

// Forwarding each job of a loop by itself would slow the loop down. So a pass waits for the next, though not for long.
void await_rest_of_loop(State::Placing& placing, Milliseconds now) {
  constexpr Milliseconds kGap = 25;
  constexpr Milliseconds kLongest = 500;
  if (now - placing.last_submission < kGap)
    placing.next_pass = std::max(placing.next_pass, std::min(now + kGap, placing.last_pass + kLongest));
}

Job existing(State& state, JobId id) {
  auto job = state.jobs.find(id);
  if (!job) throw JobError(Kind::unknown_job);
  return *job;
}

Job unfinished(State& state, JobId id) {
  Job job = existing(state, id);
  if (job.is_finished()) throw JobError(Kind::finished);
  return job;
}

}  // namespace

void on(Turn& turn, const AddJob& event) {
  State& state = turn.state;
  const JobSpec& spec = event.spec;
  Job job{.row = {.id = event.id},
          .chain = event.parent ? event.parent->chain : event.id.number,
          .created = turn.now.wall,
          .held = spec.held,
          .waits_for = spec.dependencies,
          .snapshot = event.snapshot,
          .needs = event.needs,
          .route_key = route_key(spec),
          .likeness = likeness_of(event.outline, event.needs),
          .configuration = event.configuration,
          .had_route = event.had_route};
  if (spec.array) job.array = ArrayState{.size = count_indices(spec.array->ranges)};
  job.packing = packing_of(spec);
  adopt_spec(job, spec);
  if (event.parent) {
    job.not_here = !event.parent->ran_here;
    job.confined_to = event.parent->root;
    if (event.parent->has_private_files) job.awaits_files_of = event.parent->id;
    if (const auto parent = state.jobs.find(event.parent->id))
      job.race.frozen = job.race.is_shared = parent->race.frozen;
  }
  refresh_needs(turn, job.needs);
  give_another_chance(turn, job.likeness);
  state.last_number = std::max(state.last_number, event.id.number);
  state.store.set_setting("last_number", std::to_string(state.last_number));
  turn.edit([&](JobTable::Edit& change) { change.add(std::move(job), spec, event.key); });
  if (event.key.empty() && !event.at_the_prompt) await_rest_of_loop(state.placing, turn.now.steady);
  state.placing.last_submission = turn.now.steady;
  state.placing.parked = state.placing.parked && !event.key.empty();
  if (event.at_the_prompt) state.placing.at_the_prompt.try_emplace(event.id.number);
}

void on(Turn& turn, const PromptEnded& event) {
  turn.state.placing.at_the_prompt.erase(event.id.number);
  const auto job = event.was_answered ? std::nullopt : turn.state.jobs.find(event.id);
  if (job) turn.state.placing.unanswered.insert(job->route_key);
}

void on(Turn& turn, const DeleteJob& event) {
  unfinished(turn.state, event.id);
  turn.edit([&](JobTable::Edit& change) {
    for (const JobId member : change.members(event.id)) {
      if (!event.subjobs.empty() && !(member.is_subjob() && has_index(event.subjobs, member.index))) continue;
      change.apply(member, race::Delete{});
      Job& job = change.job(member);
      if (job.deleted_at == 0) job.deleted_at = turn.state.last_number;
      if (!event.force || job.array || job.race.holder == 0) continue;
      // The race goes on out of sight, so that results still come home if the cluster does come back.
      job.ending = Ending::deleted;
      if (job.row.started != 0) job.kill = Kill::unrecorded;
    }
    if (!event.subjobs.empty()) change.delete_unrecorded(event.id, event.subjobs);
  });
}

void on(Turn& turn, const HoldJob& event) {
  unfinished(turn.state, event.id);
  if (event.id.is_subjob()) throw JobError(Kind::wrong_state);
  turn.edit([&](JobTable::Edit& change) {
    for (const JobId member : change.members(event.id)) {
      change.job(member).held = event.held;
      change.job(member).hold_reason = event.reason;
      event.held ? change.apply(member, race::Withdraw{}) : change.apply(member, race::Freeze{false});
    }
  });
}

bool changes_copies(const JobSpec& before, const JobSpec& after) {
  const auto essence = [](JobSpec spec) {
    if (spec.keep == "n") spec.stdout_path = spec.stderr_path = "";  // only with -k does a copy know them
    spec.mail_points = spec.mail_users = spec.remove = spec.targets_seen = "";
    spec.attributes.clear();
    spec.array.reset();
    spec.held = false;
    return encode(spec);
  };
  return essence(before) != essence(after);
}

void check(State& state, const AlterJob& event) {
  const Job job = unfinished(state, event.id);
  if (event.id.is_subjob()) throw JobError(Kind::wrong_state);
  if (event.was_waiting && job.race.winner() != nullptr) throw JobError(Kind::running);
  std::set<JobId> seen;
  for (std::vector<Dependency> pending = event.spec.dependencies; !pending.empty();) {
    const JobId parent = pending.back().job;
    pending.pop_back();
    if (parent == event.id) throw JobError(Kind::waits_for_itself);
    const auto other = seen.insert(parent).second ? state.jobs.find(parent) : std::nullopt;
    if (other && !other->is_finished()) pending.insert(pending.end(), other->waits_for.begin(), other->waits_for.end());
  }
}

void on(Turn& turn, const AlterJob& event) {
  State& state = turn.state;
  check(state, event);
  JobSpec old_spec = *state.jobs.spec(event.id.number);
  old_spec.dependencies = state.jobs.find(event.id)->waits_for;
  const bool needs_new_copies = changes_copies(old_spec, event.spec);
  turn.edit([&](JobTable::Edit& change) {
    change.replace_spec(event.id, event.spec);
    for (const Dependency& dependency : event.spec.dependencies) state.store.add_dependent(dependency.job, event.id);
    for (const JobId member : change.members(event.id)) {
      Job& job = change.job(member);
      if (state.configuration.error.empty()) job.configuration = state.configuration.entries->digest;
      if (!needs_new_copies) continue;
      job.route_key = route_key(event.spec);
      if (job.race.winner() != nullptr) continue;
      if (member == event.id) job.waits_for = event.spec.dependencies;
      change.apply(member, race::Withdraw{});
      if (!member.is_subjob() && job.race.holder != 0 && job.spec_before_alter.empty())
        job.spec_before_alter = encode(old_spec);
    }
  });
}

void check(State& state, const RerunJob& event) {
  if (existing(state, event.id).ending == Ending::unknown) return;
  const Job job = unfinished(state, event.id);
  if (!job.race.rerunnable) throw JobError(Kind::not_rerunnable);
  if (job.race.deleted || (!job.row.is_running() && job.row.state != JobState::array_running))
    throw JobError(Kind::wrong_state);
}

void on(Turn& turn, const RerunJob& event) {
  check(turn.state, event);
  turn.edit([&](JobTable::Edit& change) {
    if (!event.id.is_subjob()) change.replace_spec(event.id, event.spec);
    for (const JobId member : change.members(event.id)) {
      Job& again = change.job(member);
      if (again.ending == Ending::unknown) {
        again.ending = Ending::none;
        again.kill = Kill::none;
        again.exit_status.reset();
        again.notes.clear();
        again.unsettled = false;
      }
      change.apply(member, race::Rerun{});
    }
  });
}

void on(Turn& turn, const ForgetJob& event) {
  const Job job = existing(turn.state, event.id);
  if (!job.is_finished() || event.id.is_subjob() || turn.state.jobs.has_copies(event.id.number))
    throw JobError(Kind::wrong_state);
  turn.state.jobs.forget(event.id.number);
}

void on(Turn& turn, const AddNote& event) {
  turn.edit([&](JobTable::Edit& change) { add_note(change.job(event.id), event.note); });
}

void on(Turn& turn, const Settled& event) {
  turn.edit([&](JobTable::Edit& change) {
    for (const Settled::End& told : event.ends) {
      const auto job = turn.state.jobs.find(told.id);
      if (job && job->row.ended == told.ended && job->walltime_used == told.walltime_used)
        change.job(told.id).unsettled = false;
    }
  });
}

// A host that is taken puts its rerunnable jobs back in the queue.
void on(Turn& turn, const UseHost& event) {
  turn.state.cluster(event.cluster).use = event.use;
  turn.state.placing.wants_pass = true;
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) {
      for (const race::Copy& copy : job.race.copies) {
        if (event.use != HostUse::taken || !job.race.rerunnable || copy.allocation.cluster != event.cluster) continue;
        if (copy.is_waiting()) change.apply(id, race::GiveUp{copy.serial});
        if (copy.phase == race::Phase::won && !copy.run.seen.exit) change.apply(id, race::Rerun{});
      }
    }
  });
}

}  // namespace cjs::engine
