// What Slurm's commands, sbatch apart, say about themselves.
#pragma once

#include <string>
#include <string_view>

namespace cjs {

std::string slurm_help_of(std::string_view program);

}  // namespace cjs
