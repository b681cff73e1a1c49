// Drives the shipped engine as src/daemon/daemon.cpp does: step, commit, then send the commands. It decides nothing.
#pragma once

#include "engine/engine.hpp"
#include "race/packing.hpp"
#include "test/simulation/network.hpp"

namespace cjs::simulation {

class Core {
 public:
  Core(World& world, Referee& referee, MemoryStorage& store, Network& network, Theme theme);

  void limit_uncollected() { rule_.most_uncollected = 1; }

  // False if the engine turned it down, or the core died before it had committed it.
  bool step(const engine::Event& event);
  void configure(const engine::Configured& files);
  Milliseconds next_advance() const;
  void advance();
  // Null while it is away.
  engine::State* state() { return state_.get(); }

  // For the trace of a history that does not come to an end.
  void show_what_is_left() const;

  // Faults.
  void crash(Milliseconds away_for);
  void crash_in_a_step() { dies_in_a_step_ = true; }
  void back_up(bool is_stopped);
  // With `shows`, the files' identity tells the core that they have been put back.
  void restore(bool shows);

 private:
  void start();
  void check_links();
  void show(JobId id) const;

  World& world_;
  Referee& referee_;
  MemoryStorage& store_;
  Network& network_;
  std::unique_ptr<engine::State> state_;
  engine::Configured files_;
  engine::Started next_start_;
  Milliseconds back_at_ = 0;
  Milliseconds longest_nap_;
  race::PackingRule rule_;
  Milliseconds last_advance_ = 0;
  Milliseconds last_change_ = 0;
  std::optional<Milliseconds> posted_advance_;
  int advances_ = 0;
  bool dies_in_a_step_ = false;

  std::optional<MemoryStorage> backup_;
  std::size_t submissions_in_backup_ = 0;
  bool backup_was_stopped_ = false;
};

}  // namespace cjs::simulation
