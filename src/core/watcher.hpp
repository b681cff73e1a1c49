// The thread that keeps a cluster's link up while it is wanted, and works its gates.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Has the cluster connected, and kept so for a while. Needs the lock.
void want(Core& core, Station& station);

// Waits, without the lock, for the cluster to be reached. Throws LinkError once that has failed.
std::shared_ptr<const Reach> await_reach(Core& core, const std::string& cluster);
std::shared_ptr<const Reach> await_reach(Core& core, const race::Copy& copy);

// Applies what the cluster has shown of a copy, and gives the job a pause there if the copy has come to nothing.
void observe(Core& core, Station& station, JobTable::Edit& change, Token token, const race::Event& event);

// sh that calls a function of remote/spool.sh.
std::string in_spool(const std::vector<std::string>& words);

// What a command that failed had to say, on one line.
std::string complaint(const Reply& reply);

}  // namespace cjs
