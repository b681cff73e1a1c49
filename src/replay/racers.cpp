#include "replay/racers.hpp"

#include <algorithm>
#include <string>

#include "race/placement.hpp"

namespace cjs::replay {
namespace {

constexpr std::int64_t kMaxQueued = 100;  // the default of `max_queued`
constexpr const char* kRemoteId = "1";

std::int64_t live_copies(const race::Race& race) { return std::ranges::count_if(race.copies, &race::Copy::is_live); }

}  // namespace

void Racers::submit(std::size_t job, const LoggedJob& logged, std::size_t user) {
  racers_.emplace(job, Racer{logged, user});
  users_[user].stations.resize(sites_.size());
  users_[user].unplaced.insert(job);
  users_with_news_.insert(user);
}

void Racers::count_waiting(const Racer& racer, bool add) {
  for (const race::Copy& copy : racer.race.copies) {
    if (!copy.is_waiting() && (copy.is_live() || copy.allocation.cancelled)) continue;
    auto& waiting = users_.at(racer.user).stations[gates_.at(racer.gates[copy.serial - 1]).site].waiting;
    add ? waiting.insert(copy.allocation.placed_at) : waiting.erase(waiting.find(copy.allocation.placed_at));
  }
}

std::vector<std::size_t> Racers::sites_without_copy(const Racer& racer) const {
  std::vector<std::size_t> sites;
  for (std::size_t site = 0; site < sites_.size(); ++site) {
    if (sites_[site].processors() >= racer.logged.processors) sites.push_back(site);
  }
  for (const race::Copy& copy : racer.race.copies) {
    if (!copy.is_live()) continue;
    if (copy.run.claimed_at != 0) return {};  // it is about to start
    std::erase(sites, gates_.at(racer.gates[copy.serial - 1]).site);
  }
  return sites;
}

void Racers::apply(std::size_t job, const race::Event& event) {
  Racer& racer = racers_.at(job);
  count_waiting(racer, false);
  race::apply(racer.race, event);
  count_waiting(racer, true);

  User& user = users_.at(racer.user);
  user.unplaced.erase(job);
  user.short_handed.erase(job);
  const std::int64_t copies = live_copies(racer.race);
  if (racer.race.is_open() && (max_copies_ == 0 || copies < max_copies_) && !sites_without_copy(racer).empty()) {
    (copies == 0 ? user.unplaced : user.short_handed).insert(job);
  }
  users_with_news_.insert(racer.user);

  for (const race::Effect& effect : race::effects(racer.race)) perform(racer.gates[effect.serial - 1], effect.action);
}

void Racers::perform(std::size_t gate, race::Action action) {
  auto& under_way = gates_.at(gate).under_way;
  if (std::ranges::count(under_way, action) > 0) return;
  under_way.push_back(action);
  timeline_.after(latency_, [this, gate, action] {
    std::erase(gates_.at(gate).under_way, action);
    apply(gates_.at(gate).job, carry_out(gate, action));
  });
}

// Effects land in the order in which they were sent, and none is lost.
race::Event Racers::carry_out(std::size_t index, race::Action action) {
  using enum race::Action;
  Gate& gate = gates_.at(index);
  const Racer& racer = racers_.at(gate.job);
  race::GateState& sight = gate.sight;
  if (action == prepare) {
    sight.entrusted = racer.race.holder == gate.serial;
    return race::Prepared{gate.serial, sight.entrusted};
  }
  if (action == submit) {
    sites_[gate.site].submit({first_id_ + index, racer.logged.processors, racer.logged.requested});
    return race::Submitted{gate.serial, kRemoteId, true};
  }
  if (action == collect) return race::Collected{gate.serial};
  if (action == entrust) {
    sight.entrusted = true;
  } else if (sight.verdict == race::Verdict::none) {
    sight.verdict = action == grant ? race::Verdict::go : race::Verdict::lose;
  }
  open_or_shut(index);
  if (action == retire) return race::Retired{gate.serial, timeline_.now()};
  if (action != cancel) return race::Seen{gate.serial, sight, timeline_.now()};
  sites_[gate.site].remove(first_id_ + index);
  return race::Cancelled{gate.serial};
}

void Racers::start(std::size_t id) {
  const std::size_t index = id - first_id_;
  Gate& gate = gates_.at(index);
  const Racer& racer = racers_.at(gate.job);
  if (const race::Copy* copy = racer.race.find(gate.serial); copy != nullptr && copy->is_waiting()) {
    Station& station = users_.at(racer.user).stations[gate.site];
    station.last_start = timeline_.now();
    station.newest_started = std::max(station.newest_started, copy->allocation.placed_at);
  }
  gate.waiting_since = timeline_.now();
  if (!gate.sight.entrusted) gate.sight.claimed_by = kRemoteId;
  open_or_shut(index);
  leave_hint(index);
}

// What a wrapper that waits at its gate does next.
void Racers::open_or_shut(std::size_t index) {
  Gate& gate = gates_.at(index);
  race::GateState& sight = gate.sight;
  if (!gate.waiting_since) return;
  if (sight.entrusted && sight.verdict == race::Verdict::none) sight.verdict = race::Verdict::go;
  if (sight.verdict == race::Verdict::none) return;

  const LoggedJob& logged = racers_.at(gate.job).logged;
  gate_processor_seconds +=
      static_cast<double>(logged.processors) * static_cast<double>(timeline_.now() - *gate.waiting_since);
  gate.waiting_since.reset();
  if (sight.verdict == race::Verdict::lose) {
    ++lost_starts;
    return sites_[gate.site].remove(first_id_ + index);
  }
  sight.taken_by = kRemoteId;
  sight.runs = 1;
  began_(gate.job);
  timeline_.after(logged.run, [this, index] {
    gates_.at(index).sight.exit.emplace();
    sites_[gates_.at(index).site].remove(first_id_ + index);
    leave_hint(index);
  });
}

void Racers::leave_hint(std::size_t index) {
  timeline_.after(latency_, [this, index] {
    const Gate& gate = gates_.at(index);
    apply(gate.job, race::Seen{gate.serial, gate.sight, timeline_.now()});
  });
}

void Racers::place() {
  for (const std::size_t user : std::exchange(users_with_news_, {})) place_for(users_.at(user));
}

void Racers::place_for(User& user) {
  if (user.unplaced.empty() && user.short_handed.empty()) return;
  const std::int64_t now = timeline_.now();
  std::vector<race::Load> loads;
  for (std::size_t site = 0; site < sites_.size(); ++site) {
    const Station& station = user.stations[site];
    const auto waiting = std::ssize(station.waiting);
    loads.push_back(
        {.room = kMaxQueued - waiting,
         .waiting = waiting,
         .others_waiting = sites_[site].waiting(),
         .stalled = waiting > 0 && std::max(*station.waiting.begin(), station.last_start) < now - race::kStalledSeconds,
         .newest_started = station.newest_started});
  }
  if (std::ranges::none_of(loads, [](const race::Load& load) { return load.room > 0; })) return;

  std::vector<std::size_t> jobs;
  std::ranges::merge(user.unplaced, user.short_handed, std::back_inserter(jobs));
  std::vector<race::Candidate> candidates;
  for (const std::size_t job : jobs) {
    const Racer& racer = racers_.at(job);
    race::Candidate candidate{sites_without_copy(racer), live_copies(racer.race), now};
    for (const race::Copy& copy : racer.race.copies) {
      if (copy.is_live()) candidate.placed_at = std::min(candidate.placed_at, copy.allocation.placed_at);
    }
    candidates.push_back(std::move(candidate));
  }
  for (const race::Placement& placement : race::place(std::move(loads), std::move(candidates), {now, max_copies_})) {
    const std::size_t job = jobs[placement.candidate];
    Racer& racer = racers_.at(job);
    racer.gates.push_back(gates_.size());
    gates_.push_back({job, racer.race.last_serial + 1, placement.cluster});
    apply(job, race::Place{.unattended = true, .now = now});
  }
}

}  // namespace cjs::replay
