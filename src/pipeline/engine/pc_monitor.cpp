#include "pipeline/engine/pc_monitor.hpp"

#include <algorithm>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/staffing.hpp"

namespace cjs::pipeline {
namespace {

constexpr Millis kCheckEvery = 500;
constexpr Millis kRestAfterError = 2000;
constexpr Millis kLookForPersonEvery = 2000;
constexpr double kQuickestLook = 20;
constexpr double kSlowestLook = 1000;

// Lets go of a lock for a while.
class Released {
 public:
  explicit Released(Guard& lock) : lock_(lock) { lock_.unlock(); }
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() { lock_.lock(); }

 private:
  Guard& lock_;
};

}  // namespace

class PcMonitor {
 public:
  PcMonitor(Engine& engine, const std::string& name)
      : engine_(engine),
        lock_(engine.mutex, std::defer_lock),
        board_(engine.board),
        name_(name),
        pc_(board_.pcs.at(name)),
        status_(engine.pc_status.at(name)) {
    attempt("pipelines", [&] { is_used_ = engine_.store.used_pcs().contains(name_); });
  }

  // These three need the engine's lock.
  Millis next_turn() const { return has_work_now() ? 0 : std::min(next_check_, next_look()); }
  bool is_connected() const { return remote_ != nullptr; }
  bool needs_code() const { return run_without_code().has_value(); }

  // Does what is due; code is installed only if `may_install`. False once the PC needs no more looking after.
  bool take_turn(bool may_install) {
    const std::lock_guard locked(lock_);
    if (!is_used_ && wall_clock() >= next_check_ && !is_wanted()) {
      go_down("");
      return false;
    }
    try {
      work(may_install);
    } catch (const std::exception& error) {
      go_down(error.what());
      next_check_ = wall_clock() + kRestAfterError;
    }
    return true;
  }

 private:
  template <class Work>
  auto released(const Work& work) {
    const Released meanwhile(lock_);
    return work();
  }

  bool is_wanted() const {
    return std::ranges::any_of(
        board_.runs, [&](const auto& run) { return std::ranges::count(engine_.pcs_of(run.first), name_) > 0; });
  }

  std::optional<RunId> run_without_code() const {
    for (const auto& [id, part] : pc_.parts) {
      if (!part.segments.empty() && !part.has_code && part.barred_until <= wall_clock()) return id;
    }
    return std::nullopt;
  }

  HostUse use() const {
    using enum HostUse;
    const Lending state = lending(board_, pc_, wall_clock());
    if (state == Lending::working || (state == Lending::waiting && use_ == taken)) return taken;
    return state == Lending::free ? free : rerunnable_only;
  }

  bool has_work_now() const { return remote_ && (!pc_.to_discard.empty() || use() != use_ || run_without_code()); }

  void work(bool may_install) {
    const bool is_check_due = wall_clock() >= next_check_;
    if (is_check_due) check();
    if (!remote_) return;
    if (is_check_due || use() != use_) lend(use());
    if (wall_clock() >= next_look()) look();
    if (const auto to_discard = std::exchange(pc_.to_discard, {}); !to_discard.empty())
      released([&] { remote_->discard(to_discard); });
    if (const auto id = run_without_code(); id && may_install) install_code(*id);
    if (is_check_due) clear_up();
  }

  // Empty if it may be used.
  std::string objection(const Config& config) const {
    const ClusterConfig* cluster = config.find(name_);
    if (cluster == nullptr || traits_of(*cluster).has_queue) return "it is no longer a host in the configuration";
    return open_for(*cluster, now()) == 0 ? "its window is closed" : "";
  }

  void check() {
    next_check_ = wall_clock() + kCheckEvery;
    const auto config = engine_.services.config();
    if (const std::string reason = objection(*config); !reason.empty()) {
      const auto remote = remote_;
      if (config->find(name_) != nullptr) engine_.add_unfinished_use(name_, 0);
      go_down(reason);
      // One that is missing from the configuration may be back in a moment, and its steps are then taken up.
      if (config->find(name_) == nullptr) {
        is_used_ = false;
      } else if (remote) {
        released([&] { remote->stop_all(); });
      }
      return;
    }
    if (remote_ && (!remote_->is_linked() || *remote_->endpoint().config != *config->find(name_)))
      go_down("connecting");
    if (!remote_) connect();
  }

