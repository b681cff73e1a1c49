#include "core/forwarding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "core/inner_request.hpp"
#include "core/lineage.hpp"
#include "core/routing.hpp"
#include "core/sweeper.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kCommandLimit{120};
constexpr std::size_t kCancelsAtOnce = 200;

// For as long, a submission whose answer never came may still reach the queue.
constexpr Milliseconds kLandsLateFor = 600'000;

class GivenUp : public Error {
 public:
  GivenUp() : Error("no longer needed") {}
};

// Not even a copy's own few files can be written, so no other job's can.
class SpoolFull : public Error {
 public:
  using Error::Error;
};

void pause_station(Station& station, const std::string& reason) {
  station.pause.renew(steady_milliseconds(), station.config->poll * 1000, reason);
}

void make_directory(Core& core, const Reach& reach, Token token) {
  Lock lock(core.mutex);
  if (!core.is_wanted({token, race::Action::prepare})) return;
  const JobSpec spec = core.full_spec(token.job);
  const auto config = core.config;
  const std::string directory = core.copy(token)->directory;
  const ClusterConfig& cluster = *reach.site.config;
  const auto request = request_for(core, spec, cluster.name);
  const std::string confined_to = core.jobs.active().at(token.job).confined_to;
  lock.unlock();
  if (!request) throw Error("its queues have changed");
  try {
    // Again, since its parent's results may have brought symbolic links home.
    if (!confined_to.empty()) require_confined(spec, confined_to, nullptr);
  } catch (const Error& error) {
    throw StageRefused(error.what());
  }

  const SentInputs inputs =
      core.stager.send(*config, reach.site, spec, progress_of(core, {token, race::Action::prepare}));
  const auto open = open_for(cluster, now());
  const std::string archive = tar_of(copy_files({spec, token.job, config->server, cluster, *reach.adapter, *request,
                                                 reach.user, directory, inputs.script, open ? now() + *open : 0}));
  lock.lock();
  if (!core.is_wanted({token, race::Action::prepare})) return;
  const race::Race& race = core.jobs.active().at(token.job).race;
  const bool entrusted = race.unattended && race.holder == token.serial;
  const std::string mark = mark_command(core, sh_quote(reach.site.spool));
  lock.unlock();
  std::vector<std::string> words{"make_copy", directory, entrusted ? "holder.0" : "ticket.0"};
  if (cluster.kind != ClusterKind::host)
    words.insert(words.end(), {site_output_path(directory, false), site_output_path(directory, true)});
  const Reply reply = reach.site.link->quick(mark + in_spool(words), archive);
  if (reply.status != 0) throw SpoolFull("cannot write to the spool: " + complaint(reply));

  lock.lock();
  if (!core.is_wanted({token, race::Action::prepare})) return;
  core.edit([&](JobTable::Edit& change) {
    core.jobs.store().set_manifest(token.job, token.serial, inputs.manifest);
    if (JobSpec stored = *core.jobs.spec(token.job.number); !contains(stored.targets_seen, inputs.targets_seen)) {
      stored.targets_seen += inputs.targets_seen;
      change.replace_spec(token.job, stored);
    }
    change.job(token.job).input_notes[cluster.name] = inputs.notes;
    change.apply(token.job, race::Prepared{token.serial, entrusted});
  });
  core.unsubmitted.insert(token);
}

void cancel_jobs(const Reach& reach, const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  const Reply reply = reach.site.link->run(reach.adapter->cancel_command(ids), kCommandLimit);
  if (!reach.adapter->parse_cancel(reply)) throw Error("its scheduler does not delete the job: " + complaint(reply));
}

SubmitResult send_to_scheduler(const Reach& reach, const race::Copy& copy, bool first_try) {
  try {
    if (const auto ids = first_try ? std::vector<std::string>{} : find_by_name(reach, copy); !ids.empty()) {
      return {SubmitResult::Kind::accepted, ids.front()};
    }
    const Reply reply =
        reach.site.link->run(in_spool({"may_submit", copy.directory}) + " || exit 117\n. ./submit", kCommandLimit);
    if (reply.status == 117) return {SubmitResult::Kind::unknown, ""};
    return reach.adapter->parse_submit(reply);
  } catch (const Error& error) {
    return {SubmitResult::Kind::unknown, error.what()};
  }
}

// A scheduler that has crashed may give out an id again: deleting a loser by it would hit the other job.
std::set<std::string> ids_in_use(const Core& core, const std::string& entry) {
  std::set<std::string> ids;
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (copy.is_live() && copy.entry == entry) ids.insert(copy.remote_id);
    }
  }
  return ids;
}

void wait_for_turn(Lock& lock, Station& station) {
  const std::int64_t rate = station.config->submits_per_minute;
  const Milliseconds delay = station.next_submission - steady_milliseconds();
  if (rate <= 0) return;
  station.next_submission = steady_milliseconds() + std::max<Milliseconds>(delay, 0) + 60'000 / rate;
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::milliseconds(delay));
  lock.lock();
}

void note_accepted(Core& core, Station& station, Token token, const std::string& id, bool first_try) {
  const std::string route_key = core.jobs.active().at(token.job).route_key;
  station.pause = {};
  station.request_pauses.erase(route_key);
  if (!first_try) core.keep_watching(station, kLandsLateFor);
  core.edit([&](JobTable::Edit& change) {
    core.jobs.store().add_taken_request(request_name(station, route_key), now());
    change.apply(token.job, race::Submitted{token.serial, id, first_try});
  });
}

