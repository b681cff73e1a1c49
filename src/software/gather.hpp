// Gathers here all that a cluster needs to build an environment without a network.
#pragma once

#include "software/description.hpp"
#include "software/platform.hpp"
#include "software/workshop.hpp"

namespace cjs {

struct Kit {
  StringMap files;  // by their names there: uv, micromamba, wheels, conda's archives, python.tar.gz
  std::vector<std::string> conda_order;   // of those names
  std::vector<std::string> requirements;  // NAME==VERSION of the wheels
  std::vector<std::string> to_try;        // the .dist-info of those that were compiled here
};

// With `is_portable`, for a second try, nothing is taken from this machine that an index has too.
// They throw StageRefused for what cannot be had.
Kit gather_environment(const Tools& tools, const Environment& environment, const Platform& platform, bool is_portable);
// A Python alone, for a cluster that lacks the environment's.
Kit gather_python(const Tools& tools, const Environment& environment, const Platform& platform, bool is_portable);

}  // namespace cjs
