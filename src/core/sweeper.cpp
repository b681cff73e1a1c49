#include "core/sweeper.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kSweepLimit{3600};

void empty_trash(const Reach& reach) {
  reach.site.link->run(fmt::format("cd {} && set -- cjs-* && [ -e \"$1\" ] && {{ rm -rf \"$@\" || {{ chmod -R u+rwx "
                                   "\"$@\"; rm -rf \"$@\"; }}; }}",
                                   sh_quote(reach.copies + "/.trash")),
                       kSweepLimit);
}

void retire_strays(Core& core, const Reach& reach) {
  const Reply reply = reach.site.link->run(
      fmt::format(
          R"(cd {} && for t in cjs-*; do [ -h "$t/gate/made" ] && [ ! -h "$t/gate/verdict" ] && echo "$t"; done)",
          sh_quote(reach.copies)),
      kSweepLimit);
  for (const std::string& name : split(reply.output, '\n')) {
    const auto token = parse_token(core.store_id, name);
    if (const Lock lock(core.mutex); !token || token->job.number > core.last_number || core.copy(*token) != nullptr)
      continue;
    // Only once `lose` is read back is it sure that nothing runs there.
    const std::string directory = reach.copies + "/" + name;
    const auto reports =
        parse_gate_reply(reach.site.link->quick(gate_orders({{race::Action::revoke, directory}})).output);
    if (!reports.empty() && reports[0].sight && reports[0].sight->verdict == race::Verdict::lose) {
      reach.site.link->quick(gate_orders({{race::Action::retire, directory}}));
    }
  }
}

}  // namespace

void start_removing(Core& core, Station& station, const Reach& reach, const Task& task) {
  station.trash_tasks.push_back(task);
  if (station.trash_tasks.size() > 1) return;
  station.chores.post([&core, &station, reach] {
    Lock lock(core.mutex);
    const std::vector<Task> tasks = std::exchange(station.trash_tasks, {});
    const Seconds released = now();
    lock.unlock();
    const std::string error = attempt(reach.site.config->name, [&] {
      empty_trash(reach);
      const Lock recording(core.mutex);
      core.edit([&](JobTable::Edit& change) {
        for (const Task& done : tasks) {
          if (core.copy(done.token) != nullptr)
            change.apply(done.token.job, race::Retired{done.token.serial, released});
        }
      });
    });
    lock.lock();
    for (const Task& done : tasks) core.end_task(done, error);
  });
}

void start_sweep(Core& core, Station& station) {
  station.chores.post([&core, reach = station.reach, lifetime = core.config->cache_lifetime] {
    retire_strays(core, *reach);
    empty_trash(*reach);
    core.stager.prune_cache(reach->site, lifetime);
  });
}

}  // namespace cjs
