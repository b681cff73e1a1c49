// Which steps of a running flow are to be looked at next. Pure. An event costs only as much as it changes.
//
// A step is looked at once all its makers are done. It may then turn out to need an intermediate that has gone: its
// maker is opened again, and with it all that follows from it, since it may not make the same file twice.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "flow/engine/flow_record.hpp"

namespace cjs {

class Schedule {
 public:
  // The flow must outlive it, and its steps' phases change only through it.
  explicit Schedule(FlowRecord& flow);

  // The step is then the caller's, until it is handed back by one of the next four.
  std::optional<std::size_t> take_ready();
  void put_back(std::size_t step);
  void lacks_inputs(std::size_t step);
  void is_up_to_date(std::size_t step);
  // Also for a step that is under way.
  void update(std::size_t step, StepState state);

  // The step's job was given these paths from the spool of the cluster that it ran on.
  void note_copies(std::size_t step, const std::set<std::string>& paths);

  // Once all are done. A file that was edited meanwhile may have left old results beside new ones, so its readers are
  // looked at again; and if that has been tried, one fails.
  void reconcile();

  std::size_t under_way() const { return under_way_; }  // with those that are taken
  FlowState::Phase final_phase() const;

  std::set<std::size_t> changed;  // since the caller last emptied it

 private:
  void release(std::size_t step);
  void offer(std::size_t step);
  void conclude(std::size_t step);
  void reopen(std::size_t step);

  FlowRecord& flow_;
  std::vector<std::vector<std::size_t>> readers_;  // once for each file
  std::vector<int> unmet_;                         // inputs whose makers are not done
  std::vector<bool> is_taken_;
  std::deque<std::size_t> ready_;  // some may no longer be
  std::size_t under_way_ = 0;
  std::set<std::string> reconciled_;  // files
};

}  // namespace cjs