  void connect() {
    const Millis began = wall_clock();
    const auto remote =
        released([&] { return std::make_shared<const RemotePc>(engine_.services.endpoint(name_), engine_.owner); });
    PcContents contents = released([&] { return remote->list_contents(); });
    for (const auto& [step, origin] : contents.origins) {
      if (is_made_from(step, origin)) continue;
      contents.steps.erase(step);
      contents.to_discard.push_back(step);
    }
    engine_.store.set_cpus(name_, remote->cpus());
    pc_.slots = remote->slots();
    const PcReport seen = released([&] { return remote->look_at({}); });
    lend(use_);
    login_took_ = wall_clock() - began;
    code_ = contents.code;
    status_ = {remote_ = remote, ""};
    note_person(seen);
    board_.pc_up(name_, contents.steps, wall_clock());
    pc_.to_discard.insert(pc_.to_discard.end(), contents.to_discard.begin(), contents.to_discard.end());
    engine_.poke();
  }

  bool is_made_from(const Step& step, const std::string& origin) const {
    const auto run = board_.runs.find(step.run);
    if (run == board_.runs.end()) return false;
    if (!run->second.at_home.contains(step.item) && !run->second.under_way.contains(step.item)) return false;
    return origin == origin_of(engine_.active.at(step.run).record, engine_.store.item(step.item));
  }

  void go_down(const std::string& reason) {
    status_ = {nullptr, reason};
    if (!std::exchange(remote_, nullptr)) return;
    if (!reason.empty()) log_line("pipelines leave " + name_ + ": " + reason);
    board_.pc_down(name_);
    attempt(name_, [&] { lend(HostUse::free); });
    engine_.poke();
  }

  void lend(HostUse use) {
    use_ = use;
    const bool is_occupied = engine_.services.use_host(name_, use) > 0;
    if (std::exchange(pc_.is_occupied, is_occupied) != is_occupied) engine_.poke();
  }

  bool watches_for_person() const {
    const auto expects_items = [&](const auto& entry) {
      return !board_.runs.at(entry.first).is_idle() && !entry.second.segments.empty();
    };
    return pc_.is_attended ||
           (idle_time_of(*remote_->endpoint().config) > 0 && std::ranges::any_of(pc_.parts, expects_items));
  }

  void note_person(const PcReport& seen) {
    status_.person = seen.person;
    status_.idle_at = wall_clock() + seen.idle_in;
    const bool is_attended = !seen.person.empty();
    if (std::exchange(pc_.is_attended, is_attended) != is_attended) engine_.poke();
  }

  // Often when an item is about to end, and seldom when it has just begun or is long overdue.
  Millis next_look() const {
    std::optional<double> pause;
    bool is_any_computing = false;
    for (const auto& [step, held] : pc_.steps) {
      is_any_computing = is_any_computing || held.phase == Phase::computing;
    }
    for (const auto& [step, held] : pc_.steps) {
      if (held.phase != Phase::computing && held.phase != Phase::queued) continue;
      // One that has been seen to wait for a slot does so until another ends.
      if (held.phase == Phase::queued && is_any_computing && held.since < last_look_) continue;
      const double usual = pc_.time_for(step.run, board_.runs.at(step.run), step.segment);
      const double left = usual - static_cast<double>(last_look_ - held.since);
      const double its = left > 0 ? std::min(left / 2, usual / 4) : -left / 10;
      pause = std::min(pause.value_or(its), held.phase == Phase::queued ? std::min(its, 5 * kQuickestLook) : its);
    }
    if (!pause && remote_ && watches_for_person()) return last_look_ + kLookForPersonEvery;
    return pause ? last_look_ + static_cast<Millis>(std::clamp(*pause, kQuickestLook, kSlowestLook)) : INT64_MAX;
  }

  void look() {
    std::vector<Step> steps;
    for (const auto& [step, held] : pc_.steps) {
      if (board_.awaits({name_, step})) steps.push_back(step);
    }
    const PcReport seen = released([&] { return remote_->look_at(steps); });
    last_look_ = wall_clock();
    note_person(seen);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      if (const StepOnPc spot{name_, steps[index]}; board_.awaits(spot)) record(spot, seen.steps[index]);
    }
  }

  void record(const StepOnPc& spot, const StepReport& seen) {
    const Millis time = last_look_ - seen.ago;
    engine_.add_use(spot, seen.took);
    switch (seen.state) {
      case StepReport::State::queued:
        return;
      case StepReport::State::computing:
        if (pc_.steps.at(spot.step).phase == Phase::computing) return;
        board_.began(spot, time);
        break;
      case StepReport::State::computed:
        engine_.add_span(spot.step.run, {name_, spot.step.segment, Activity::compute, time - seen.took, time});
        board_.computed(spot, seen.took, time);
        break;
      case StepReport::State::interrupted:
        board_.interrupted(spot);
        break;
      case StepReport::State::failed:
        record_failure(spot, seen);
    }
    engine_.poke();
  }

