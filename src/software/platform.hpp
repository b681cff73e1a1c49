// Which packages run on a cluster. Pure.
#pragma once

#include <string>

#include "software/description.hpp"

namespace cjs {

struct Platform {
  std::string machine;  // as `uname -m`
  int glibc = 0;        // the N of 2.N; 0: it has another C library
};

// "x86_64 with glibc 2.28"
std::string to_string(const Platform& platform);

// By its tags. One that was compiled here promises nothing, and has to be tried.
bool fits(const PythonPackage& package, const Platform& platform);
bool is_compiled_here(const PythonPackage& package);
// Whether these very builds of its conda packages do.
bool conda_packages_fit(const Environment& environment, const Platform& platform);
// What rules the environment out there, as far as can be told without asking an index. Empty if nothing does.
std::string obstacle_to(const Environment& environment, const Platform& platform);

// For uv's --python-platform, and micromamba's --platform.
std::string uv_platform(const Platform& platform);
std::string conda_platform(const Platform& platform);

}  // namespace cjs
