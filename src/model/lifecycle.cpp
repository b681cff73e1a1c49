#include "model/lifecycle.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/values.hpp"
#include "model/entries.hpp"
#include "model/packing.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxNotes = 20;

bool is_running(const Job& job) {
  const race::Copy* winner = job.race.winner();
  return winner != nullptr && (winner->run.seen.runs > 0 || winner->phase == race::Phase::ended);
}

void end_array_if_over(Job& job) {
  const ArrayState& array = *job.array;
  if (job.ending == Ending::dependency || job.ending == Ending::refused) return;
  const bool is_over = array.finished == array.size || (job.race.deleted && array.live == 0);
  job.ending = !is_over ? Ending::none : job.race.deleted ? Ending::deleted : Ending::exited;
  job.exit_status.reset();
  if (is_over && (job.row.started != 0 || !job.race.deleted))
    job.exit_status = array.failed > 0 || job.race.deleted ? 1 : 0;
}

void end_if_decided(Job& job) {
  if (job.runner && !job.race.has_live_copy()) job.ending = Ending::exited;  // it gets no second copy
  if (job.is_finished() || !job.race.is_decided()) return;
  job.ending = job.race.deleted                             ? Ending::deleted
               : job.race.outcome == race::Outcome::unknown ? Ending::unknown
                                                            : Ending::exited;
}

JobState state_of(const Job& job, Seconds now) {
  using enum JobState;
  if (job.is_finished()) return finished;
  if (is_running(job)) return job.race.winner()->allocation.site.state == SiteState::suspended ? suspended : running;
  if (job.race.frozen) return held;
  // A hold counts once it is known that the job has not started.
  if (job.race.has_live_copy()) return waiting;
  if (job.held) return held;
  if (!job.waits_for.empty()) return dependent;
  if (job.array && job.row.started != 0) return array_running;
  return job.start_after > now ? deferred : waiting;
}

std::string backlog_of(const Job& job, Seconds now) {
  const bool needs_copy = job.array ? subjobs_to_place(job) > 0 : job.race.is_open() && !job.race.has_live_copy();
  return needs_copy && is_eligible(job, now) ? backlog_name(job) : "";
}

Seconds wake_time(const Job& job, Seconds now) {
  if (job.is_finished() || job.held || !job.waits_for.empty()) return 0;
  if (job.start_after > now) return job.start_after;
  if (needs_snapshot(job, now)) return 1;  // at once, whatever the clock does
  return job.awaits_files_of ? job.created + kParentGraceSeconds : 0;
}

}  // namespace

void adopt_spec(Job& job, const JobSpec& spec) {
  job.row.name = spec.name;
  job.row.queue = spec.destinations.empty() ? "" : spec.destinations.front().queue;
  // Slurm counts one node for a job that names only its tasks.
  const bool may_share_node =
      spec.dialect == Dialect::slurm && spec.resources.place.find("scatter") == std::string::npos;
  job.row.nodes = may_share_node ? 1 : spec.resources.chunk_count();
  job.row.cpus = spec.resources.total(&Chunk::cpus);
  job.row.memory_bytes = spec.resources.total(&Chunk::memory_bytes);
  job.row.walltime = spec.resources.walltime;
  job.priority = spec.priority;
  job.has_live_files = !spec.marks.live.empty() || spec.keep.find_first_of("oe") != std::string::npos;
  job.is_exclusive = contains(spec.resources.place, "excl");
  job.start_after = spec.start_after;
  job.race.rerunnable = spec.rerunnable;
  job.preferred_cluster = spec.preferred_cluster;
  job.preferred_for = spec.preferred_for;
  if (job.array && spec.array) job.array->max_running = spec.array->max_running;
}

JobSummary subjob_summary(const Job& array, std::int64_t index) {
  JobSummary row = array.row;
  row.id.index = index;
  row.started = 0;
  const auto deleted = std::ranges::find_if(array.array->deleted,
                                            [&](const DeletedSubjobs& some) { return has_index(some.ranges, index); });
  if (deleted != array.array->deleted.end()) row.ended = deleted->at;
  row.state = row.ended != 0 || array.race.deleted ? JobState::finished : JobState::waiting;
  return row;
}

