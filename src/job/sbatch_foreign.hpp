// What sbatch makes of #PBS and #BSUB lines.
#pragma once

#include <string>
#include <vector>

#include "job/command_line.hpp"

namespace cjs {

struct ForeignOptions {
  std::vector<Option> options;        // sbatch's own, and "--umask"
  std::vector<std::string> warnings;  // about what sbatch passes over in silence
};

// Throws Mistake.
ForeignOptions read_foreign_options(std::string_view script, const std::string& name);

}  // namespace cjs
