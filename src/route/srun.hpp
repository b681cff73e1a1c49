// srun and the other commands that cjs itself gives a job, and what a script does with them. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// Those that are on the job's PATH on every kind of cluster, so that none of them is a need.
std::vector<std::string> provided_commands(const JobSpec& job);

// Why a #SBATCH job can run only under Slurm, if its script shows that: "line 12: only Slurm has srun --multi-prog".
std::optional<std::string> srun_needs_slurm(const JobSpec& job);

// srun's options for remote/commands.sh: " NAME:LETTER:TAKES:PORTABLE" for each.
std::string srun_options_for_shell();

// Whether the script plainly puts the site's commands before ours, or takes ours off its PATH.
bool hides_provided_commands(const std::string& script);
// The script, with its launchers leading to ours where PATH would not. Lines keep their numbers.
std::string with_provided_commands(const JobSpec& job, const std::string& script);

}  // namespace cjs