Job subjob_of(const Job& array, std::int64_t index) {
  Job job = array;
  job.row = subjob_summary(array, index);
  job.array.reset();
  job.snapshot.clear();
  job.exit_status.reset();
  job.unsettled = false;
  if (job.row.state == JobState::finished && job.ending <= Ending::exited) job.ending = Ending::deleted;
  return job;
}

std::string likeness_of(const std::string& outline, const std::vector<Need>& needs) {
  if (outline.empty() && needs.empty()) return "";
  std::string text = outline;
  for (const Need& need : needs) {
    text += fmt::format("\n{} {} {} {}", to_string(need), join(need.modules, " "), join(need.directories, ":"),
                        need.is_here);
  }
  return short_digest(text);
}

void reopen(Job& job, bool anywhere) {
  const bool has_failed = !job.row.cluster.empty() && job.ending != Ending::deleted && !has_succeeded(job);
  if (has_failed || has_succeeded(job)) std::erase(job.failed_on, job.row.cluster);
  if (has_failed) job.failed_on.push_back(job.row.cluster);
  if (anywhere) job.failed_on.clear();
  // Its earlier copies may still be being cleared away.
  job.race = {.copies = std::move(job.race.copies),
              .last_serial = job.race.last_serial,
              .rerunnable = job.race.rerunnable,
              .is_shared = job.race.is_shared,
              .gate_seconds = job.race.gate_seconds};
  job.ending = Ending::none;
  job.kill = Kill::none;
  job.exit_status.reset();
  job.blocked_by.reset();
  job.awaits_files_of.reset();
  job.notes.clear();
  job.reason = job.hold_reason = job.row.cluster = job.node = job.remote_id = "";
  job.unsettled = job.held = job.stageout_failed = false;
  job.eligible = job.deleted_at = 0;
  if (!job.array) job.row.started = 0;
}

void rejoin_array(Job& subjob, const Job& array, const JobSpec& spec) {
  adopt_spec(subjob, spec);
  subjob.held = array.held;
  subjob.waits_for = array.waits_for;
  subjob.awaits_files_of = array.awaits_files_of;
  subjob.route_key = array.route_key;
  subjob.configuration = array.configuration;
}

void add_note(Job& job, const std::string& note) {
  if (job.notes.size() < kMaxNotes && std::ranges::count(job.notes, note) == 0) job.notes.push_back(note);
}

std::string kept_note(const race::Copy& copy) {
  return fmt::format("what is left of its directory stays at {}:{}", copy.allocation.cluster, copy.run.directory);
}

bool is_eligible(const Job& job, Seconds now) {
  return !job.is_finished() && !job.held && !job.race.frozen && job.waits_for.empty() && !job.awaits_files_of &&
         job.start_after <= now;
}

JobId owner_of_snapshot(const Job& job) {
  return job.row.id.is_subjob() && job.earlier_runs == job.runs_before_snapshot
             ? JobId{job.row.id.number, JobId::kWholeArray}
             : job.row.id;
}

bool needs_snapshot(const Job& job, Seconds now) {
  return job.snapshot.empty() && is_eligible(job, now) && owner_of_snapshot(job) == job.row.id && !is_running(job);
}

bool has_succeeded(const Job& job) {
  return job.ending == Ending::exited && job.kill == Kill::none && job.exit_status == 0;
}

std::int64_t subjobs_to_place(const Job& array) {
  if (!array.array || array.race.deleted) return 0;
  const ArrayState& state = *array.array;
  return std::min(state.size - state.live - state.finished, state.max_running.value_or(state.size) - state.live);
}

