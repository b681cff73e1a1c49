#pragma once

#include "core/core.hpp"

namespace cjs {

// The thread that turns committed changes into action: it wakes jobs, places copies and starts effects.
[[noreturn]] void run_dispatcher(Core& core);

}  // namespace cjs
