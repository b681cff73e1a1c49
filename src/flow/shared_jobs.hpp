// Reads each script and set of options once, however many steps have them.
#pragma once

#include <map>

#include "flow/plan.hpp"

namespace cjs {

class SharedJobs {
 public:
  SharedJobs(FlowPlan& plan, const SubmitContext& context) : plan_(plan), context_(context) {}

  // Sets the step's `shared` and `commands`. Refuses whatever qsub would.
  void assign(const Step& step, PlannedStep& planned);

 private:
  FlowPlan& plan_;
  const SubmitContext& context_;
  std::map<std::vector<std::string>, int> known_;
};

}  // namespace cjs
