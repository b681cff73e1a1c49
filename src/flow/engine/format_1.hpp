#pragma once

#include "flow/engine/step_work.hpp"

namespace cjs {

// Completes a flow that was stored in format 1, which knew nothing of content. A step counts as having read a file here
// that has not changed since its job was submitted.
void migrate_flow(Services& services, const Digests& digests, FlowRecord& flow);

}  // namespace cjs
