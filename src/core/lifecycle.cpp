#include "core/lifecycle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxNotes = 20;
constexpr int kKilledByDelete = 271;
constexpr int kKilled = 265;

bool is_running(const Job& job) {
  const race::Copy* winner = job.race.winner();
  return winner != nullptr && (winner->seen.runs > 0 || winner->phase == race::Phase::ended);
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
  if (job.is_finished() || !job.race.is_decided()) return;
  job.ending = job.race.deleted                             ? Ending::deleted
               : job.race.outcome == race::Outcome::unknown ? Ending::unknown
                                                            : Ending::exited;
  if (job.ending == Ending::unknown) job.exit_status = -1;
}

char state_of(const Job& job, Seconds now) {
  if (job.is_finished()) return 'F';
  if (is_running(job)) return job.race.winner()->site.state == SiteState::suspended ? 'S' : 'R';
  if (job.race.frozen) return 'H';
  // A hold counts once it is known that the job has not started.
  if (job.race.holder != 0) return 'Q';
  if (job.held || !job.waits_for.empty()) return 'H';
  if (job.array && job.row.started != 0) return 'B';
  return job.start_after > now ? 'W' : 'Q';
}

std::string backlog_of(const Job& job, Seconds now) {
  const bool needs_copy = job.array ? subjobs_to_place(job) > 0 : job.race.is_open() && !job.race.has_live_copy();
  if (!needs_copy || !is_eligible(job, now)) return "";
  std::string name = fmt::format("{:d}{:d}{:d} {} {} {}", job.not_here, job.race.rerunnable, job.had_route,
                                 job.preferred_cluster, job.configuration, job.route_key);
  for (const auto& [cluster, words] : job.race.refusals) name += " -" + cluster;
  return name;
}

Seconds wake_time(const Job& job, Seconds now) {
  if (job.is_finished() || job.held || !job.waits_for.empty()) return 0;
  if (job.start_after > now) return job.start_after;
  return job.awaits_files_of ? job.created + kParentGraceSeconds : 0;
}

std::optional<std::string> mail_event(const Job& before, const Job& job, const std::string& id,
                                      const std::string& points) {
  if (job.is_finished() && !before.is_finished()) {
    const bool aborted =
        job.ending == Ending::dependency || job.ending == Ending::refused || job.ending == Ending::unknown;
    if (job.exit_status == kPastWalltime && contains(points, "a")) {
      return "Aborted by PBS Server \nJob exceeded resource walltime\nSee job standard error file";
    }
    if (job.exit_status == kPastMemory && contains(points, "a")) {
      return "Aborted by PBS Server \nJob exceeded resource mem\nSee job standard error file";
    }
    if (aborted && contains(points, "a")) return "Aborted by PBS Server \n" + job.reason;
    if (job.exit_status && contains(points, "e")) {
      return fmt::format(
          "Execution terminated\nExit_status={}\nresources_used.cput={}\nresources_used.ncpus={}\n"
          "resources_used.walltime={}",
          *job.exit_status, format_duration(job.row.cpu_used), job.row.cpus, format_duration(job.walltime_used));
    }
    if (job.stageout_failed && contains(points, "a"))
      return fmt::format("Post job file processing error; job {} on host {}\n{}", id, job.row.cluster,
                         join(job.notes, "\n"));
  } else if (job.row.started != 0 && before.row.started == 0 && contains(points, "b")) {
    return "Begun execution";
  }
  return std::nullopt;
}

}  // namespace

void adopt_spec(Job& job, const JobSpec& spec) {
  job.row.name = spec.name;
  job.row.queue = spec.destinations.empty() ? "" : spec.destinations.front().queue;
  job.row.nodes = spec.resources.chunk_count();
  job.row.cpus = spec.resources.total(&Chunk::cpus);
  job.row.memory_bytes = spec.resources.total(&Chunk::memory_bytes);
  job.row.walltime = spec.resources.walltime;
  job.priority = spec.priority;
  job.start_after = spec.start_after;
  job.race.rerunnable = spec.rerunnable;
  job.preferred_cluster = spec.preferred_cluster;
  job.preferred_for = spec.preferred_for;
  if (job.array && spec.array) job.array->max_running = spec.array->max_running;
}

Job subjob_of(const Job& array, std::int64_t index) {
  Job job = array;
  job.row.id.index = index;
  job.row.started = 0;
  job.array.reset();
  job.exit_status.reset();
  job.unsettled = false;
  if (array.race.deleted && !array.is_finished()) job.ending = Ending::deleted;
  job.row.state = job.is_finished() ? 'F' : 'Q';
  return job;
}

void add_note(Job& job, const std::string& note) {
  if (job.notes.size() < kMaxNotes && std::ranges::count(job.notes, note) == 0) job.notes.push_back(note);
}

std::string kept_note(const race::Copy& copy) {
  return fmt::format("what is left of its directory stays at {}:{}", copy.cluster, copy.directory);
}

