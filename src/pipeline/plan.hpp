// How long a run will take. All times are in seconds.
#pragma once

#include <vector>

#include "pipeline/spec.hpp"

namespace cjs::pipeline {

struct Times {
  double allocate = 0;
  double collect = 0;
  std::vector<double> receive;  // these three by segment
  std::vector<double> compute;
  std::vector<double> send;
};

struct Plan {
  std::vector<double> pcs;     // by segment, once they have moved; a PC that serves several counts in parts
  std::vector<double> period;  // by segment: the time between its results
  std::size_t slowest = 0;
  double first = 0;
  double total = 0;
};

// Each PC has `slots`.
Plan predict(const Spec& spec, std::vector<std::string> pool, const Times& times, std::int64_t items,
             std::int64_t slots);

}  // namespace cjs::pipeline
