#pragma once

#include "flow/engine/decide.hpp"

namespace cjs {

// With what the server says of the steps' jobs just now.
FlowStatus status_of(const FlowRecord& flow, Server& server);

}  // namespace cjs
