// The programs with Slurm's names, less their main().
#pragma once

#include <string>
#include <vector>

#include "cli/pbs/front.hpp"

namespace cjs {

// Any of them but sbatch. Returns the exit status.
int slurm_command_main(const std::string& program, const std::vector<std::string>& arguments);

// What they share: --version, stepping aside for a cluster's own program, and printing a failure.
int run_slurm_front(const std::string& program, const std::vector<std::string>& arguments, FrontBody body);

}  // namespace cjs
