#pragma once

#include <string>

#include "cjs/job.hpp"

namespace cjs {

// One line of a job's history.
struct Happening {
  Seconds time = 0;
  std::string cluster;  // empty: it concerns the whole job
  std::string words;
};

}  // namespace cjs
