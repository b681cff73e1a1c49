#pragma once

#include <string>

#include "core/core.hpp"

namespace cjs {

// Reads the configuration if `choice` or its files have changed, and brings the stations into line. After a mistake
// the last good one stays in use. Needs the lock.
void configure(Core& core, const std::string& choice);

// Stations that have left the configuration: closes the links of those with nothing left to do, and lets a new entry of
// the same name take the copies of one that cannot be reached. Needs the lock.
void see_to_former_stations(Core& core);

}  // namespace cjs
