// The Python and conda environments that a job uses, and its container images. docs/software.md has the behaviour.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "config/config.hpp"

namespace cjs {

// Sets JobSpec::software, and adds to the job's aliases, marks and left_out; so it follows Stager::find_aliases().
// `parents` is the software of the job that submits this one. It reads this machine's files, and for a project that has
// no environment yet it runs uv. Returns warnings for the prompt. Throws Error if the project cannot be installed.
std::vector<std::string> find_software(const Config& config, JobSpec& job, const std::string& parents = "");

// Those of `names` that the job brings along, and so needs of no cluster. Each is a command, or a path that is absolute
// or starts with ~/.
std::vector<std::string> provided_by_software(const JobSpec& job, const std::vector<std::string>& names);

// The job's script as that cluster is to run it. Lines keep their numbers. Pure.
std::string script_with_software(const ClusterConfig& cluster, const JobSpec& job);

}  // namespace cjs
