#include "replay/gates.hpp"

#include <string>

#include "base/invariant.hpp"

namespace cjs::replay {

std::size_t Gates::make(Copy copy) {
  copy.shown = copy.gate;
  copies_.emplace(next_id_, std::move(copy));
  return next_id_++;
}

void Gates::submit(std::size_t id) {
  Copy& copy = copies_.at(id);
  ++submissions;
  copy.state = SiteState::waiting;
  sites_[copy.site].submit({id, copy.logged.processors, copy.logged.requested});
}

void Gates::start(std::size_t id) {
  static const Seconds timeout = ClusterConfig{}.gate_timeout;
  Copy& copy = copies_.at(id);
  copy.state = SiteState::running;
  copy.at_gate_since = timeline_.now();
  open_or_shut(id);
  if (!copy.at_gate_since) return;
  copy.gate.claimed_by = std::to_string(id);
  tell_core(id);
  timeline_.after(timeout, [this, id] {
    if (!copies_.contains(id) || !at(id).at_gate_since) return;
    copies_.at(id).gate.verdict = race::Verdict::lose;
    open_or_shut(id);
  });
}

void Gates::obey(std::size_t id, const engine::GateOrder& order) {
  using enum race::Action;
  Copy& copy = copies_.at(id);
  race::GateState& gate = copy.gate;
  if (order.action == retire) {
    invariant(copy.state == SiteState::ended && order.is_collected == (gate.runs > 0), "a retired copy is done with");
    copies_.erase(id);
    return;
  }
  const bool has_ticket = gate.verdict == race::Verdict::none && gate.ticket == order.ticket;
  if (order.action == entrust && has_ticket) gate.entrusted = true;
  if (order.action == demote && has_ticket) gate = {.ticket = gate.ticket + 1, .claimed_by = gate.claimed_by};
  if (order.action == grant && has_ticket) gate.verdict = race::Verdict::go;
  if (order.action == revoke && gate.verdict == race::Verdict::none) gate.verdict = race::Verdict::lose;
  invariant(order.action != seal, "no copy is lost at a site where nothing fails");
  copy.shown = gate;
  open_or_shut(id);
}

void Gates::cancel(std::size_t id) {
  Copy& copy = copies_.at(id);
  invariant(copy.gate.runs == 0 || copy.gate.exit, "nothing that runs is cancelled");
  if (copy.at_gate_since) {
    stop_waiting(copy);
    ++lost_starts;
  }
  if (copy.state != SiteState::ended) leave_site(id);
}

// What a wrapper that waits at its gate does next.
void Gates::open_or_shut(std::size_t id) {
  Copy& copy = copies_.at(id);
  race::GateState& gate = copy.gate;
  if (!copy.at_gate_since || (gate.verdict == race::Verdict::none && !gate.entrusted)) return;
  tell_core(id);
  if (gate.verdict == race::Verdict::lose) return cancel(id);
  stop_waiting(copy);
  gate = {.verdict = race::Verdict::go,
          .claimed_by = gate.claimed_by,
          .taken_by = std::to_string(id),
          .sealable = false,
          .runs = 1};
  if (copy.work) return copy.work(id);
  began_(copy.job, copy.site);
  timeline_.after(copy.logged.run, [this, id] { end(id, at(id).logged.run); });
}

void Gates::end(std::size_t id, std::int64_t seconds) {
  Copy& copy = copies_.at(id);
  copy.gate.exit = {.seconds = seconds};
  if (copy.work) idle_processor_seconds += static_cast<double>(copy.logged.processors * seconds);
  leave_site(id);
  tell_core(id);
}

void Gates::stop_waiting(Copy& copy) {
  gate_processor_seconds +=
      static_cast<double>(copy.logged.processors) * static_cast<double>(timeline_.now() - *copy.at_gate_since);
  copy.at_gate_since.reset();
}

void Gates::leave_site(std::size_t id) {
  copies_.at(id).state = SiteState::ended;
  sites_[at(id).site].remove(id);
}

void Gates::tell_core(std::size_t id) {
  timeline_.after(latency_, [this, id] {
    const auto found = copies_.find(id);
    if (found == copies_.end()) return;
    found->second.shown = found->second.gate;
    found->second.leave_hint();
  });
}

}  // namespace cjs::replay
