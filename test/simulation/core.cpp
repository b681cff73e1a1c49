#include "test/simulation/core.hpp"

#include <algorithm>
#include <array>

#include "engine/packs.hpp"

namespace cjs::simulation {
namespace {

constexpr int kMostAdvances = 20'000;

}  // namespace

Core::Core(World& world, Referee& referee, MemoryStorage& store, Network& network, Theme theme)
    : world_(world), referee_(referee), store_(store), network_(network), longest_nap_(1000 + world.below(4000)) {
  if (theme == Theme::packing) rule_ = {.fewest_jobs = 2, .short_runs_seen = 1, .most_in_bundle = 1 + world.below(4)};
  network_.listener = [this](const engine::Event& done, bool has_failed) {
    if (has_failed) check_links();
    step(done);
  };
}

bool Core::step(const engine::Event& event) {
  if (!state_) return false;
  const bool may_die = dies_in_a_step_ && !world_.calm && world_.one_in(4);
  std::optional<MemoryStorage> before;
  if (may_die && world_.one_in(2)) before = store_;
  engine::Output output;
  try {
    output = engine::step(*state_, event, {world_.wall(), world_.now});
  } catch (const JobError&) {
    return false;
  }
  const bool dies = may_die && !output.changed.empty();
  const bool is_committed = !dies || !before;
  if (!is_committed) store_ = *before;
  referee_.lost_a_step = referee_.lost_a_step || !is_committed;
  for (const JobId id : is_committed ? output.changed : std::set<JobId>{}) {
    if (world_.is_tracing) show(id);
    if (state_->configuration.config) referee_.job_changed(id, *state_->configuration.config);
    last_change_ = world_.now;
  }
  for (engine::Command& command : output.commands) {
    if (is_committed && !(dies && world_.one_in(2))) network_.send(std::move(command), state_->store_id);
  }
  if (dies) crash(world_.span(20'000));
  if (!posted_advance_ && !std::holds_alternative<engine::Advance>(event))
    posted_advance_ = world_.now + world_.below(20);
  return is_committed;
}

void Core::configure(const engine::Configured& files) {
  files_ = files;
  // The marks in a spool that neither the backup nor the configuration names cannot be read: see docs/testing.md.
  backup_was_stopped_ = false;
  if (step(files_)) files_.is_new = false;
}

void Core::start() {
  world_.trace("the core starts");
  state_ = std::make_unique<engine::State>(store_, fmt::format("{:012x}", world_.below(std::int64_t{1} << 48)));
  state_->packs->rule = rule_;
  if (step(next_start_)) next_start_ = {};
  configure(engine::Configured(files_));
}

// The engine looks for news several times a second. A timer that is late while nothing happens keeps histories short.
Milliseconds Core::next_advance() const {
  if (!state_) return world_.calm ? world_.now : std::max(back_at_, world_.now);
  if (posted_advance_) return std::max(*posted_advance_, world_.now);
  const bool is_astir = world_.last_news > last_advance_ || state_->wake_at <= last_advance_;
  const Milliseconds nap = std::max(longest_nap_, (last_advance_ - last_change_) / 8);
  return std::max({state_->wake_at, world_.now, last_advance_ + (is_astir ? 1 : nap)});
}

void Core::advance() {
  if (!state_) start();
  check_links();
  posted_advance_.reset();
  last_advance_ = world_.now;
  referee_.require(++advances_ < kMostAdvances, "every job ends", {}, "or another keeps the core busy without end");
  step(engine::Advance{});
}

void Core::check_links() {
  if (!state_) return;
  std::vector<std::string> lost;
  for (const auto& [key, cluster] : state_->clusters) {
    if (cluster.login.is_up && !network_.is_up(key)) lost.push_back(key);
  }
  for (const std::string& key : lost) step(engine::LinkLost{key});
}

void Core::crash(Milliseconds away_for) {
  world_.trace("THE CORE DIES");
  state_.reset();
  network_.disown_calls(true);
  dies_in_a_step_ = false;
  back_at_ = world_.now + away_for;
}

void Core::back_up(bool is_stopped) {
  if (!state_ || referee_.was_restored) return;
  world_.trace("the store is backed up");
  backup_ = store_;
  submissions_in_backup_ = referee_.submissions.size();
  backup_was_stopped_ = is_stopped;
  if (is_stopped) crash(0);
}

void Core::restore(bool shows) {
  if (!backup_) return;
  crash(0);
  network_.disown_calls(false);
  world_.trace("THE BACKUP IS PUT BACK");
  store_ = *std::exchange(backup_, std::nullopt);
  next_start_ = {shows, backup_was_stopped_};
  referee_.restore_is_unseen = !shows;
  referee_.was_restored = true;
  referee_.forget_later_runners();
  for (std::size_t i = submissions_in_backup_; i < referee_.submissions.size(); ++i)
    referee_.submissions[i].is_forgotten = true;
}

void Core::show_what_is_left() const {
  if (!state_ || !world_.is_tracing || state_->jobs.active().empty()) return;
  for (const auto& [id, job] : state_->jobs.active()) {
    show(id);
    for (const race::Copy& copy : job.race.copies)
      world_.trace("  copy {} is at {}", copy.serial, copy.allocation.entry);
  }
  for (const auto& [task, its] : state_->tasks) {
    world_.trace("  task {} of {}: {}", static_cast<int>(task.action), token_text("", task.token),
                 its.busy ? "busy" : its.error);
  }
  for (const auto& [key, cluster] : state_->clusters) {
    world_.trace("  cluster {} is {}, with {} copies", key, cluster.login.is_up ? "up" : "down", cluster.copies);
  }
}

void Core::show(JobId id) const {
  constexpr std::array kStates{"waiting", "held", "deferred", "running", "suspended", "begun", "finished", "dependent"};
  constexpr std::array kPhases{"preparing", "submitting", "queued", "won", "ended", "over"};
  if (!store_.jobs().contains(id)) return;
  const Job& job = store_.jobs().at(id);
  std::string text = fmt::format("{}{}{}", job.race.frozen ? " frozen" : "", job.race.deleted ? " deleted" : "",
                                 job.race.rerun ? " rerun" : "");
  for (const race::Copy& copy : job.race.copies) {
    const race::Doubt& doubt = copy.allocation.doubt;
    text += fmt::format(
        " [{}{} on {} {}{}{}{}{}]", copy.serial, copy.serial == job.race.holder ? "*" : "", copy.allocation.cluster,
        kPhases.at(static_cast<std::size_t>(copy.phase)), copy.unwanted ? " unwanted" : "",
        copy.allocation.cancelled ? " cancelled" : "", copy.run.seen.present ? "" : " missing",
        doubt.asked_for == 0 ? "" : fmt::format(" denied {} s, silent {} s", doubt.denied_for, doubt.silent_for));
  }
  world_.trace("  job {} {}{}", to_string(id, "sim"), kStates.at(static_cast<std::size_t>(job.row.state)), text);
}

}  // namespace cjs::simulation