void derive(Job& job, Seconds now) {
  if (is_running(job)) {
    const race::Copy& winner = *job.race.winner();
    if (job.directory != winner.run.directory) job.run_began = now;
    if (job.row.started == 0) job.row.started = now;
    job.directory = winner.run.directory;
    job.row.cluster = winner.allocation.cluster;
    job.remote_id = winner.allocation.remote_id;
    job.node = winner.run.seen.node;
    job.memory_used_bytes =
        std::max({job.memory_used_bytes, winner.run.seen.peak_memory_bytes, winner.allocation.site.peak_memory_bytes});
  }
  job.array ? end_array_if_over(job) : end_if_decided(job);
  if (!job.is_finished()) {
    job.row.ended = 0;
  } else if (job.row.ended == 0) {
    job.row.ended = now;
    job.unsettled = !job.runner;
  }
  if (job.eligible == 0 && is_eligible(job, now)) job.eligible = now;
  if (!is_eligible(job, now) || is_running(job)) job.snapshot.clear();  // a winner's manifest names its own
  job.row.state = state_of(job, now);
  job.backlog = backlog_of(job, now);
  job.wake_at = wake_time(job, now);
}

Met is_met(const Dependency& dependency, const Job& parent) {
  using enum Dependency::Kind;
  const Dependency::Kind kind = dependency.kind;
  if (kind == after && parent.row.started != 0) return Met::yes;
  if (dependency.counts_any_end && parent.is_finished())
    return kind == after || kind == afterany || has_succeeded(parent) == (kind != afternotok) ? Met::yes : Met::never;
  // Deleting a job that never started decides nothing for those that wait for it.
  if (!parent.is_finished() || (parent.ending == Ending::deleted && parent.row.started == 0)) return Met::not_yet;
  if (kind == after || parent.ending == Ending::dependency) return Met::never;
  return kind == afterany || has_succeeded(parent) == (kind == afterok) ? Met::yes : Met::never;
}

Seconds seconds_run(const Job& job, const race::Copy& copy, Seconds now) {
  if (copy.run.seen.exit) return copy.run.seen.exit->seconds;
  if (copy.run.seen.runs == 0) return 0;
  const Seconds end = job.row.ended != 0 ? job.row.ended : now;
  return std::clamp<Seconds>(end - job.run_began, 0, job.row.walltime > 0 ? job.row.walltime : INT64_MAX);
}

void count_departed_winner(const Job& before, Job& job, Seconds now) {
  const race::Copy* winner = before.race.winner();
  if (winner == nullptr || job.race.holder == winner->serial) return;
  const Seconds used = winner->run.seen.seconds_used + (winner->run.seen.exit ? 0 : seconds_run(before, *winner, now));
  job.walltime_used += used;
  job.seconds_on[winner->allocation.cluster] += used;
  job.row.cpu_used += winner->run.seen.cpu_seconds_used;
  job.earlier_runs += winner->run.seen.runs;
  job.unsettled = job.is_finished() && !job.runner;  // it was given up on, and has come back with more to charge
}

Kill kill_of(const Job& job, const race::Copy& copy, Seconds seconds, EndCause in_site_output) {
  const auto& exit = copy.run.seen.exit;
  const race::SiteWord& site = copy.allocation.site;
  if (exit && !exit->is_by_signal()) return Kill::none;
  if (job.race.deleted) return Kill::deleted;
  const bool has_account = site.state == SiteState::ended;
  const EndCause cause = has_account && site.cause != EndCause::none ? site.cause : in_site_output;
  if (cause == EndCause::walltime || (exit && exit->cause == race::Exit::Cause::walltime)) return Kill::walltime;
  if (cause == EndCause::memory) return Kill::memory;
  if (has_account && site.exit_status) return Kill::none;
  if (cause == EndCause::deleted || cause == EndCause::preempted) return Kill::deleted;
  // Schedulers count from before the gate, and some round to minutes.
  const bool is_out_of_time =
      job.row.walltime > 0 && seconds >= job.row.walltime - std::min<Seconds>(60, job.row.walltime / 10);
  if (is_out_of_time && !has_account && cause == EndCause::none) return Kill::walltime;
  return exit ? Kill::none : Kill::unrecorded;
}

}  // namespace cjs
