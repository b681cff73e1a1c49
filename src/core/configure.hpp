#pragma once

#include <string>

#include "core/core.hpp"

namespace cjs {

// Reads the configuration if `choice` or its files have changed, and brings the stations into line. After a mistake
// the last good one stays in use. Needs the lock.
void configure(Core& core, const std::string& choice);

}  // namespace cjs
