// One seed's history: a few jobs on a few clusters, first under faults and then in peace until all is settled.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "test/simulation/driver.hpp"

namespace cjs::simulation {

using Tally = std::map<std::string, std::uint64_t>;

struct History {
  std::size_t jobs = 0;
  std::map<Promise, std::string> broken;
};

// Adds to `tally` how the jobs ended, and how often each fault was tried.
History run_history(std::uint64_t seed, JobStore& store, Without without, bool tracing, Tally& tally);

}  // namespace cjs::simulation
