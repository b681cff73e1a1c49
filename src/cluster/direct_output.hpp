// qsub -k: output that the script writes in place, where the cluster shares its path (with remote/direct_output.sh).
//
// The wrapper makes the file under a hidden name, and gives it the user's name with ln, which fails if that is taken.
// The hidden name stays until the job has ended, so the output outlives whoever removes or replaces the other.
// The link STREAM.direct in the copy's directory says that a stream went this way.
#pragma once

#include <string>
#include <vector>

#include "link/link.hpp"

namespace cjs {

struct DirectOutput {
  std::string path;
  std::string hidden_path;
  std::vector<std::string> streams;  // "stdout", "stderr", or both if they have one path
};

// What the copy in `directory` is to write in place. Pure.
std::vector<DirectOutput> direct_outputs(const ClusterConfig& cluster, const JobSpec& spec, JobId id,
                                         const std::string& server, const std::string& directory);
// For the wrapper; empty if there are none.
std::string direct_output_script(const Endpoint& endpoint, const JobSpec& spec, std::vector<DirectOutput> outputs);
// Whether the wrapper got the name.
bool was_written_directly(const Endpoint& endpoint, const std::string& directory, const DirectOutput& output);

// Adds the site's words and drops the hidden name. Returns where the output is, or nothing if that is not known.
std::string finish_direct_output(const DirectOutput& output, const std::string& prefix, const std::string& suffix,
                                 const std::string& job_id, std::vector<std::string>& notes);
// For qsub -R.
void remove_direct_output(const DirectOutput& output);

}  // namespace cjs
