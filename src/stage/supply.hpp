// What a layer above needs to give a job more than its files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stage/recipe.hpp"
#include "stage/spool.hpp"

namespace cjs {

struct Supply {
  Recipe& recipe;
  PruneGuard& lease;  // lives until the copy has been made
  std::vector<std::string>& notes;
  std::function<bool(const std::string& path)> is_in_copy;
};

// Where such things are prepared here. Each entry of it is touched when it is used.
inline std::string workshop_in(const std::string& state_directory) { return state_directory + "/software"; }
void prune_workshop(const std::string& state_directory, Seconds unused_since);

}  // namespace cjs
