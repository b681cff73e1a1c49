#include "core/collection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/forwarding.hpp"
#include "core/job_requests.hpp"
#include "core/lifecycle.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

CollectRequest collect_request(Core& core, Token token) {
  const Job& job = core.jobs.active().at(token.job);
  return {.directory = core.copy(token)->directory,
          .manifest = core.jobs.store().manifest(token.job, token.serial),
          .job_id = core.name_of(token.job),
          .submitted = job.created,
          .append_output = job.earlier_runs > 0};
}

void add_notes(Job& job, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) add_note(job, note);
}

std::string reason_for(const race::Copy& copy, int status) {
  if (status == kPastWalltime) return "";
  if (copy.seen.runs == 0) return "it was killed on " + copy.cluster + " before its script began";
  if (!copy.seen.exit) return "it was killed on " + copy.cluster + " before it could record its end";
  return copy.seen.exit->cause == race::Exit::Cause::evicted ? "the window of " + copy.cluster + " closed" : "";
}

// In PBS's words, which people search their error files for.
void note_walltime(const Reach& reach, const race::Copy& copy, const JobSpec& spec, Seconds seconds) {
  reach.site.link->quick(
      fmt::format("cd {} && ln -s yes gate/noted && echo '=>> PBS: job killed: walltime {} exceeded limit {}' >>{}",
                  sh_quote(copy.directory), std::max(seconds, spec.resources.walltime), spec.resources.walltime,
                  spec.join == "oe" ? "stdout" : "stderr"));
}

void record_run(Job& job, const race::Copy& copy, const Collected& collected) {
  if (!job.is_finished()) {
    job.exit_status = exit_status_of(job, copy, seconds_run(job, copy, now()));
    job.reason = job.race.deleted ? "" : reason_for(copy, *job.exit_status);
  }
  job.stageout_failed = !collected.missing.empty();
  add_notes(job, job.input_notes[copy.cluster]);
  job.input_notes.clear();
  add_notes(job, collected.notes);
}

}  // namespace

void collect_results(Core& core, Station& station, const Reach& reach, Token token) {
  answer_requests(core, station, reach, token);
  const Task task{token, race::Action::collect};
  Lock lock(core.mutex);
  if (!core.is_wanted(task)) return;
  const race::Copy copy = *core.copy(token);
  const JobSpec spec = core.full_spec(token.job);
  CollectRequest request = collect_request(core, token);
  const OutputPaths paths = output_paths(spec, token.job, core.jobs.server);
  const bool succeeded =
      copy.seen.exit && copy.seen.exit->cause == race::Exit::Cause::finished && copy.seen.exit->status == 0;
  if (!succeeded || !contains(spec.remove, "o")) request.stdout_path = paths.out;
  if (!succeeded || !contains(spec.remove, "e")) request.stderr_path = paths.err;
  const Job& running = core.jobs.active().at(token.job);
  const Seconds seconds = seconds_run(running, copy, now());
  const bool is_out_of_time = exit_status_of(running, copy, seconds) == kPastWalltime;
  lock.unlock();

  Collected collected;
  try {
    if (is_out_of_time) note_walltime(reach, copy, spec, seconds);
    collected = core.stager.collect(reach.site, spec, request, progress_of(core, task));
  } catch (const Error&) {
    lock.lock();
    station.to_look_at.insert(token);  // perhaps it has been purged
    throw;
  }

  lock.lock();
  if (!core.is_wanted(task)) return;
  core.edit([&](JobTable::Edit& change) {
    Job& job = change.job(token.job);
    record_run(job, copy, collected);
    change.apply(token.job, race::Collected{token.serial});
    if (job.race.outcome == race::Outcome::none) {
      job.exit_status.reset();
      job.reason.clear();
    }
  });
}

void collect_so_far(Core& core, const Reach& reach, Token token) {
  Lock lock(core.mutex);
  if (core.copy(token) == nullptr) return;
  const JobSpec spec = core.full_spec(token.job);
  CollectRequest request = collect_request(core, token);
  request.interim = true;
  const std::vector<JobId> children = core.jobs.store().dependents(token.job);
  lock.unlock();
  const Collected collected =
      core.stager.collect(reach.site, spec, request, progress_of(core, {token, race::Action::collect}));
  lock.lock();
  if (const race::Copy* copy = core.copy(token); copy == nullptr || !copy->is_live()) return;
  core.edit([&](JobTable::Edit& change) {
    core.jobs.store().set_manifest(token.job, token.serial, collected.manifest);
    add_notes(change.job(token.job), collected.notes);
    for (const JobId child : children) {
      // One that also waits for something else is to see the files as they are then.
      const auto waiting = core.jobs.find(child);
      if (waiting && waiting->awaits_files_of == token.job && waiting->wake_at != 0)
        change.job(child).awaits_files_of.reset();
    }
  });
}

}  // namespace cjs
