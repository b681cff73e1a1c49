#include "core/sweeper.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "core/lifecycle.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kSweepLimit{3600};
// For as long, a request that was given up on may still land.
constexpr Seconds kPastCopiesKnownFor = 2 * 86400;

void empty_trash(const Reach& reach) { reach.site.link->run(in_spool({"empty_trash", reach.copies}), kSweepLimit); }

// A directory that this store did not make is another's, whatever it is called.
void retire_strays(Core& core, Station& station, const Reach& reach) {
  const Reply reply = reach.site.link->run(in_spool({"list_copies", reach.copies}), kSweepLimit);
  if (reply.status != 0) throw Error("cannot list " + reach.copies + ": " + complaint(reply));
  std::int64_t strangers = 0;
  for (const std::string& name : split(reply.output, '\n')) {
    Lock lock(core.mutex);
    if (!parse_token(core.store_id, name) || core.copy_named(name) != nullptr) continue;
    const auto past = core.jobs.store().past_copy(name);
    lock.unlock();
    if (!past) ++strangers;
    if (!past || past->keep_until > now()) continue;
    reach.site.link->quick(gate_orders({{race::Action::retire, reach.copies + "/" + name, 0, past->keep_until != 0}}));
  }
  const Lock lock(core.mutex);
  station.strangers = strangers;
  core.jobs.store().forget_past_copies(station.key, now() - kPastCopiesKnownFor);
}

void record_retired(Core& core, JobTable::Edit& change, Token token, bool kept, Seconds released) {
  const race::Copy* copy = core.copy(token);
  if (copy == nullptr) return;
  kept = kept || copy->kept;
  core.jobs.store().add_past_copy(name_of_copy(*copy), {copy->entry, now(), kept ? now() + core.history : 0});
  if (kept && !copy->kept) add_note(change.job(token.job), kept_note(*copy));
  change.apply(token.job, race::Retired{token.serial, released, kept});
}

}  // namespace

void start_removing(Core& core, Station& station, const Reach& reach, const Task& task, bool kept) {
  station.trash_tasks.emplace_back(task, kept);
  if (station.trash_tasks.size() > 1) return;
  station.chores.post([&core, &station, reach] {
    Lock lock(core.mutex);
    const auto tasks = std::exchange(station.trash_tasks, {});
    const Seconds released = now();
    lock.unlock();
    const std::string error = attempt(reach.site.config->name, [&] {
      empty_trash(reach);
      const Lock recording(core.mutex);
      core.keep_watching(station);
      core.edit([&](JobTable::Edit& change) {
        for (const auto& [done, is_kept] : tasks) record_retired(core, change, done.token, is_kept, released);
      });
    });
    lock.lock();
    for (const auto& [done, is_kept] : tasks) core.end_task(done, error);
  });
}

void start_sweep(Core& core, Station& station) {
  const auto lifetime = core.config_has_stood() ? std::optional(core.config->cache_lifetime) : std::nullopt;
  station.chores.post([&core, &station, reach = station.reach, lifetime] {
    retire_strays(core, station, *reach);
    empty_trash(*reach);
    if (lifetime) core.stager.prune_cache(reach->site, *lifetime);
  });
}

void start_making_room(Core& core, Station& station) {
  if (!station.reach || std::exchange(station.making_room, true)) return;
  station.chores.post([&core, &station, reach = station.reach] {
    {
      const Lock lock(core.mutex);
      station.making_room = false;
    }
    empty_trash(*reach);
    core.stager.make_room(reach->site);
  });
}

}  // namespace cjs
