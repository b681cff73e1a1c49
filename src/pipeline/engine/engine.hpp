// Runs pipelines inside the core: the board, and the threads that make it true.
//
// One thread decides (engine.cpp). Bounded queues of tasks look after the PCs (pc_monitor.cpp), move the files
// (item_transfer.cpp), put results in place (delivery.cpp) and scan input directories. None holds the lock while it
// waits for a PC or a transfer. Like the core, an engine is never destroyed.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "extension/extension.hpp"
#include "pipeline/engine/delivery.hpp"
#include "pipeline/engine/pc_monitor.hpp"
#include "pipeline/engine/remote_pc.hpp"
#include "pipeline/engine/replaced.hpp"

namespace cjs::pipeline {

using Guard = std::unique_lock<std::mutex>;

Millis wall_clock();

struct Measured {
  Mean allocate;
  std::vector<Mean> compute;
  std::vector<Mean> hop;
};
Measured parse_times(const std::string& times, std::size_t segments);

// What an active run has besides its place on the board.
struct ActiveRun {
  RunRecord record;
  Mean allocate;
  std::vector<Span> unsaved_spans;
  std::size_t spans = 0;
  std::deque<Millis> recent_results;
  std::map<std::size_t, std::string> methods;  // by segment: how its last item came
  std::int64_t landings = 0;
  std::string trouble;
  Millis troubled = 0;
  StringMap offered;     // a watching run's inputs at the last scan
  Millis next_scan = 0;  // by the steady clock
  bool is_scanning = false;
  bool has_watched = false;  // so some of its items have not been compared with their earlier results
  std::string why_unfunded;
};

// Of a run that the bank has yet to hear the last of.
struct Bill {
  Millis due = 0;  // by the steady clock
  bool is_under_way = false;
  bool was_tried = false;  // since the run ended
};

struct PcStatus {
  std::shared_ptr<const RemotePc> remote;  // while it is up
  std::string trouble;                     // why it is not
  std::string person;                      // how one was noticed there, while it is left to them
  Millis idle_at = 0;                      // when that ends, unless they are active again
};

struct Engine {
  explicit Engine(Services& core);
  // Starts its threads, and goes on with the runs that are in the store.
  void resume();
  static std::string store_path();

  // These need no lock.
  Services& services;
  const std::string directory;
  Mover mover;
  ReplacedResults replaced;
  std::mutex starting;  // held while a run is started, and taken before the other

  std::mutex mutex;
  RunStore store;
  const std::string owner;  // its store_mark()
  Board board;
  std::map<RunId, ActiveRun> active;
  std::map<std::string, PcStatus> pc_status;
  std::condition_variable decided;
  std::vector<PendingResult> pending_results;
  std::map<RunId, Bill> bills;

  // Whether a run has ended, its output is clear of our temporary files, and the bank has been tried.
  bool is_over(RunId id) const;
  // Of runs that have ended.
  bool has_late_results() const;
  // The board has changed.
  void poke();
  void activate(const RunRecord& record);
  void end_run(RunId id, RunState state);
  // Adds the files that are new or have changed. False if some must be offered again later.
  bool offer(RunId id, const StringMap& inputs);
  // These four do nothing once the run has ended.
  void add_use(const StepOnPc& spot, Millis took);
  void add_span(RunId id, const Span& span);
  void note_trouble(RunId id, const std::string& trouble);
  void save(RunId id);

  // Counts the time of the steps that are about to be cut off there: those of one run, or with 0 all.
  void add_unfinished_use(const std::string& pc, RunId id);

  // The PCs that a run may use.
  std::vector<std::string> pcs_of(RunId id) const;

 private:
  [[noreturn]] void decide_forever();
  void decide();
  void monitor(const std::string& name);
  void start_delivery();
  void start_scans();
  void start_billing();
  void scan(RunId id);

  bool is_poked_ = false;
  bool is_delivering_ = false;
  std::set<RunId> delivering_;
  std::condition_variable poked_;
  PcMonitors monitors_{*this};
  TaskQueue transfers_{64};
  TaskQueue disk_work_{8};
  TaskQueue billing_{4};
};

// It blocks, and is called without the lock.
void transfer_item(Engine& engine, const Move& move);

}  // namespace cjs::pipeline
