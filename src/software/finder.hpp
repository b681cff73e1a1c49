// Follows a job's script, and the scripts that it runs, to the software that it uses.
#pragma once

#include "software/uses.hpp"

namespace cjs {

// Fills in `uses`. Returns the paths that are named as container images are, unless the script writes any.
std::vector<Mention> follow_script(Uses& uses);

}  // namespace cjs
