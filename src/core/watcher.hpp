// The thread that keeps a cluster's link up while it is wanted, and works its gates.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Has the cluster connected, and kept so for a while. Needs the lock.
void want(Core& core, Station& station);

// Waits, without the lock, for the cluster to be reached. Throws LinkError once that has failed.
std::shared_ptr<const Reach> await_reach(Core& core, const std::string& cluster);

// What a command that failed had to say, on one line.
std::string complaint(const Reply& reply);

}  // namespace cjs
