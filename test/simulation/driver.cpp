#include "test/simulation/driver.hpp"

#include <algorithm>
#include <array>

#include "race/placement.hpp"

namespace cjs::simulation {
namespace {

JobId id_of(std::size_t job) { return {static_cast<std::int64_t>(job) + 1}; }

std::string describe(const race::Race& race) {
  constexpr std::array kPhases = {"preparing", "submitting", "queued", "won", "ended", "over"};
  std::string text = fmt::format("holder {}, outcome {}", race.holder, static_cast<int>(race.outcome));
  for (const race::Copy& copy : race.copies) {
    text += fmt::format(" [{} {} '{}' site {}{}{}{}]", copy.serial, kPhases.at(static_cast<std::size_t>(copy.phase)),
                        copy.remote_id, static_cast<int>(copy.site.state), copy.unwanted ? " unwanted" : "",
                        copy.cancelled ? " cancelled" : "", copy.seen.present ? "" : " missing");
  }
  return text;
}

}  // namespace

void Driver::apply(std::size_t job, const race::Event& event) {
  constexpr std::array kEvents = {"Place",    "GiveUp",    "Withdraw",  "Park",   "Delete", "Rerun",
                                  "Freeze",   "Prepared",  "Submitted", "PutOff", "Seen",   "Listed",
                                  "Answered", "Cancelled", "Collected", "Retired"};
  race::Race& race = jobs_[job].race;
  const std::string before = world_.is_tracing() ? describe(race) : "";
  race::apply(race, event);
  if (race != committed_[job].race) uncommitted_.insert(job);
  if (world_.is_tracing() && describe(race) != before) {
    world_.trace("core: job {} {}: {}", job, kEvents.at(event.index()), describe(race));
  }
}

void Driver::commit() {
  for (const std::size_t job : uncommitted_) {
    committed_[job] = jobs_[job];
    world_.jobs[job].committed = jobs_[job].race;
  }
  unwritten_.merge(uncommitted_);
  uncommitted_.clear();
}

void Driver::reload() {
  store_.transaction([&] {
    for (const std::size_t job : unwritten_) store_.save(committed_[job]);
  });
  unwritten_.clear();
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    const std::optional<Job> stored = store_.load(id_of(job));
    world_.require(stored && stored->race == committed_[job].race && stored->held == committed_[job].held,
                   Promise::nothing_lost, job, "did not come back from the store as it went in");
    jobs_[job] = stored.value_or(committed_[job]);
  }
}

void Driver::crash() {
  world_.trace("core: CRASH");
  for (Message& message : network_) message.awaited = message.has_listener = false;
  uncommitted_.clear();
  to_prepare_.clear();
  never_submitted_.clear();
  parked_ = false;
  reload();
}

void Driver::command(std::size_t job, const race::Event& event) {
  apply(job, event);
  uncommitted_.insert(job);
  commit();
}

void Driver::qsub() {
  Job job;
  job.row.id = id_of(jobs_.size());
  job.race.rerunnable = world_.one_in(2);
  world_.trace("user: qsub -r {}", job.race.rerunnable ? 'y' : 'n');
  uncommitted_.insert(jobs_.size());
  jobs_.push_back(job);
  committed_.push_back(job);
  world_.jobs.emplace_back();
  commit();
}

void Driver::qdel() {
  world_.trace("user: qdel");
  command(world_.below(jobs_.size()), race::Delete{});
}

void Driver::qhold() {
  const std::size_t job = world_.below(jobs_.size());
  jobs_[job].held = !jobs_[job].held;
  world_.trace("user: {} {}", jobs_[job].held ? "qhold" : "qrls", job);
  command(job, race::Withdraw{});
}

void Driver::qalter() {
  world_.trace("user: qalter");
  command(world_.below(jobs_.size()), race::Withdraw{});
}

void Driver::qrerun() {
  const std::size_t job = world_.below(jobs_.size());
  const race::Race& race = jobs_[job].race;
  if (race.outcome != race::Outcome::unknown && (race.winner() == nullptr || !race.rerunnable)) return;
  world_.trace("user: qrerun {}", job);
  if (!race.rerun) ++world_.jobs[job].starts_allowed;
  command(job, race::Rerun{});
}

void Driver::sync() {
  world_.trace("user: cjs sync");
  for (std::size_t job = 0; job < jobs_.size(); ++job) command(job, race::Park{});
  parked_ = true;
}

void Driver::release_all() {
  parked_ = false;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    jobs_[job].held = false;
    uncommitted_.insert(job);
  }
}

