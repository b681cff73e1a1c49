// Where conda keeps environments on this machine.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// An installation, whose own environment is called base.
bool is_conda_root(const std::string& directory);

// The prefix of the environment with that name, or nothing. `roots` are the installations that the script names.
std::string conda_prefix_named(const std::string& name, std::vector<std::string> roots, const JobSpec& job);

std::string value_or_empty(const StringMap& values, const std::string& name);

}  // namespace cjs
