// Slurm's word on jobs. A job that sbatch sent to another cluster has the id "NUMBER;CLUSTER".
#pragma once

#include <string_view>

#include "adapters/replies.hpp"

namespace cjs::adapters {

inline constexpr std::string_view kSqueueFormat = "--format=job|%i|%T|%r|%j";
// With when each is expected to start.
inline constexpr std::string_view kListFormat = "--format=job %S|%i|%T|%r|%j";
inline constexpr std::string_view kSacctFormat = "--format=JobID,State,MaxRSS,JobName";

// From squeue. Below a line "CLUSTER: NAME", ids get that cluster. Estimates need a line "cjs-now SECONDS" first.
Jobs read_squeue(std::string_view output);
// The jobs that sacct knows to have ended.
Jobs read_sacct(std::string_view output);
// The controller's jobs with the memory that they used, and those that only the history knows. Ids are bare numbers.
Jobs with_history(Jobs jobs, const Jobs& history);
EndCause slurm_cause_in(std::string_view site_output);

}  // namespace cjs::adapters
