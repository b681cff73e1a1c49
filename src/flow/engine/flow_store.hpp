#pragma once

#include <array>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "flow/engine/flow_record.hpp"
#include "store/sqlite.hpp"

namespace cjs {

// Something of a flow's that is still to be removed.
struct Leftover {
  std::string cluster;    // empty: it is here
  std::string directory;  // may be from the spool
};

// Thread-safe. What it writes is on disk when it returns, and what it is told to note, with the next of those.
class FlowStore {
 public:
  explicit FlowStore(const std::string& path);

  // Gives it an id if it has none. `plan` is its plan, encoded. Each of `superseded` is then without intermediates.
  void save_new(FlowRecord& flow, const std::string& plan,
                const std::vector<std::pair<std::int64_t, FlowState>>& superseded);
  // What these steps have made is also remembered for later runs.
  void save(const FlowRecord& flow, const std::set<std::size_t>& steps, const std::vector<Leftover>& leftovers = {});
  // Throws Error if there is none.
  FlowRecord load(std::int64_t id);
  std::vector<FlowStatus> list();  // without their steps
  // The runs of that flow which have stopped, and may still have intermediates.
  std::vector<std::pair<std::int64_t, FlowState>> unfinished(const std::string& source);

  // Sets each step's `made` to its last success in any run.
  void recall(FlowRecord& flow);
  // Files that runs of the flow have put in place here, with their marks.
  StringMap results(const std::string& source);
  void note_result(const std::string& source, const std::string& path, const std::string& mark);

  std::string known_digest(const std::string& path, const std::string& stamp);  // empty if there is none
  void note_digest(const std::string& path, const std::string& stamp, const std::string& digest);
  void save_notes();

  std::vector<Leftover> leftovers();
  void note_leftover(const Leftover& leftover);
  void removed(const Leftover& leftover);
  // Forgets flows that have no intermediates left, and leftovers that could not be removed, from before `time`.
  void forget_before(Seconds time);
  // Forgets what is known of files that no longer exist here, and of the flows that they described.
  void forget_what_has_gone();

 private:
  void write_state(std::int64_t id, const FlowState& state);
  void write_notes();

  std::mutex mutex_;
  Database database_;
  std::mutex notes_mutex_;
  std::map<std::string, std::pair<std::string, std::string>> noted_digests_;
  std::vector<std::array<std::string, 3>> noted_results_;
  std::vector<Leftover> noted_leftovers_;
};

FlowStatus summary_of(const FlowRecord& flow);

}  // namespace cjs
