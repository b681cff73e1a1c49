// A qsub, sbatch or one of their like, typed inside a job (remote/ask.sh), which is data from a cluster and is held to
// limits.
#pragma once

#include <string>

#include "job/submission.hpp"
#include "pbs/server.hpp"

namespace cjs {

inline constexpr std::size_t kMaxInnerRequestBytes = std::size_t{32} << 20;

struct InnerRequest {
  Invocation invocation;
  std::string script;
};
InnerRequest parse_inner_request(std::string_view bytes);

// What the job knows by the cluster's names.
struct InnerNames {
  std::string mirror;     // where this machine's "/" is there; empty if it runs in place
  std::string remote_id;  // its $PBS_JOBID
  std::string own_id;
  std::string slurm_id;    // Slurm's number for it, which a script sees only in a few cases
  std::string own_number;  // the $SLURM_JOB_ID that it has otherwise
};
// The request as it would have been typed here.
InnerRequest in_our_names(InnerRequest request, const InnerNames& names);

// A home directory is never a job's as a whole, so what a job submitted from there submits gets no more than it did.
void require_same_places(const JobSpec& job, const JobSpec& parent);
// Throws unless all that the job reads or writes on this machine is below `root`, or is where `parent` sends its own
// output. It follows symbolic links as they are now.
void require_confined(const JobSpec& job, const std::string& root, const JobSpec* parent);

}  // namespace cjs
