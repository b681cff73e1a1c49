// What a flow has to do when it is started or resumed.
#pragma once

#include "flow/engine/rule.hpp"
#include "flow/engine/step_work.hpp"

namespace cjs {

// Gives each step its last success, and finds where the intermediates of those are. Forced names that no step has are
// refused. `in_use` are the directories of flows that run, and may clear them away.
void recall(Services& services, FlowStore& store, const Digests& digests, FlowRecord& flow,
            const std::vector<std::string>& forced, const std::vector<std::string>& in_use);

// Takes from `before`, which the flow resumes, the steps under way whose results will still be of use. The jobs of the
// others are abandoned. Steps that turn out to be up to date keep their jobs' ids.
void carry_over(Services& services, const Digests& digests, const FlowRecord& before, FlowRecord& flow,
                const std::shared_ptr<const Blueprint>& blueprint);

// Without the makers of intermediates that have gone.
std::vector<StepVerdict> survey(const Digests& digests, const FlowRecord& flow,
                                const std::shared_ptr<const Blueprint>& blueprint);

}  // namespace cjs
