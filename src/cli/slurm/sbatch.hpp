#pragma once

#include <string>
#include <vector>

namespace cjs {

// Returns the exit status.
int sbatch_main(const std::vector<std::string>& arguments);

}  // namespace cjs
