// Where every item of every run is, and what each PC is for. No I/O and no clock.
//
// None of it is stored. An item is safe because its input stays at home until its result is there too, so whatever is
// lost on a PC only sends the item back to the start; and what a PC still has after a restart, or the next night, is
// taken up again when the PC reports it.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipeline/spec.hpp"

namespace cjs::pipeline {

using Millis = std::int64_t;
using RunId = std::int64_t;
using ItemId = std::int64_t;

// A moving average of about the last twenty values.
struct Mean {
  double value = 0;
  int count = 0;
  void add(Millis sample);
};

// One try of one item at one segment: a directory on a PC.
struct Step {
  RunId run = 0;
  ItemId item = 0;
  std::size_t segment = 0;
  std::int64_t serial = 0;
  auto operator<=>(const Step&) const = default;
};

enum class Phase {
  receiving,
  queued,
  computing,
  computed,  // its result waits to go on
  stopped,   // it failed or was interrupted, and its input waits for another try
};

struct StepOnPc {
  std::string pc;
  Step step;
};

struct Move {
  RunId run = 0;
  ItemId item = 0;
  std::int64_t serial = 0;
  std::optional<StepOnPc> from;  // nothing: home
  std::optional<StepOnPc> to;    // nothing: home
  bool is_retry() const { return from && to && from->step.segment == to->step.segment; }
};

struct Item {
  std::size_t next = 0;  // the segment that it needs; one past the last: it only has to come home
  std::optional<StepOnPc> at;
  std::optional<Move> move;
  Millis not_before = 0;
  std::int64_t failures = 0;
  std::set<std::string> failed_on;  // at `next`
};

struct Run {
  Spec spec;
  std::vector<std::string> pool;
  std::set<std::string> unfunded;  // the PCs on which no account would pay for it
  std::map<ItemId, Item> at_home;
  std::map<ItemId, Item> under_way;
  std::vector<Mean> compute;  // by segment
  std::vector<Mean> hop;      // into each segment, and last the one home

  bool is_idle() const { return at_home.empty() && under_way.empty(); }
  // For each segment, how many items it has yet to compute.
  std::vector<std::size_t> remaining() const;
};

// A PC's part in one run.
struct Part {
  std::set<std::size_t> segments;
  bool has_code = false;
  std::map<std::size_t, Mean> compute;
  int faults_in_a_row = 0;  // those that were the PC's, not the item's
  Millis barred_until = 0;
};

struct Pc {
  struct Held {
    Phase phase = Phase::receiving;
    Millis since = 0;
  };

  bool is_up = false;
  bool is_occupied = false;  // by a job that cannot be put back
  bool is_attended = false;  // by a person, lately
  std::int64_t slots = 1;
  Millis last_busy = 0;
  std::map<RunId, Part> parts;
  std::map<Step, Held> steps;
  std::vector<Step> to_discard;  // to be stopped and removed there

  // How long this PC takes for an item, going by the others until it has done one. 0: not known.
  double time_for(RunId id, const Run& run, std::size_t segment) const;
  // How many items it finishes in a millisecond there, with all its slots.
  double rate_for(RunId id, const Run& run, std::size_t segment) const;
  std::int64_t slots_for(const Segment& segment) const { return std::min(segment.cpus, slots); }
};

enum class Fault {
  none,         // it may simply be tried again
  source,       // the file has gone
  destination,  // it cannot be written or started there
};

// Events about a move or step that has been overtaken are ignored.
struct Board {
  std::map<RunId, Run> runs;
  std::map<std::string, Pc> pcs;
  std::int64_t last_serial = 0;

  Run& add_run(RunId id, Spec spec);
  void remove_run(RunId id);
  void remove_item(RunId run, ItemId item);

  // Adopts each step `found` on the PC that is further on than the board knew its item to be.
  void pc_up(const std::string& name, const std::map<Step, Phase>& found, Millis time);
  void pc_down(const std::string& name);
  void bar(const std::string& name, RunId run, Millis time);

  // Makes a move that dispatch() has chosen current. An empty `to` is home.
  Move begin_move(RunId run, ItemId item, const std::string& to, Millis time);
  bool is_current(const Move& move) const;
  // To a PC. A result that has come home is removed instead.
  void moved(const Move& move, Millis time);
  void move_failed(const Move& move, Fault fault, Millis time);

  // Whether it is queued or computing.
  bool awaits(const StepOnPc& spot) const;
  void began(const StepOnPc& spot, Millis time);
  void computed(const StepOnPc& spot, Millis took, Millis time);
  void interrupted(const StepOnPc& spot);
  // Returns the item's failures so far. At the run's `tries`, the item is removed.
  std::int64_t failed(const StepOnPc& spot);

 private:
  Item& item_of(const Step& step) { return runs.at(step.run).under_way.at(step.item); }
  Item& set_out(Run& run, ItemId item);
  void drop(const StepOnPc& spot);
  void end_move(Item& item);
  void send_home(Run& run, ItemId item);
  void count_fault(const std::string& name, RunId run, Millis time);
  bool take_up(const StepOnPc& spot, Phase phase, Millis time);
};

}  // namespace cjs::pipeline
