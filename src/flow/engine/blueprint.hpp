// A plan, with what follows from it for many steps at once.
#pragma once

#include <map>
#include <mutex>
#include <unordered_set>

#include "flow/engine/flow_record.hpp"

namespace cjs {

// Thread-safe.
class Blueprint {
 public:
  explicit Blueprint(std::shared_ptr<const FlowPlan> shared) : shared_(std::move(shared)) {}

  const FlowPlan& plan() const { return *shared_; }
  const std::string& directory() const { return shared_->description.directory; }

  // Without its inputs.
  Causes recipe_of(const PlannedStep& step) const;
  // The paths in the flow's directory that its script plainly reads or runs, and does not write.
  std::vector<std::string> read_by(const PlannedStep& step) const;

  // Whether the step sees a path only if it is one of its inputs: the flow's outputs, and its other items.
  bool hides(const PlannedStep& step, const std::string& path) const;
  // For JobSpec::left_out. It looks at this machine's files, once for a family.
  std::vector<std::string> left_out_for(const PlannedStep& step) const;

 private:
  struct Script {
    std::string digest;
    std::string options;
    std::vector<std::string> reads;
  };
  using Paths = std::unordered_set<std::string>;

  const Script& script_for(const PlannedStep& step) const;
  void find_hidden() const;
  std::vector<std::string> find_left_out(const PlannedStep& step) const;

  const std::shared_ptr<const FlowPlan> shared_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int, int>, Script> scripts_;
  mutable std::map<std::string, std::vector<std::string>> left_out_;  // by family; "" for those without items
  mutable std::once_flag hidden_found_;
  mutable Paths hidden_;
  mutable std::map<std::string, Paths> items_;  // by family
};

}  // namespace cjs
