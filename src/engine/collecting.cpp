// Bringing a winner's results home, with what its site has said and printed.
#include <algorithm>
#include <utility>

#include "engine/packs.hpp"
#include "model/lifecycle.hpp"
#include "race/evidence.hpp"

namespace cjs::engine {
namespace {

constexpr int kDownloadsAtOnce = 4;
// NFS shows what another machine wrote within a minute.
constexpr Milliseconds kLagsFor = 90'000;
constexpr Milliseconds kLagsForIfDeleted = 5'000;
constexpr Milliseconds kEpilogueWithin = 15'000;
// A controller that has crashed can list an ended job for ever.
constexpr Seconds kLongestEpilogue = 3600;

// Live files come home ever less often, and take at most a tenth of the time.
constexpr Milliseconds kShortestRefresh = 2000;
constexpr Milliseconds kLongestRefresh = 30'000;
constexpr int kRefreshesAtOnce = 2;

int downloads(const Cluster& cluster) { return cluster.count<Collect>() + cluster.count<ReadSiteOutput>(); }

Milliseconds failing_for(Turn& turn, Token token) {
  const TaskState& task = turn.state.tasks[{token, race::Action::collect}];
  return task.failures == 0 ? 0 : turn.now.steady - task.failing_since;
}

// A job from before format 2 did not note where an earlier run's output went.
bool has_output_at_home(const Job& job) {
  return job.configuration.empty() ? job.earlier_runs > 0 : !job.site_streams.empty();
}

Collect collect_command(Turn& turn, Token token) {
  State& state = turn.state;
  const Job& job = state.jobs.active().at(token.job);
  std::vector<Collect::Earlier> earlier;
  for (const Token other : earlier_in_bundle(state, token)) {
    const Job& its = state.jobs.active().at(other.job);
    const race::Copy& copy = *state.copy(other);
    const Seconds seconds = seconds_run(its, copy, turn.now.wall);
    earlier.push_back(
        {other, copy.run.seen, has_output_at_home(its), kill_of(its, copy, seconds, EndCause::none), seconds});
  }
  return {.token = token,
          .spec = full_spec(state, token.job),
          .server = state.configuration.config->server,
          .directory = state.copy(token)->run.directory,
          .manifest = state.store.manifest(token.job, token.serial),
          .seen = state.copy(token)->run.seen,
          .append_output = has_output_at_home(job),
          .deleted_at = job.deleted_at,
          .max_undo_bytes = state.configuration.config->max_undo_bytes,
          .is_bundled = state.copy(token)->run.is_bundled,
          .earlier = std::move(earlier)};
}

void start_collecting(Turn& turn, Cluster& cluster, Token token, const ReadSiteOutput::Result& site) {
  State& state = turn.state;
  const Job& job = state.jobs.active().at(token.job);
  const race::Copy& copy = *state.copy(token);
  const Milliseconds waited = failing_for(turn, token);
  // On a site that has printed after a job's end before, the job's files are worth a short wait.
  const bool lacks_epilogue = !copy.is_packed() && copy.run.seen.exit && !copy.run.seen.exit->is_by_signal() &&
                              site.texts[0].after.empty() && site.texts[1].after.empty() &&
                              !state.store.setting("epilogue " + cluster.key).empty();
  if (lacks_epilogue && waited < kEpilogueWithin)
    return end_task(turn, {token, race::Action::collect}, "waiting for the site's epilogue");
  if (lacks_epilogue) state.store.set_setting("epilogue " + cluster.key, "");

  Collect collect = collect_command(turn, token);
  collect.last_try = waited > (job.race.deleted ? kLagsForIfDeleted : kLagsFor);
  collect.seconds = seconds_run(job, copy, turn.now.wall);
  collect.kill = kill_of(job, copy, collect.seconds, site.cause);
  collect.site_texts = site.texts;
  // That the site has deleted the job at our request is no news.
  if ((job.race.deleted || job.race.rerun) && site.cause == EndCause::deleted) collect.site_texts[1].after.clear();
  turn.ask(cluster, std::move(collect));
}

std::string reason_for(const race::Copy& copy, Kill kill) {
  const auto& exit = copy.run.seen.exit;
  const auto& [cluster, site] = std::tie(copy.allocation.cluster, copy.allocation.site);
  if (exit && exit->cause == race::Exit::Cause::evicted) return "the window of " + cluster + " closed";
  const bool is_sites_doing = kill != Kill::none || (site.exit_status && (!exit || exit->is_by_signal()));
  if (is_sites_doing && site.state == SiteState::ended && !site.words.empty()) return cluster + " says: " + site.words;
  if (kill != Kill::unrecorded) return "";
  return "it was killed on " + cluster +
         (copy.run.seen.runs == 0 ? " before its script began" : " before it could record its end");
}

void record_end(Job& job, const race::Copy& copy, Kill kill) {
  const auto& exit = copy.run.seen.exit;
  const bool was_stopped = !exit || exit->is_by_signal();
  job.kill = job.race.deleted && was_stopped ? Kill::deleted : kill;
  if (exit) job.exit_status = exit->status;
  if (was_stopped && copy.allocation.site.exit_status) job.exit_status = copy.allocation.site.exit_status;
  if (!job.race.deleted && job.race.outcome != race::Outcome::unknown) job.reason = reason_for(copy, kill);
}

// False if a record of its end has turned up meanwhile. That has a witness, which this collection did not heed.
bool is_as_collected(const State& state, Token token, const race::GateState& seen) {
  return is_wanted(state, {token, race::Action::collect}) && state.copy(token)->run.seen.exit == seen.exit;
}

Job& end_run(JobTable::Edit& change, Token token, Kill kill, bool is_whole, const std::vector<std::string>& notes) {
  Job& job = change.job(token.job);
  const race::Copy copy = *job.race.find(token.serial);
  change.apply(token.job, race::Collected{token.serial, is_whole});
  if (!job.is_finished() && job.race.outcome != race::Outcome::none) record_end(job, copy, kill);
  if (job.race.find(token.serial)->run.kept) add_note(job, kept_note(copy));
  for (const std::string& note : notes) add_note(job, note);
  for (const std::string& note : job.input_notes[copy.allocation.cluster]) add_note(job, note);
  job.input_notes.clear();
  return job;
}

// Their directory is left to the subjob that began last.
void end_earlier_runs(Turn& turn, const Collect& asked, const Collect::Result& result) {
  turn.edit([&](JobTable::Edit& change) {
    for (const Collect::Earlier& earlier : asked.earlier) {
      const Token token = earlier.token;
      if (!is_as_collected(turn.state, token, earlier.seen)) continue;
      const auto notes = result.earlier_notes.find(token.job.index);
      Job& job = end_run(change, token, earlier.kill, result.is_whole,
                         notes != result.earlier_notes.end() ? notes->second : std::vector<std::string>{});
      job.site_streams.resize(2);
      if (!job.race.find(token.serial)->run.kept) change.apply(token.job, race::Retired{token.serial, turn.now.wall});
    }
  });
}

// A runner leaves nothing to bring home, or to keep.
void end_runner(Turn& turn, const Task& task) {
  end_task(turn, task);
  turn.edit([&](JobTable::Edit& change) {
    change.apply(task.token.job, race::Delete{});
    change.apply(task.token.job, race::Collected{task.token.serial});
  });
}

void on_interim(Turn& turn, const Collect& asked, const Collect::Result& result) {
  State& state = turn.state;
  const JobId parent = asked.token.job;
  turn.edit([&](JobTable::Edit& change) {
    for (const std::string& note : result.notes) add_note(change.job(parent), note);
    for (const JobId child : *asked.interim_for) {
      // One that also waits for something else is to see the files as they are then.
      const auto waiting = state.jobs.find(child);
      if (waiting && waiting->awaits_files_of == parent && waiting->wake_at != 0)
        change.job(child).awaits_files_of.reset();
    }
  });
}

}  // namespace

void collect(Turn& turn, Cluster& cluster) {
  for (const Task& task : take(turn, cluster, race::Action::answer, cluster.count<AnswerRequests>() == 0 ? 1 : 0)) {
    turn.ask(cluster, AnswerRequests{task.token});
  }
  for (const Task& task :
       take(turn, cluster, race::Action::collect, std::max(kDownloadsAtOnce - downloads(cluster), 0))) {
    const race::Copy& copy = *turn.state.copy(task.token);
    const race::GateState& seen = copy.run.seen;
    // What a site prints for a runner concerns only the job that it was killed with.
    const Job* runner = copy.is_packed() ? runner_of(turn.state, copy) : nullptr;
    const race::Copy* printed_for = runner != nullptr  ? &runner->race.copies.front()
                                    : copy.is_packed() ? nullptr
                                                       : &copy;
    const bool may_have_text = !seen.exit || race::was_stopped_by_site(copy) ||
                               (!copy.is_packed() && (seen.has_site_output || turn.state.tasks[task].failures > 0));
    if (is_runner(task.token.job)) {
      end_runner(turn, task);
    } else if (cluster.has_queue && may_have_text && printed_for != nullptr) {
      turn.ask(cluster, ReadSiteOutput{task.token, printed_for->run.directory});
    } else {
      start_collecting(turn, cluster, task.token, {});
    }
  }
}

// What the running job has written so far comes home. The jobs that it has submitted then go on, and those before it in
// its bundle finish.
void collect_so_far(Turn& turn, JobId running) {
  State& state = turn.state;
  const auto job = state.jobs.active().find(running);
  const race::Copy* winner = job == state.jobs.active().end() ? nullptr : job->second.race.winner();
  Cluster* cluster = winner == nullptr ? nullptr : state.cluster_of(*winner);
  if (cluster == nullptr || winner->phase != race::Phase::won || !cluster->login.is_up ||
      downloads(*cluster) >= kDownloadsAtOnce)
    return;
  const Task task{{running, winner->serial}, race::Action::collect};
  if (is_busy(state, task.token, task.action) || state.tasks[task].retry_at > turn.now.steady) return;
  begin_task(state, task);
  Collect collect = collect_command(turn, task.token);
  collect.interim_for = state.store.dependents(running);
  turn.ask(*cluster, std::move(collect));
}

void refresh_live_files(Turn& turn) {
  State& state = turn.state;
  std::multimap<Milliseconds, Token> due;
  for (const auto& [id, job] : state.jobs.active()) {
    const race::Copy* winner = job.has_live_files && job.row.is_running() ? job.race.winner() : nullptr;
    Cluster* cluster = winner == nullptr ? nullptr : state.cluster_of(*winner);
    if (cluster == nullptr || !cluster->login.is_up || cluster->config->login.is_local() ||
        winner->phase != race::Phase::won || winner->run.is_bundled)
      continue;
    const Token token{id, winner->serial};
    if (const Milliseconds next = cluster->watch.next_refresh[token]; next <= turn.now.steady) due.emplace(next, token);
  }
  for (const auto& [next, token] : due) {
    Cluster& cluster = *state.cluster_of(*state.copy(token));
    if (next == 0)
      std::erase_if(cluster.watch.next_refresh, [&](const auto& one) { return state.copy(one.first) == nullptr; });
    if (downloads(cluster) >= kRefreshesAtOnce || std::exchange(state.tasks[{token, race::Action::collect}].busy, true))
      continue;
    Collect collect = collect_command(turn, token);
    collect.interim_for.emplace();
    collect.only_live = true;
    collect.began = turn.now.steady;
    turn.ask(cluster, std::move(collect));
  }
}

void on(Turn& turn, Cluster& /*cluster*/, const Done<AnswerRequests>& done) {
  end_task(turn, {done.asked.token, race::Action::answer}, done.failure.words);
  if (!done.result) return;
  turn.apply(done.asked.token.job, race::RequestsAnswered{done.asked.token.serial});
}

void on(Turn& turn, Cluster& cluster, const Done<ReadSiteOutput>& done) {
  const Task task{done.asked.token, race::Action::collect};
  if (!done.result || !is_wanted(turn.state, task)) return end_task(turn, task, done.failure.words);
  start_collecting(turn, cluster, task.token, *done.result);
}

void on(Turn& turn, Cluster& cluster, const Done<Collect>& done) {
  const Token token = done.asked.token;
  // A refresh that fails must not put off the last collection.
  end_task(turn, {token, race::Action::collect}, done.asked.only_live ? "" : done.failure.words);
  if (done.asked.only_live && turn.state.copy(token) != nullptr) {
    const Milliseconds age = (turn.now.wall - turn.state.jobs.active().at(token.job).run_began) * 1000;
    cluster.watch.next_refresh[token] =
        turn.now.steady +
        std::max(std::clamp(age / 20, kShortestRefresh, kLongestRefresh), 10 * (turn.now.steady - done.asked.began));
  }
  if (!done.result) return void(cluster.watch.to_look_at.insert(token));  // perhaps it has been purged
  const race::Copy* found = turn.state.copy(token);
  const Collect& asked = done.asked;
  const Collect::Result& result = *done.result;
  if (found == nullptr || !found->is_live()) return;
  if (!asked.interim_for && !is_as_collected(turn.state, token, asked.seen)) return;
  end_earlier_runs(turn, asked, result);
  if (asked.interim_for) return on_interim(turn, asked, result);
  Seconds seconds = asked.seconds;
  for (const Collect::Earlier& earlier : asked.earlier) seconds += earlier.seconds;
  count_pace(turn.state, turn.state.jobs.active().at(token.job), *found, 1 + std::ssize(asked.earlier), seconds);
  turn.edit([&](JobTable::Edit& change) {
    Job& job = change.job(token.job);
    job.site_streams = result.site_streams;
    if (job.race.deleted || job.race.rerun) job.site_streams.at(1).path.clear();
    job.stageout_failed = result.lacks_stage_out;
    // Even if this subjob was deleted, only a witness says that those before it have all that they made at home.
    end_run(change, token, asked.kill, result.is_whole && (asked.seen.exit || !asked.is_bundled), result.notes);
    for (const std::string& note : result.array_notes) {
      if (token.job.is_subjob()) add_note(change.job({token.job.number, JobId::kWholeArray}), note);
    }
  });
}

// A site may print for a job until it lists it no more.
void bring_late_site_output(Turn& turn, Cluster& cluster, const List::Result& listing) {
  State& state = turn.state;
  std::map<std::string, bool> has_text;
  for (const List::SiteFile& file : listing.site_files) has_text[file.name] = has_text[file.name] || !file.is_empty;
  BringSiteOutput bring;
  for (const auto& [name, is_full] : has_text) {
    const auto past = state.store.past_copy(name);
    if (!past || past->entry != cluster.key) continue;
    const auto job = state.jobs.find(parse_token(state.store_id, name)->job);
    if (job && name_of_copy(job->directory) == name) {
      const auto is_it = [&](const ListedJob& one) { return same_remote_job(one.id, job->remote_id); };
      if (std::ranges::any_of(listing.jobs, is_it) && past->retired > turn.now.wall - kLongestEpilogue) {
        linger(turn, cluster);
        continue;
      }
      if (is_full && !job->runner)
        bring.rests.push_back({job->row.id, state.name_of(job->row.id), job->directory, job->site_streams});
    }
    bring.names.push_back(name);
  }
  if (bring.names.empty()) return;
  cluster.count<BringSiteOutput>() == 0 ? turn.ask(cluster, std::move(bring)) : linger(turn, cluster);
}

void on(Turn& turn, Cluster& cluster, const Done<BringSiteOutput>& done) {
  if (!done.result) return linger(turn, cluster);
  turn.edit([&](JobTable::Edit& change) {
    for (const BringSiteOutput::Rest& rest : *done.result) {
      const auto job = turn.state.jobs.find(rest.job);
      if (!job || job->directory != rest.directory || job->site_streams == rest.streams) continue;
      turn.state.store.set_setting("epilogue " + cluster.key, "yes");
      change.job(rest.job).site_streams = rest.streams;
    }
  });
}

}  // namespace cjs::engine
