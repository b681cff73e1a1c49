// A test double for the engine and the PCs: it drives the real board with a fake clock, from one seed.
#pragma once

#include <algorithm>
#include <catch2/catch.hpp>
#include <functional>
#include <random>
#include <utility>

#include "pipeline/dispatch.hpp"
#include "pipeline/staffing.hpp"

namespace cjs::pipeline {

class SimulatedLab {
 public:
  SimulatedLab(int pcs, unsigned seed) : random(seed) {
    for (int number = 1; number <= pcs; ++number) names.push_back("pc" + std::to_string(number));
    for (const std::string& name : names) switch_on(name);
  }

  static Spec spec_of(std::size_t segments, std::size_t pcs_each) {
    return {.segments = std::vector<Segment>(segments, {.count = pcs_each})};
  }

  RunId start(const Spec& spec, const std::vector<Millis>& costs, int items) {
    const RunId id = std::ssize(costs_) + 1;
    costs_[id] = costs;
    Run& run = board.add_run(id, spec);
    run.pool = names;
    for (int count = 0; count < items; ++count) run.at_home[++last_item_];
    return id;
  }

  void after(Millis delay, std::function<void()> event) { events_.emplace(time + delay, std::move(event)); }

  // What it has finished stays on its disk.
  void switch_off(const std::string& name) {
    board.pc_down(name);
    computing_[name].clear();
    for (auto& [step, phase] : disks_[name]) phase = phase == Phase::computed ? phase : Phase::stopped;
  }

  void switch_on(const std::string& name) {
    if (!board.pcs[name].is_up) board.pc_up(name, disks_[name], time);
  }

  // The core forgets all that is not in its store.
  void crash() {
    for (const std::string& name : names) switch_off(name);
    for (const std::string& name : names) after(static_cast<Millis>(random() % 500), [this, name] { switch_on(name); });
  }

  void finish() {
    const auto is_idle = [](const auto& run) { return run.second.is_idle(); };
    while (settle(), !std::ranges::all_of(board.runs, is_idle)) {
      if (time > 100'000'000) FAIL("no progress");
      if (events_.empty()) after(1000, [] {});
      auto event = events_.extract(events_.begin());
      time = event.key();
      event.mapped()();
    }
  }

  Board board;
  std::mt19937 random;
  std::vector<std::string> names;
  Millis time = 0;
  Millis hop = 100;
  unsigned failing_moves_in_100 = 0;
  std::map<std::string, Millis> slowness;
  std::function<bool(const StepOnPc&)> fails = [](const StepOnPc&) { return false; };

  std::map<ItemId, int> deliveries;
  std::map<RunId, Millis> ends;
  std::set<ItemId> set_aside;
  std::map<std::string, int> computed_on;
  int computations = 0;
  std::size_t most_under_way = 0;

 private:
  void settle() {
    staff(board, time);
    for (auto& [name, pc] : board.pcs) {
      if (!pc.is_up) continue;
      for (auto& [id, part] : pc.parts) part.has_code = true;
      for (const Step& step : std::exchange(pc.to_discard, {})) disks_[name].erase(step);
      while (std::ssize(computing_[name]) < pc.slots && compute_next(name)) {
      }
    }
    for (const Move& move : dispatch(board, time)) {
      check(move);
      after(hop, [this, move] { arrive(move); });
    }
  }

  void check(const Move& move) {
    const Run& run = board.runs.at(move.run);
    const std::size_t segment = move.to ? move.to->step.segment : run.spec.segments.size();
    most_under_way = std::max(most_under_way, run.under_way.size());
    const bool follows = !move.from        ? segment == 0
                         : move.is_retry() ? disks_[move.from->pc].contains(move.from->step)
                                           : move.from->step.segment + 1 == segment &&
                                                 disks_[move.from->pc].at(move.from->step) == Phase::computed;
    if (!follows) FAIL("an item skips or repeats a segment");
    if (!move.to) return;
    const std::vector<std::string>& pinned = run.spec.segments[segment].pinned;
    const Pc& pc = board.pcs.at(move.to->pc);
    if (!pc.is_up || (!pinned.empty() && std::ranges::count(pinned, move.to->pc) == 0)) FAIL("the wrong PC");
    const auto held = std::ranges::count_if(pc.steps, [&](const auto& entry) {
      return entry.first.run == move.run && entry.first.segment == segment && entry.second.phase != Phase::stopped;
    });
    if (static_cast<std::size_t>(held) > (run.spec.buffer + kBeyondBuffer) * static_cast<std::size_t>(pc.slots))
      FAIL("a buffer overflows");
  }

  void arrive(const Move& move) {
    if (random() % 100 < failing_moves_in_100) return board.move_failed(move, static_cast<Fault>(random() % 3), time);
    if (move.to) {
      if (board.pcs.at(move.to->pc).is_up) disks_[move.to->pc][move.to->step] = Phase::queued;
      board.moved(move, time);
    } else if (board.is_current(move)) {
      board.remove_item(move.run, move.item);
      ++deliveries[move.item];
      ends[move.run] = time;
    }
  }

  bool compute_next(const std::string& name) {
    std::optional<Step> next;
    for (const auto& [step, phase] : disks_[name]) {
      if (phase == Phase::queued && !computing_[name].contains(step) && (!next || step.serial < next->serial))
        next = step;
    }
    if (!next) return false;
    const StepOnPc spot{name, *next};
    const Millis took = costs_[next->run][next->segment] * std::max<Millis>(slowness[name], 1);
    computing_[name][*next] = ++computations;
    ++computed_on[name];
    board.began(spot, time);
    after(took, [this, spot, took, turn = computations] {
      std::map<Step, int>& its = computing_[spot.pc];
      if (!its.contains(spot.step) || its[spot.step] != turn) return;
      its.erase(spot.step);
      if (disks_[spot.pc].contains(spot.step)) end_step(spot, took);
    });
    return true;
  }

  void end_step(const StepOnPc& spot, Millis took) {
    const bool failed = fails(spot);
    disks_[spot.pc][spot.step] = failed ? Phase::stopped : Phase::computed;
    if (!failed) return board.computed(spot, took, time);
    if (board.failed(spot) >= board.runs.at(spot.step.run).spec.tries) set_aside.insert(spot.step.item);
  }

  std::multimap<Millis, std::function<void()>> events_;
  std::map<RunId, std::vector<Millis>> costs_;
  std::map<std::string, std::map<Step, Phase>> disks_;
  std::map<std::string, std::map<Step, int>> computing_;
  ItemId last_item_ = 0;
};

}  // namespace cjs::pipeline
