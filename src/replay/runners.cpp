#include "replay/runners.hpp"

#include <algorithm>

#include "base/invariant.hpp"

namespace cjs::replay {
namespace {

constexpr std::int64_t kLingerSeconds = 2;
// For as long, a runner has all the time that it asked for.
constexpr std::int64_t kFreshSeconds = 5;

bool is_waiting(const Runners::Member& member) { return member.gate.verdict == race::Verdict::none; }

}  // namespace

engine::GateReport Runners::obey(const std::string& name, const engine::GateOrder& order) {
  using enum race::Action;
  Directory& directory = directories_.at(name);
  if (order.action == retire) {
    const auto runs = [](const Member& member) { return member.gate.runs > 0 && !member.gate.exit; };
    invariant(std::ranges::none_of(directory.members, runs), "a retired directory is done with");
    withdraw_offer(name);
    directories_.erase(name);
    return {.name = name, .retired = true};
  }
  invariant(order.action == submit || order.action == revoke || order.action == cancel, "a packed copy is entrusted");
  for (Member& member : directory.members) {
    const bool is_meant = order.members.empty() || std::ranges::count(order.members, member.index) > 0;
    if (order.action == revoke && is_meant && is_waiting(member)) member.gate.verdict = race::Verdict::lose;
    member.shown = member.gate;
  }
  engine::GateReport report = look(name);
  report.obeyed = order.action != revoke;
  if (std::ranges::none_of(directory.members, is_waiting)) {
    withdraw_offer(name);
  } else if (order.action == submit && !directory.offer) {
    directory.offer = order.offer;
    offers_[{order.offer.pack, order.offer.rank, name}] = order.offer.seconds;
    for (const auto& [id, runner] : at_work_) fill_slots(id);
  }
  return report;
}

engine::GateReport Runners::look(const std::string& name) const {
  const std::vector<Member>& members = directories_.at(name).members;
  engine::GateReport report{name, members[0].shown};
  for (const Member& member : members) {
    if (members.size() > 1) report.members[member.index] = member.shown;
  }
  return report;
}

void Runners::start(std::size_t id, const Runner& runner) {
  const std::int64_t now = gates_.timeline().now();
  at_work_[id] = {runner, now, now + gates_.at(id).logged.requested, 0, now};
  fill_slots(id);
}

void Runners::withdraw_offer(const std::string& name) {
  if (const auto& offer = directories_.at(name).offer) offers_.erase({offer->pack, offer->rank, name});
}

bool Runners::has_time(const AtWork& runner, std::int64_t seconds) const {
  const std::int64_t now = gates_.timeline().now();
  return seconds <= runner.ends - (now - runner.began < kFreshSeconds ? runner.began : now);
}

void Runners::fill_slots(std::size_t id) {
  AtWork& at_work = at_work_.at(id);
  const Runner& runner = at_work.runner;
  auto offer = offers_.lower_bound({runner.pack, 0, ""});
  while (at_work.busy_slots < runner.slots && offer != offers_.end() && std::get<0>(offer->first) == runner.pack) {
    if (!has_time(at_work, offer->second)) {
      ++offer;
      continue;
    }
    const std::string name = std::get<2>(offer->first);
    offer = offers_.erase(offer);
    for (Member& member : directories_.at(name).members) {
      if (is_waiting(member)) member.gate.taken_by = std::to_string(id);
    }
    ++at_work.busy_slots;
    run_next(id, name);
  }
  if (at_work.busy_slots > 0) return;
  Timeline& timeline = gates_.timeline();
  timeline.after(at_work.idle_since + kLingerSeconds - timeline.now(), [this, id, since = at_work.idle_since] {
    const auto found = at_work_.find(id);
    if (found == at_work_.end() || found->second.busy_slots > 0 || found->second.idle_since != since) return;
    gates_.end(id, gates_.timeline().now() - found->second.began);
    at_work_.erase(found);
  });
}

// The directory has a member that waits.
void Runners::run_next(std::size_t id, const std::string& name) {
  std::vector<Member>& members = directories_.at(name).members;
  const auto next = std::ranges::find_if(members, is_waiting);
  next->gate = {.verdict = race::Verdict::go, .taken_by = std::to_string(id), .sealable = false, .runs = 1};
  gates_.began(next->job, site_);
  gates_.idle_processor_seconds -= static_cast<double>(next->logged.processors * next->logged.run);
  tell_core(name);
  gates_.timeline().after(next->logged.run, [this, id, name, &members, next] {
    next->gate.exit = {.seconds = next->logged.run};
    next->gate.seconds_used = next->logged.run;
    AtWork& at_work = at_work_.at(id);
    if (std::ranges::any_of(members, is_waiting) && has_time(at_work, next->logged.requested))
      return run_next(id, name);
    for (Member& member : members) {
      if (is_waiting(member)) member.gate.verdict = race::Verdict::lose;
    }
    tell_core(name);
    --at_work.busy_slots;
    at_work.idle_since = gates_.timeline().now();
    fill_slots(id);
  });
}

void Runners::tell_core(const std::string& name) {
  gates_.timeline().after(gates_.latency(), [this, name] {
    if (!has(name)) return;
    for (Member& member : directories_.at(name).members) member.shown = member.gate;
    leave_hint_(name);
  });
}

}  // namespace cjs::replay