bool is_eligible(const Job& job, Seconds now) {
  return !job.is_finished() && !job.held && !job.race.frozen && job.waits_for.empty() && !job.awaits_files_of &&
         job.start_after <= now;
}

bool has_succeeded(const Job& job) { return job.ending == Ending::exited && job.exit_status == 0; }

std::int64_t subjobs_to_place(const Job& array) {
  if (!array.array || array.race.deleted) return 0;
  const ArrayState& state = *array.array;
  return std::min(state.size - state.live - state.finished, state.max_running.value_or(state.size) - state.live);
}

void derive(Job& job, Seconds now) {
  if (is_running(job)) {
    const race::Copy& winner = *job.race.winner();
    if (job.directory != winner.directory) job.run_began = now;
    if (job.row.started == 0) job.row.started = now;
    job.directory = winner.directory;
    job.row.cluster = winner.cluster;
    job.remote_id = winner.remote_id;
    job.node = winner.seen.node;
    job.memory_used_bytes =
        std::max({job.memory_used_bytes, winner.seen.peak_memory_bytes, winner.site.peak_memory_bytes});
  }
  job.array ? end_array_if_over(job) : end_if_decided(job);
  if (!job.is_finished()) {
    job.row.ended = 0;
  } else if (job.row.ended == 0) {
    job.row.ended = now;
    job.unsettled = true;
  }
  if (job.eligible == 0 && is_eligible(job, now)) job.eligible = now;
  job.row.state = state_of(job, now);
  job.backlog = backlog_of(job, now);
  job.wake_at = wake_time(job, now);
}

Met is_met(Dependency::Kind kind, const Job& parent) {
  using enum Dependency::Kind;
  if (kind == after && parent.row.started != 0) return Met::yes;
  // As in PBS, deleting a job that never started decides nothing for those that wait for it.
  if (!parent.is_finished() || (parent.ending == Ending::deleted && parent.row.started == 0)) return Met::not_yet;
  if (kind == after || parent.ending == Ending::dependency) return Met::never;
  return kind == afterany || has_succeeded(parent) == (kind == afterok) ? Met::yes : Met::never;
}

Seconds seconds_run(const Job& job, const race::Copy& copy, Seconds now) {
  if (copy.seen.exit) return copy.seen.exit->seconds;
  if (copy.seen.runs == 0) return 0;
  const Seconds end = job.row.ended != 0 ? job.row.ended : now;
  return std::clamp<Seconds>(end - job.run_began, 0, job.row.walltime > 0 ? job.row.walltime : INT64_MAX);
}

void count_departed_winner(const Job& before, Job& job, Seconds now) {
  const race::Copy* winner = before.race.winner();
  if (winner == nullptr || job.race.holder == winner->serial) return;
  job.walltime_used += winner->seen.seconds_used + (winner->seen.exit ? 0 : seconds_run(before, *winner, now));
  job.row.cpu_used += winner->seen.cpu_seconds_used;
  job.earlier_runs += winner->seen.runs;
  job.unsettled = job.is_finished();  // it was given up on, and has come back with more to charge
}

int exit_status_of(const Job& job, const race::Copy& copy, Seconds seconds, EndCause in_site_output) {
  const auto& exit = copy.seen.exit;
  if (exit && !exit->is_by_signal()) return exit->status;
  if (job.race.deleted) return kKilledByDelete;
  const bool has_account = copy.site.state == SiteState::ended;
  const EndCause cause = has_account && copy.site.cause != EndCause::none ? copy.site.cause : in_site_output;
  if (cause == EndCause::walltime || (exit && exit->cause == race::Exit::Cause::walltime)) return kPastWalltime;
  if (cause == EndCause::memory) return kPastMemory;
  if (has_account && copy.site.exit_status) return *copy.site.exit_status;
  if (cause == EndCause::deleted || cause == EndCause::preempted) return kKilledByDelete;
  // Schedulers count from before the gate, and some round to minutes.
  const bool is_out_of_time =
      job.row.walltime > 0 && seconds >= job.row.walltime - std::min<Seconds>(60, job.row.walltime / 10);
  if (is_out_of_time && !has_account && cause == EndCause::none) return kPastWalltime;
  return exit ? exit->status : kKilled;
}

std::optional<std::string> mail_about(const Job& before, const Job& job, const JobSpec& spec,
                                      const std::string& server) {
  if (job.row.id.is_subjob() && !contains(spec.mail_points, "j")) return std::nullopt;
  const auto event = mail_event(before, job, to_string(job.row.id, server), spec.mail_points);
  if (!event) return std::nullopt;
  return fmt::format("Subject: PBS JOB {0}\n\nPBS Job Id: {0}\nJob Name:   {1}\n{2}\n", to_string(job.row.id, server),
                     one_line(job.row.name), *event);
}

}  // namespace cjs
