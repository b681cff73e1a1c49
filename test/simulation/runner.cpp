// A runner's slots, and the offers that they take.
#include <algorithm>

#include "test/simulation/site.hpp"

namespace cjs::simulation {
namespace {

constexpr Milliseconds kLinger = 2000;
constexpr Milliseconds kLookAgain = 500;
constexpr Milliseconds kWithoutLimit = 3'600'000;

std::string_view copies_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

}  // namespace

void Site::offer(const engine::GateOrder& order) {
  if (has(disk_full) || !ticket_of(order.directory).starts_with("holder.")) return;
  const Directory& offered = *directory(order.directory);
  referee_.require(offered.is_packed && order.offer.seconds >= offered.walltime, "within limits", offered.truth().id,
                   "was offered for less than its walltime");
  world_.trace("{}: is offered", order.directory);
  offers.insert({order.offer.pack, order.offer.rank, order.offer.seconds, order.directory});
}

void Site::withdraw_offer(const std::string& path) {
  std::erase_if(offers, [&](const Offered& one) { return one.directory == path; });
}

// Slots of one runner have the same id, and so must keep out of each other's way.
std::string Site::best_offer(const Batch& batch, const std::string& pack) {
  for (const Offered& one : offers) {
    if (one.pack == pack && copies_of(one.directory) == copies_of(batch.directory) &&
        one.seconds * 1000 <= batch.ends_at - world_.now && !batch.taken.contains(one.directory))
      return one.directory;
  }
  return "";
}

Process Site::run_slot(Wrapper& slot, std::string pack, bool runs_one, std::vector<std::string> again) {
  Batch& batch = *slot.batch;
  for (Milliseconds idle = 0; !batch.signalled && (idle < kLinger || batch.is_in_script());) {
    const std::string path = batch.suspended ? "" : again.empty() ? best_offer(batch, pack) : again.back();
    if (path.empty()) {
      const Milliseconds pause = std::max(kLookAgain, idle / 2);
      idle += pause;
      co_yield pause;
      continue;
    }
    if (!again.empty()) again.pop_back();
    batch.taken.insert(path);
    if (const Directory* found = directory(path)) {
      slot = {.batch = &batch,
              .directory = path,
              .truth = &found->truth(),
              .is_packed = true,
              .is_bundle = found->is_bundle,
              .life = slot.life};
      Process running = wrap(slot);
      co_await running;
    }
    withdraw_offer(path);
    if (!batch.signalled) batch.taken.erase(path);
    if (runs_one && !slot.exit.empty()) co_return;
    idle = 0;
  }
}

Process Site::run_slots(Wrapper& own) {
  Batch& batch = *own.batch;
  const Directory* found = directory(own.directory);
  if (found == nullptr) co_return;
  const Runner runner = *found->runner;
  const Seconds limit = found->walltime != 0 ? found->walltime : default_walltime;
  const bool runs_one = found->walltime == 0 && !is_host && (limit != 0 || !tells_time_limit);
  batch.ends_at = world_.now + (found->walltime != 0 ? limit * 1000 : kWithoutLimit);
  if (runs_one) {
    record(own.directory, fmt::format("limit={}", tells_time_limit ? limit : -1), "");
    tell_core(own.directory);
  }
  std::vector<std::vector<std::string>> again(runner.slots);
  for (std::size_t i = 0; const std::string& path : batch.taken) again[i++ % again.size()].push_back(path);
  for (std::vector<std::string>& paths : again) {
    Wrapper& slot = batch.wrappers.emplace_back(Wrapper{.batch = &batch, .is_packed = true});
    slot.life = world_.spawn(run_slot(slot, runner.pack, runs_one, std::move(paths)));
  }
  while (!std::ranges::all_of(batch.wrappers, [](const Wrapper& one) { return one.life.expired(); })) {
    co_yield beat(own, 1000);
    if (world_.calm) batch.suspended = false;
  }
}

Wrapper* Site::any_packed_script() {
  std::vector<Wrapper*> running;
  for (Batch& batch : batches_) {
    for (Wrapper& wrapper : batch.wrappers) {
      if (wrapper.is_packed && wrapper.is_in_script && wrapper.stop.empty() && !batch.signalled)
        running.push_back(&wrapper);
    }
  }
  return running.empty() ? nullptr : *world_.any_of(running);
}

// As when it runs out of memory.
void Site::kill_a_packed_job() {
  Wrapper* wrapper = any_packed_script();
  if (wrapper == nullptr) return;
  world_.trace("{}: its script is killed", wrapper->directory);
  wrapper->stop = "finished";
}

// Its wrapper's timekeeper does this.
void Site::stop_a_packed_job() {
  Wrapper* wrapper = any_packed_script();
  if (wrapper == nullptr) return;
  wrapper->stop = is_host && world_.one_in(2) ? "evicted" : "walltime";
  world_.trace("{}: its script is stopped: {}", wrapper->directory, wrapper->stop);
  if (wrapper->stop == "evicted" && wrapper->truth->submission->spec.rerunnable) ++wrapper->truth->starts_allowed;
}

}  // namespace cjs::simulation