Cluster& Driver::cluster_of(const race::Copy& copy) const {
  return *std::ranges::find(clusters_, copy.cluster, &Cluster::name);
}

bool Driver::wants_copies(std::size_t job) const {
  const race::Race& race = jobs_[job].race;
  const race::Copy* holder = race.find(race.holder);
  return race.is_open() && !jobs_[job].held && (holder == nullptr || (!parked_ && cluster_of(*holder).reachable));
}

void Driver::place() {
  std::vector<race::Load> loads;
  for (const Cluster& cluster : clusters_) {
    loads.push_back({.room = cluster.reachable ? 2 : 0, .others_waiting = static_cast<std::int64_t>(world_.below(3))});
  }
  std::vector<std::size_t> numbers;
  std::vector<race::Candidate> candidates;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    if (!wants_copies(job)) continue;
    const race::Race& race = jobs_[job].race;
    race::Candidate candidate;
    for (std::size_t index = 0; index < clusters_.size(); ++index) {
      const std::string& name = clusters_[index].name();
      const auto copy = std::ranges::find_if(
          race.copies, [&](const race::Copy& one) { return one.cluster == name && one.is_live(); });
      if (copy != race.copies.end()) {
        candidate.placed_at =
            candidate.copies++ == 0 ? copy->placed_at : std::min(candidate.placed_at, copy->placed_at);
        --loads[index].room;
        ++loads[index].waiting;
      } else if (!race.refusals.contains(name)) {
        candidate.allowed.push_back(index);
      }
    }
    numbers.push_back(job);
    candidates.push_back(candidate);
  }
  const race::Policy policy = {now, settings_.max_copies, world_.one_in(4)};
  for (const race::Placement& placement : race::place(loads, candidates, policy)) {
    const std::size_t job = numbers[placement.candidate];
    const bool unattended = settings_.unattended || settings_.max_copies == 1 || clusters_.size() == 1;
    apply(job, race::Place{clusters_[placement.cluster].name(), "", unattended, now});
    to_prepare_.insert({job, jobs_[job].race.last_serial});
  }
}

void Driver::perform_an_effect() {
  using race::Action;
  const std::size_t job = world_.below(jobs_.size());
  if (uncommitted_.contains(job) && settings_.without != Without::commit_first) return;
  const race::Race& race = jobs_[job].race;
  const std::vector<race::Effect> wanted = race::effects(race);
  if (wanted.empty()) return;
  const auto [action, serial] = *world_.any_of(wanted);
  const Token token = {job, serial};
  const race::Copy& copy = *race.find(serial);
  if (is_under_way(token, action) || (action == Action::cancel && is_under_way(token, Action::submit)) ||
      (action == Action::retire && is_under_way(token, Action::prepare))) {
    return;
  }
  if (action == Action::prepare && !to_prepare_.contains(token)) return apply(job, race::GiveUp{serial});
  if (action == Action::retire && copy.kept) {
    world_.jobs[job].kept.insert(serial);
    return apply(job, race::Retired{serial});
  }
  if (action == Action::demote && settings_.without == Without::revocation) {
    return apply(job, race::Seen{serial, {.verdict = race::Verdict::lose}, now});
  }
  if (!cluster_of(copy).reachable) return;

  Message message = {&cluster_of(copy), token, copy, action};
  if (action == Action::prepare) {
    to_prepare_.erase(token);
    never_submitted_.insert(token);
    message.entrusts = race.holder == serial && race.unattended;
  }
  message.is_first_try = action == Action::submit && never_submitted_.erase(token) != 0;
  send(std::move(message));
}

bool Driver::is_settled(std::size_t job) const {
  const race::Race& race = committed_[job].race;
  return race.copies.empty() && (race.is_decided() || race.refusals.size() == clusters_.size());
}

bool Driver::is_idle() const { return network_.empty() && uncommitted_.empty(); }

void Driver::audit() {
  reload();
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    const race::Race& race = jobs_[job].race;
    const Truth& truth = world_.jobs[job];
    world_.require(is_settled(job), Promise::every_job_ends, job, "never ended, though the faults had stopped");
    world_.require(race.outcome != race::Outcome::unknown || truth.purged, Promise::nothing_lost, job,
                   "has an unknown outcome, though nothing of it was purged");
    world_.require(
        race.outcome != race::Outcome::collected || truth.starts > 0 || truth.died_before_start || truth.purged,
        Promise::nothing_lost, job, "counts as run, and never ran");
  }
}

}  // namespace cjs::simulation
