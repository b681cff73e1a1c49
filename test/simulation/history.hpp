// One seed's history: a few jobs on a few clusters, first under faults and then in peace until all is settled.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cjs::simulation {

using Tally = std::map<std::string, std::uint64_t>;

// Returns the first promise that was broken, if any. Adds to `tally` how the jobs ended, and the faults that were
// tried.
std::string run_history(std::uint64_t seed, bool tracing, Tally& tally);

}  // namespace cjs::simulation