// Returns whether the refusal is final.
bool note_refusal(Core& core, Station& station, const Job& job, const SubmitResult& result) {
  if (result.kind == SubmitResult::Kind::unknown) {
    pause_station(station, result.text);
    if (const auto request = station.request_pauses.find(job.route_key); request != station.request_pauses.end())
      request->second.complaints = 0;
    return false;
  }
  // However many requests meet a limit, the site sees about ten tries in a poll.
  const Milliseconds longest = station.config->poll * 1000 * (1 + std::ssize(station.put_off) / 10);
  return race::is_final(station.request_pauses[job.route_key], result,
                        {steady_milliseconds(), longest, core.has_taken(station, job.route_key),
                         core.at_the_prompt.contains(job.row.id.number)});
}

}  // namespace

std::vector<std::string> find_by_name(const Reach& reach, const race::Copy& copy) {
  const std::string name = name_of_copy(copy);
  const Reply reply = reach.site.link->run(reach.adapter->find_command(name), kCommandLimit);
  const auto ids = reach.adapter->parse_find(reply, name);
  if (!ids) throw Error("its scheduler does not answer: " + complaint(reply));
  return *ids;
}

bool submission_waits(const Core& core, const Station& station, Token token) {
  const auto request = station.request_pauses.find(core.jobs.active().at(token.job).route_key);
  const Milliseconds time = steady_milliseconds();
  return station.pause.until > time || (request != station.request_pauses.end() && request->second.until > time);
}

Progress progress_of(Core& core, const Task& task) {
  return [&core, task](std::int64_t done, std::int64_t total) {
    const Lock lock(core.mutex);
    const race::Copy* copy = core.copy(task.token);
    if (copy == nullptr || !copy->is_live()) throw GivenUp();
    core.tasks[task].done_bytes = done;
    core.tasks[task].total_bytes = total;
  };
}

void prepare_copy(Core& core, Station& station, const Reach& reach, Token token) {
  try {
    make_directory(core, reach, token);
  } catch (const GivenUp&) {
    return;  // a prepare that has ended without its event is given up on
  } catch (const StageWaits&) {
    const Lock lock(core.mutex);
    core.unprepared.insert(token);
    throw;
  } catch (const StageRefused& error) {
    const Lock lock(core.mutex);
    core.apply(token.job, race::GiveUp{token.serial, error.what()});
  } catch (const LinkError&) {
    throw;
  } catch (const SpoolFull& error) {
    const Lock lock(core.mutex);
    pause_station(station, error.what());
    start_making_room(core, station);
    throw;
  } catch (const std::exception& error) {
    const Lock lock(core.mutex);
    station.pause_job(token.job.number, error.what());
    throw;
  }
}

void submit_copy(Core& core, Station& station, const Reach& reach, Token token) {
  const Task task{token, race::Action::submit};
  Lock lock(core.mutex);
  if (!core.is_wanted(task) || submission_waits(core, station, token)) return;
  wait_for_turn(lock, station);
  if (!core.is_wanted(task)) return;
  const bool first_try = core.unsubmitted.erase(token) != 0;
  const race::Copy copy = *core.copy(token);
  lock.unlock();
  const SubmitResult result = send_to_scheduler(reach, copy, first_try);
  lock.lock();
  if (core.copy(token) == nullptr) return;
  station.last_activity = steady_milliseconds();
  station.wake.notify_one();

  using enum SubmitResult::Kind;
  if (result.kind == accepted) return note_accepted(core, station, token, result.text, first_try);
  if (result.kind == limit && first_try) core.unsubmitted.insert(token);
  if (result.kind != limit) station.to_look_at.insert(token);
  if (result.text.empty()) throw Error("its directory has changed");
  if (note_refusal(core, station, core.jobs.active().at(token.job), result)) {
    return core.apply(token.job, race::GiveUp{token.serial, result.text});
  }
  core.apply(token.job, race::PutOff{token.serial, result.text});
}

void cancel_copies(Core& core, Station& station, const Reach& reach) {
  Lock lock(core.mutex);
  if (station.cancel_tasks.empty()) return;
  std::vector<Task> tasks;
  std::map<Token, std::string> asked;
  std::vector<std::string> ids;
  const std::set<std::string> live_ids = ids_in_use(core, station.key);
  while (!station.cancel_tasks.empty() && tasks.size() < kCancelsAtOnce) {
    const Task task = station.cancel_tasks.back();
    station.cancel_tasks.pop_back();
    tasks.push_back(task);
    if (!core.is_wanted(task)) continue;
    const race::Copy& copy = *core.copy(task.token);
    asked[task.token] = copy.remote_id;
    if (copy.is_live() || !live_ids.contains(copy.remote_id)) ids.push_back(copy.remote_id);
  }
  lock.unlock();
  std::string error = attempt(reach.site.config->name, [&] { cancel_jobs(reach, ids); });
  lock.lock();
  if (error.empty() && !asked.empty()) {
    error = attempt("recording deletions", [&] {
      core.edit([&](JobTable::Edit& change) {
        for (const auto& [token, id] : asked) {
          if (core.copy(token) != nullptr) change.apply(token.job, race::Cancelled{token.serial, id});
        }
      });
    });
  }
  for (const Task& task : tasks) core.end_task(task, error);
}

void cancel_by_token(Core& core, Station& station, const Reach& reach, Token token) {
  Lock lock(core.mutex);
  if (core.copy(token) != nullptr && !core.unsubmitted.contains(token)) {
    const race::Copy copy = *core.copy(token);
    lock.unlock();
    cancel_jobs(reach, find_by_name(reach, copy));
    lock.lock();
    core.keep_watching(station, kLandsLateFor);
  }
  core.apply(token.job, race::Cancelled{token.serial, ""});
}

}  // namespace cjs
