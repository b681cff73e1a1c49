// Which jobs may share allocations and directories, and what their runner asks for. Pure.
#pragma once

#include "model/job.hpp"

namespace cjs {

// As far as its script and its own word go.
Packing packing_of(const JobSpec& job);
// Whether a longer allocation of the same request can stand in for the job's own.
bool has_packable_request(const JobSpec& job);
// Whether one of twice the size can stand in for two.
bool can_widen(const JobSpec& job);
bool can_bundle(const JobSpec& array);

JobSpec runner_spec(const Job& job, std::int64_t slots, Seconds walltime);

// The name of the backlog in which the job waits, whenever it does.
std::string backlog_name(const Job& job);
std::string pack_of(const std::string& backlog);

}  // namespace cjs
