#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "flow/engine/decide.hpp"
#include "store/sqlite.hpp"

namespace cjs {

// A directory of intermediates that is still to be removed from a cluster's spool.
struct Leftover {
  std::string cluster;
  std::string directory;
};

// Thread-safe. What it writes is on disk when it returns.
class FlowStore {
 public:
  explicit FlowStore(const std::string& path);

  void add(FlowRecord& flow);  // gives it its id
  void save(const FlowRecord& flow, const std::vector<std::size_t>& steps, const std::vector<Leftover>& leftovers = {});
  void save_whole(const FlowRecord& flow);
  // Throws Error if there is none.
  FlowRecord load(std::int64_t id);
  std::vector<FlowStatus> list();  // without their steps
  std::vector<Leftover> leftovers();
  void removed(const Leftover& leftover);
  // Forgets flows that have no intermediates left, and leftovers that could not be removed, from before `time`.
  void forget_before(Seconds time);

 private:
  void write(const FlowRecord& flow, const std::vector<std::size_t>& steps);
  void write_whole(const FlowRecord& flow);

  std::mutex mutex_;
  Database database_;
};

FlowStatus summary_of(const FlowRecord& flow);

}  // namespace cjs
