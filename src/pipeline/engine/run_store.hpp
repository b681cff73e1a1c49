// What must outlive the core: runs, which of their items are done, and what was measured. Not thread-safe.
#pragma once

#include <optional>

#include "pipeline/engine/result_store.hpp"
#include "pipeline/timeline.hpp"

namespace cjs::pipeline {

// These numbers are stored.
enum class RunState { running = 0, watching = 1, finished = 2, cancelled = 3 };
enum class ItemState {
  waiting = 0,
  landing = 1,  // its result is whole, in its arrival directory or already in place
  delivered = 2,
  set_aside = 3,
  unchanged = 4,  // an earlier run's result stands
};

struct RunRecord {
  RunId id = 0;
  std::string file;
  std::string text;
  std::string signature;  // equal for runs of the same commands, whose measured times can be reused
  std::string code;       // the copy of its code
  std::string start;
  std::int64_t umask = 0;
  RunState state = RunState::running;
  Millis started = 0;
  Millis first_result = 0;
  Millis last_result = 0;
  std::string times;  // the means, as words: allocation, each segment's computing, each hop
  std::string recipe;
  std::map<std::string, Millis> used;  // by PC: slots times time
  bool is_settled = false;             // it has ended, and the bank knows all that it used

  bool is_active() const { return state <= RunState::watching; }
};

struct ItemRecord {
  ItemId id = 0;
  std::string name;
  std::string stamp;
  ItemState state = ItemState::waiting;
  std::int64_t failures = 0;
  std::string note;       // the last failure, or why its result has another name
  std::string temporary;  // while landing
  std::int64_t fact = 0;  // from format 1: a stage/manifest.hpp Fact about its earlier result
};

class RunStore {
 public:
  explicit RunStore(const std::string& path);
  void transaction(const std::function<void()>& work) { database_.transaction(work); }

  RunId next_run_id();
  RunId add_run(const RunRecord& run);
  void update_run(const RunRecord& run);
  std::vector<RunRecord> runs();
  std::optional<RunRecord> run(RunId id);
  void settle(RunId id);
  void forget_runs_before(Millis time);

  ResultStore results(const Spec& spec) { return {database_, spec}; }
  std::vector<std::string> outputs() { return ResultStore::outputs(database_); }
  void forget_output(const std::string& output) { ResultStore::forget_output(database_, output); }

  // An item of that name is replaced, so that nothing made from its old content can pass for its result.
  ItemId add_item(RunId run, const std::string& name, const std::string& stamp, std::int64_t fact = 0,
                  ItemState state = ItemState::waiting);
  void update_item(const ItemRecord& item);
  void remove_item(ItemId id);
  ItemRecord item(ItemId id);
  std::optional<ItemRecord> item(RunId run, const std::string& name);
  std::vector<ItemRecord> items(RunId run, ItemState state);
  std::vector<ItemRecord> noted_items(RunId run);
  std::map<ItemState, std::int64_t> counts(RunId run);

  void add_span(RunId run, const Span& span);
  std::vector<Span> spans(RunId run);

  // The PCs that may have something of ours.
  void mark_pc(const std::string& name, bool used);
  std::set<std::string> used_pcs();
  // As last seen. 0: it has never been reached.
  std::int64_t cpus_of(const std::string& pc);
  void set_cpus(const std::string& pc, std::int64_t cpus);

 private:
  std::vector<RunRecord> runs_where(const std::string& condition, Database::Values values);
  std::vector<ItemRecord> items_where(const std::string& condition, Database::Values values);

  Database database_;
};

}  // namespace cjs::pipeline
