#include "core/collection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/forwarding.hpp"
#include "core/job_requests.hpp"
#include "core/lifecycle.hpp"
#include "core/site_output.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

// NFS shows what another machine wrote within a minute.
constexpr Milliseconds kLagsFor = 90'000;
constexpr Milliseconds kLagsForIfDeleted = 5'000;
constexpr Milliseconds kEpilogueWithin = 15'000;

// From an earlier run. A job from before format 2 did not note where that went.
bool has_output_at_home(const Job& job) {
  return job.configuration.empty() ? job.earlier_runs > 0 : !job.site_streams.empty();
}

CollectRequest collect_request(Core& core, Token token) {
  const Job& job = core.jobs.active().at(token.job);
  return {.directory = core.copy(token)->directory,
          .manifest = core.jobs.store().manifest(token.job, token.serial),
          .job_id = core.name_of(token.job),
          .append_output = has_output_at_home(job)};
}

void add_notes(Job& job, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) add_note(job, note);
}

std::string reason_for(const race::Copy& copy, int status) {
  const auto& exit = copy.seen.exit;
  if (exit && exit->cause == race::Exit::Cause::evicted) return "the window of " + copy.cluster + " closed";
  const bool has_account = copy.site.state == SiteState::ended && !copy.site.words.empty();
  if (has_account && (!exit || (exit->is_by_signal() && status != exit->status)))
    return copy.cluster + " says: " + copy.site.words;
  if (exit || status == kPastWalltime || status == kPastMemory) return "";
  return "it was killed on " + copy.cluster +
         (copy.seen.runs == 0 ? " before its script began" : " before it could record its end");
}

// In PBS's words, which people search their error files for.
std::string walltime_line(const JobSpec& spec, Seconds seconds) {
  const Seconds limit = spec.resources.walltime;
  return limit == 0
             ? ""
             : fmt::format("=>> PBS: job killed: walltime {} exceeded limit {}\n", std::max(seconds, limit), limit);
}

void add_site_text(CollectRequest& request, const JobSpec& spec, const std::array<SiteText, 2>& texts) {
  for (const bool error : {false, true}) {
    const bool to_error = spec.join == "n" ? error : spec.join == "eo";
    (to_error ? request.stderr_prefix : request.stdout_prefix) += texts.at(error).before;
    (to_error ? request.stderr_suffix : request.stdout_suffix) += texts.at(error).after;
  }
}

std::vector<SiteStream> site_streams(const JobSpec& spec, const std::array<SiteText, 2>& texts,
                                     const Collected& collected) {
  std::vector<SiteStream> streams;
  for (const bool error : {false, true}) {
    const std::string& path =
        (spec.join == "n" ? error : spec.join == "eo") ? collected.stderr_path : collected.stdout_path;
    streams.push_back({texts.at(error).bytes, path, file_stamp(path)});
  }
  return streams;
}

// On a site that has printed after a job's end before, the job's files are worth a short wait.
void await_epilogue(Core& core, const Station& station, const std::array<SiteText, 2>& texts, Milliseconds waited) {
  JobStore& store = core.jobs.store();
  if (!texts[0].after.empty() || !texts[1].after.empty() || store.setting("epilogue " + station.key).empty()) return;
  if (waited < kEpilogueWithin) throw Error("waiting for the site's epilogue");
  store.set_setting("epilogue " + station.key, "");
}

}  // namespace

void collect_results(Core& core, Station& station, const Reach& reach, Token token) {
  answer_requests(core, station, reach, token);
  const Task task{token, race::Action::collect};
  Lock lock(core.mutex);
  if (!core.is_wanted(task)) return;
  const race::Copy copy = *core.copy(token);
  const auto& exit = copy.seen.exit;
  const JobSpec spec = core.full_spec(token.job);
  const Job running = core.jobs.active().at(token.job);
  const bool was_stopped_by_us = running.race.deleted || running.race.rerun;
  const TaskState& tries = core.tasks[task];
  const Milliseconds waited = tries.failures == 0 ? 0 : steady_milliseconds() - tries.failing_since;
  const bool may_have_site_text = station.config->kind != ClusterKind::host &&
                                  (copy.seen.has_site_output || waited > 0 || !exit || exit->is_by_signal());
  CollectRequest request = collect_request(core, token);
  request.began = copy.seen.runs > 0;
  request.witness = exit ? exit->witness : "";
  request.last_try = waited > (running.race.deleted ? kLagsForIfDeleted : kLagsFor);
  const OutputPaths paths = output_paths(spec, token.job, core.jobs.server);
  const bool succeeded = exit && exit->cause == race::Exit::Cause::finished && exit->status == 0;
  if (!succeeded || !contains(spec.remove, "o")) request.stdout_path = paths.out;
  if (!succeeded || !contains(spec.remove, "e")) request.stderr_path = paths.err;
  lock.unlock();

  std::array<SiteText, 2> texts;
  if (may_have_site_text) texts = fetch_site_text(reach, copy.directory);
  const EndCause cause = reach.adapter->cause_in(texts[0].after + texts[1].after);
  const Seconds seconds = seconds_run(running, copy, now());
  const int status = exit_status_of(running, copy, seconds, cause);
  // That the site has deleted the job at our request is no news.
  if (was_stopped_by_us && cause == EndCause::deleted) texts[1].after.clear();
  if (status == kPastWalltime && !contains(texts[1].after, "job killed: walltime"))
    texts[1].after += walltime_line(spec, seconds);
  add_site_text(request, spec, texts);
  lock.lock();
  if (exit && !exit->is_by_signal()) await_epilogue(core, station, texts, waited);
  lock.unlock();

  Collected collected;
  try {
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
    change.apply(token.job, race::Collected{token.serial, collected.is_whole});
    if (!job.is_finished() && job.race.outcome != race::Outcome::none) {
      job.exit_status = job.race.deleted ? exit_status_of(job, copy, seconds, cause) : status;
      job.reason = job.race.deleted || job.race.outcome == race::Outcome::unknown ? "" : reason_for(copy, status);
    }
    job.stageout_failed = !collected.missing.empty();
    job.site_streams = site_streams(spec, texts, collected);
    if (was_stopped_by_us) job.site_streams[1].path.clear();
    if (job.race.find(token.serial)->kept) add_note(job, kept_note(copy));
    add_notes(job, job.input_notes[copy.cluster]);
    job.input_notes.clear();
    add_notes(job, collected.notes);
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
