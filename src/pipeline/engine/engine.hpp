// Runs pipelines inside the core: the board, and the threads that make it true.
//
// One thread decides (engine.cpp). Bounded queues of tasks look after the PCs (pc_monitor.cpp), move the files
// (item_transfer.cpp) and scan input directories. None holds the lock while it waits for a PC or a transfer. Like the
// core, an engine is never destroyed.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "extension/extension.hpp"
#include "pipeline/engine/pc_monitor.hpp"
#include "pipeline/engine/remote_pc.hpp"
#include "stage/named_locks.hpp"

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
};

// The result of an item that is `landing`. It is counted in `landings` while its run is active.
struct PendingResult {
  RunRecord run;
  Spec spec;
  ItemRecord item;
  Millis not_before = 0;  // by the steady clock
};

struct PcStatus {
  std::shared_ptr<const RemotePc> remote;  // while it is up
  std::string trouble;                     // why it is not
};

struct Engine {
  explicit Engine(Services& core);
  // Starts its threads, and goes on with the runs that are in the store.
  void resume();
  static std::string store_path();

  // These need no lock.
  Services& services;
  const std::string directory;
  const std::shared_ptr<Link> home_link;
  Mover mover;
  NamedLocks deliveries;

  std::mutex mutex;
  RunStore store;
  const std::string owner;  // its store_mark()
  Board board;
  std::map<RunId, ActiveRun> active;
  std::map<std::string, PcStatus> pc_status;
  std::condition_variable decided;
  std::vector<PendingResult> pending_results;

  // The board has changed.
  void poke();
  void activate(const RunRecord& record);
  void end_run(RunId id, RunState state);
  // Adds the files that are new or have changed. False if some must be offered again later.
  bool offer(RunId id, const StringMap& inputs);
  // These three do nothing once the run has ended.
  void add_span(RunId id, const Span& span);
  void note_trouble(RunId id, const std::string& trouble);
  void save(RunId id);

  // The PCs that a run may use.
  std::set<std::string> pcs_of(RunId id) const;

 private:
  [[noreturn]] void decide_forever();
  void decide();
  void monitor(const std::string& name);
  void start_disk_work();
  void scan(RunId id);

  bool is_poked_ = false;
  std::condition_variable poked_;
  PcMonitors monitors_{*this};
  TaskQueue transfers_{64};
  TaskQueue disk_work_{8};
};

// These two block, and are called without the lock.
void transfer_item(Engine& engine, const Move& move);
// Puts the result in place. If that fails, it goes into `pending_results` for a later try.
void land(Engine& engine, PendingResult result);

// As the user would make them: the core's own umask is private.
void make_directories(const std::string& path, std::int64_t umask);

}  // namespace cjs::pipeline
