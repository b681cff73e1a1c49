#pragma once

#include <string>
#include <vector>

#include "replay/replay.hpp"

namespace cjs::replay {

std::string as_table(const std::vector<Result>& results);
std::string as_csv(const std::vector<Result>& results);

}  // namespace cjs::replay
