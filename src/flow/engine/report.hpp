#pragma once

#include "flow/engine/flow_record.hpp"
#include "pbs/server.hpp"

namespace cjs {

// With what the server says of the steps' jobs just now. `hindrance` is why none can be submitted, if so.
FlowStatus status_of(const FlowRecord& flow, const std::string& hindrance, Server& server);

}  // namespace cjs
