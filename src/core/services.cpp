#include "core/services.hpp"

#include <utility>

#include "base/text.hpp"
#include "core/admission.hpp"
#include "core/configure.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

void adopt_surroundings(Core& core, const Hello& hello) {
  // Cron has no $CJS_CONFIG, and does not mean by that to choose the default files. Someone who submits a job does.
  const bool chooses = !hello.config.empty() || hello.verb == "submit";
  configure(core, chooses ? hello.config : core.config_choice);
  if (hello.ssh_agent.empty() || hello.ssh_agent == core.ssh_agent) return;
  core.ssh_agent = hello.ssh_agent;
  for (const auto& [name, station] : core.stations) station.link->use_ssh_agent(core.ssh_agent);
}

}  // namespace

void CoreServices::answer(Connection caller) {
  try {
    try {
      const auto hello = caller.receive<Hello>();
      if (hello.protocol != kProtocolVersion && hello.verb != "stop") {
        throw Error("the core that runs is of another version of cjs; `cjs stop` ends it, and loses nothing");
      }
      Lock lock(core_.mutex);
      if (core_.stopping) return;
      adopt_surroundings(core_, hello);
      const auto handler = handlers_.find(hello.verb);
      if (handler == handlers_.end()) throw Error("the core knows no request named " + one_line(hello.verb));
      lock.unlock();
      caller.send(Nothing{});
      handler->second(caller);
    } catch (const Disconnected&) {
      return;
    } catch (const Error& error) {
      caller.send_error(error);
    } catch (const std::exception& error) {
      log_line(error.what());
      caller.send_error(Error(error.what()));
    }
  } catch (const Error&) {
    return;  // no one is left to tell
  }
}

void CoreServices::serve(const std::string& verb, Handler handler) {
  const Lock lock(core_.mutex);
  handlers_.emplace(verb, std::move(handler));
}

std::shared_ptr<const Config> CoreServices::config() {
  const Lock lock(core_.mutex);
  return core_.config;
}

JobId CoreServices::submit(const JobSpec& job, const std::string& key) {
  {
    // An extension's thread may get here while later extensions are still being made.
    Lock lock(core_.mutex);
    core_.changed.wait(lock, [&] { return core_.is_ready; });
  }
  return admit(core_, {job}, key).id;
}

std::uint64_t CoreServices::await_change(std::uint64_t seen, std::chrono::milliseconds limit) {
  Lock lock(core_.mutex);
  core_.changed.wait_for(lock, limit, [&] { return core_.generation != seen || core_.stopping; });
  return core_.generation;
}

bool CoreServices::stopping() {
  const Lock lock(core_.mutex);
  return core_.stopping;
}

void CoreServices::forget_configuration(const std::string& work) {
  const Lock lock(core_.mutex);
  core_.jobs.store().set_setting("configuration of " + work, "");
}

std::shared_ptr<Link> CoreServices::link(const std::string& cluster) {
  const Lock lock(core_.mutex);
  return core_.station(cluster).link;
}

Endpoint CoreServices::endpoint(const std::string& cluster) { return await_reach(core_, cluster)->site; }

std::int64_t CoreServices::use_host(const std::string& cluster, HostUse use) {
  const Lock lock(core_.mutex);
  if (std::exchange(core_.station(cluster).use, use) != use) core_.poke();
  std::int64_t staying = 0;
  core_.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : core_.jobs.active()) {
      for (const race::Copy& copy : job.race.copies) {
        if (copy.cluster != cluster || copy.phase > race::Phase::won) continue;
        if (!job.race.rerunnable) ++staying;
        if (use != HostUse::taken || !job.race.rerunnable) continue;
        if (copy.is_waiting()) {
          change.apply(id, race::GiveUp{copy.serial});
        } else if (!copy.seen.exit) {
          change.apply(id, race::Rerun{});
        }
      }
    }
  });
  return staying;
}

}  // namespace cjs
