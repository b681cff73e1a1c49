#include "core/forwarding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "core/inner_request.hpp"
#include "core/routing.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kCommandLimit{120};
constexpr std::size_t kCancelsAtOnce = 200;

constexpr int kGateFormat = 1;

class GivenUp : public Error {
 public:
  GivenUp() : Error("no longer needed") {}
};

void pause_station(Station& station, const std::string& reason) {
  if (station.paused_until > steady_milliseconds()) return;
  station.pause =
      std::clamp<Milliseconds>(station.pause * 2, 500, std::max<Milliseconds>(station.config->poll * 1000, 500));
  station.paused_until = steady_milliseconds() + station.pause;
  station.pause_reason = reason;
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
  lock.unlock();
  const Reply reply = reach.site.link->quick(
      fmt::format(
          R"(d={}; mkdir -p "${{d%/*}}/.site" && mkdir "$d" "$d/gate" && cd "$d" && with_payload tar xmf - && ln -s {} gate/made{})",
          sh_quote(directory), kGateFormat, entrusted ? " && ln -s yes gate/holder" : ""),
      archive);
  if (reply.status != 0) throw Error("cannot write to the spool: " + complaint(reply));

  lock.lock();
  if (!core.is_wanted({token, race::Action::prepare})) return;
  core.edit([&](JobTable::Edit& change) {
    core.jobs.store().set_manifest(token.job, token.serial, inputs.manifest);
    change.job(token.job).input_notes[cluster.name] = inputs.notes;
    change.apply(token.job, race::Prepared{token.serial, entrusted});
  });
  core.unsubmitted.insert(token);
}

std::vector<std::string> find_by_token(const Core& core, const Reach& reach, Token token) {
  const std::string name = token_text(core.store_id, token);
  const Reply reply = reach.site.link->run(reach.adapter->find_command(name), kCommandLimit);
  const auto ids = reach.adapter->parse_find(reply, name);
  if (!ids) throw Error("its scheduler does not answer: " + complaint(reply));
  return *ids;
}

void cancel_jobs(const Reach& reach, const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  const Reply reply = reach.site.link->run(reach.adapter->cancel_command(ids), kCommandLimit);
  if (!reach.adapter->parse_cancel(reply)) throw Error("its scheduler does not delete the job: " + complaint(reply));
}

SubmitResult send_to_scheduler(const Core& core, const Reach& reach, Token token, const std::string& directory,
                               bool first_try) {
  try {
    if (const auto ids = first_try ? std::vector<std::string>{} : find_by_token(core, reach, token); !ids.empty()) {
      return {SubmitResult::Kind::accepted, ids.front()};
    }
    // A copy that has been to its gate was submitted, whether or not the scheduler still lists it.
    const Reply reply = reach.site.link->run(
        fmt::format("cd {} && [ -h gate/made ] && [ ! -h gate/verdict ] || exit 117\n. ./submit", sh_quote(directory)),
        kCommandLimit);
    if (reply.status == 117) return {SubmitResult::Kind::unknown, ""};
    return reach.adapter->parse_submit(reply);
  } catch (const Error& error) {
    return {SubmitResult::Kind::unknown, error.what()};
  }
}

// A scheduler that has crashed may give out an id again: deleting a loser by it would hit the other job.
std::set<std::string> ids_in_use(const Core& core, const std::string& cluster) {
  std::set<std::string> ids;
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (copy.is_live() && copy.cluster == cluster) ids.insert(copy.remote_id);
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

}  // namespace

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
  } catch (const std::exception& error) {
    const Lock lock(core.mutex);
    pause_station(station, error.what());
    throw;
  }
}

void submit_copy(Core& core, Station& station, const Reach& reach, Token token) {
  const Task task{token, race::Action::submit};
  Lock lock(core.mutex);
  if (station.paused_until > steady_milliseconds()) return;
  wait_for_turn(lock, station);
  if (!core.is_wanted(task)) return;
  const bool first_try = core.unsubmitted.erase(token) != 0;
  const std::string directory = core.copy(token)->directory;
  lock.unlock();
  const SubmitResult result = send_to_scheduler(core, reach, token, directory, first_try);
  lock.lock();
  if (core.copy(token) == nullptr) return;
  const Job& job = core.jobs.active().at(token.job);
  station.last_activity = steady_milliseconds();
  station.wake.notify_one();

  using enum SubmitResult::Kind;
  if (result.kind == accepted) {
    station.pause = 0;
    core.accepted_routes.insert(job.route_key);
    return core.apply(token.job, race::Submitted{token.serial, result.text, first_try});
  }
  if (result.kind == mistake || result.kind == complaint)
    return core.apply(token.job, race::GiveUp{token.serial, result.text});
  if (result.kind == limit && first_try) core.unsubmitted.insert(token);
  if (result.kind == unknown) station.to_look_at.insert(token);
  if (!result.text.empty()) pause_station(station, result.text);
  // A holder that no scheduler has cannot run unattended: let another copy take its place.
  if (job.race.holder == token.serial && std::ranges::count_if(job.race.copies, &race::Copy::is_live) > 1 &&
      !result.text.empty()) {
    core.apply(token.job, race::GiveUp{token.serial});
  }
  throw Error(result.text.empty() ? "its directory has changed" : result.text);
}

void cancel_copies(Core& core, Station& station, const Reach& reach) {
  Lock lock(core.mutex);
  if (station.cancel_tasks.empty()) return;
  std::vector<Task> tasks;
  std::map<Token, std::string> asked;
  std::vector<std::string> ids;
  const std::set<std::string> live_ids = ids_in_use(core, station.config->name);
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

void cancel_by_token(Core& core, const Reach& reach, Token token) {
  Lock lock(core.mutex);
  if (!core.unsubmitted.contains(token)) {
    lock.unlock();
    cancel_jobs(reach, find_by_token(core, reach, token));
    lock.lock();
  }
  core.apply(token.job, race::Cancelled{token.serial, ""});
}

}  // namespace cjs
