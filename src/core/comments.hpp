// In plain words: why a job waits, where it runs, how it ended. Each needs the lock.
#pragma once

#include "core/core.hpp"

namespace cjs {

std::string comment_on(Core& core, const Job& job);
std::string state_of_copy(const Core& core, const Job& job, const race::Copy& copy);
std::string state_of_station(const Station& station);

}  // namespace cjs
