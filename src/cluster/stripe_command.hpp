// `cjs stripe` inside a job, on a cluster where nothing is installed.
#pragma once

#include "cluster/copy_files.hpp"

namespace cjs {

// Nothing unless the script names it. Reads the program and its sources from this installation.
std::vector<PackedFile> stripe_command(const CopyPlan& plan);

}  // namespace cjs