  void record_failure(const StepOnPc& spot, const StepReport& seen) {
    const Spec& spec = board_.runs.at(spot.step.run).spec;
    ItemRecord item = engine_.store.item(spot.step.item);
    item.note = spec.segments[spot.step.segment].name + " on " + name_ + ": " + seen.failure;
    if (++item.failures >= spec.tries) item.state = ItemState::set_aside;
    engine_.store.transaction([&] {
      engine_.store.update_item(item);
      engine_.store.results(spec).set_log(item.name, seen.log);
    });
    engine_.note_trouble(spot.step.run, item.name + ": " + replace_all(item.note, "\n", "; "));
    board_.failed(spot);
  }

  void install_code(RunId id) {
    if (!is_used_) engine_.store.mark_pc(name_, true);
    is_used_ = true;
    code_.insert(id);
    const RunRecord record = engine_.active.at(id).record;
    const auto config = engine_.services.config();
    const Millis began = wall_clock() - std::exchange(login_took_, 0);
    const Progress progress = [&](std::int64_t, std::int64_t) {
      const Guard lock(engine_.mutex);
      if (!board_.runs.contains(id) || !objection(*engine_.services.config()).empty()) throw LinkError("given up");
    };
    try {
      released([&] { remote_->install_code(engine_.services.stager(), *config, record, progress); });
      if (!board_.runs.contains(id)) return;
      pc_.parts[id].has_code = true;
      engine_.active.at(id).allocate.add(wall_clock() - began);
    } catch (const LinkError&) {
      throw;
    } catch (const Error& error) {
      engine_.note_trouble(id, name_ + ": " + error.what());
      board_.bar(name_, id, wall_clock());
    }
    engine_.poke();
  }

  void clear_up() {
    for (const RunId id : std::set(code_)) {
      if (board_.runs.contains(id) || !pc_.to_discard.empty()) continue;
      released([&] { remote_->remove_code(id); });
      code_.erase(id);
    }
    if (!is_used_ || !code_.empty() || !pc_.to_discard.empty() || is_wanted()) return;
    const Seconds lifetime = engine_.services.config()->cache_lifetime;
    released([&] { attempt(name_, [&] { engine_.services.stager().prune_cache(remote_->endpoint(), lifetime); }); });
    engine_.store.mark_pc(name_, false);
    is_used_ = false;
  }

  Engine& engine_;
  Guard lock_;
  Board& board_;
  const std::string name_;
  Pc& pc_;
  PcStatus& status_;
  std::shared_ptr<const RemotePc> remote_;
  std::set<RunId> code_;  // the runs whose code may be there
  bool is_used_ = false;
  HostUse use_ = HostUse::free;
  Millis login_took_ = 0;
  Millis last_look_ = 0;
  Millis next_check_ = 0;
};

void PcMonitors::add(const std::string& name) {
  pcs_[name] = {std::make_shared<PcMonitor>(engine_, name)};
  wake();
}

void PcMonitors::run_forever() {
  constexpr Millis kLongestSleep = 3'600'000;
  constexpr Millis kShortestSleep = 5;  // with hundreds of PCs, one pass then starts several turns
  for (Guard lock(engine_.mutex);;) {
    const Millis time = wall_clock();
    next_wake_ = time + kLongestSleep;
    for (const auto& pc : pcs_) {
      if (pc.second.is_busy) continue;
      Millis due = pc.second.monitor->next_turn();
      if (due <= time) {
        if (attempt(pc.first, [&] { start_turn(pc.first); }).empty()) continue;
        due = time + kRestAfterError;
      }
      next_wake_ = std::min(next_wake_, std::max(due, time + kShortestSleep));
    }
    changed_.wait_for(lock, std::chrono::milliseconds(next_wake_ - time));
  }
}

void PcMonitors::start_turn(const std::string& name) {
  Entry& pc = pcs_.at(name);
  const bool installs = pc.monitor->is_connected() && pc.monitor->needs_code();
  TaskQueue& queue = installs ? installs_ : pc.monitor->is_connected() ? checks_ : logins_;
  queue.post([this, name, installs, monitor = pc.monitor] {
    bool goes_on = true;
    attempt(name, [&] { goes_on = monitor->take_turn(installs); });
    const Guard lock(engine_.mutex);
    if (goes_on) {
      pcs_.at(name).is_busy = false;
      if (monitor->next_turn() < next_wake_) wake();
    } else {
      pcs_.erase(name);
      engine_.pc_status.erase(name);
    }
  });
  pc.is_busy = true;
}

}  // namespace cjs::pipeline
