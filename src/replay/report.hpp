#pragma once

#include <string>
#include <vector>

#include "replay/replay.hpp"

namespace cjs::replay {

std::string as_table(const std::vector<Result>& results);
std::string as_csv(const std::vector<Result>& results);
// Of strategies_for_sweeps(), and of the logs with no sweep.
std::string sweeps_table(const std::vector<Result>& results, const Result& without);
// Of one replay in which the sites give estimates, and one in which they do not.
std::string estimates_table(const Result& with_sites, const Result& without);

}  // namespace cjs::replay
