// The queues of all clusters as those of one server, with this user's jobs counted in them.
#pragma once

#include <string>
#include <vector>

#include "pbs/commands.hpp"
#include "pbs/listing.hpp"
#include "pbs/record.hpp"

namespace cjs {

// Whether a row is in QUEUE, QUEUE@SERVER, @SERVER or @CLUSTER; empty if neither a cluster nor one of `jobs` has
// that queue. Throws Error if there is no such server or cluster.
RowFilter destination_filter(PbsCall& call, const std::vector<JobRow>& jobs, const std::string& text);
// Whether the owner is one of USER[@HOST],...
bool is_owned_by(const JobRow& row, const std::string& users);

// qstat -Q and -q
void print_queues(PbsCall& call, const CommandLine& line);
// qstat -B
void print_server(PbsCall& call, const CommandLine& line);

}  // namespace cjs
