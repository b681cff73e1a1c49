// A project that has a lock or requirements file, but no environment that matches it, gets one in the workshop.
// From there on it is an environment like any other. These throw StageRefused, with `place` and uv's words.
#pragma once

#include "software/commands.hpp"
#include "software/description.hpp"
#include "software/workshop.hpp"

namespace cjs {

// The nearest directory with a pyproject.toml, or nothing.
std::string project_above(const std::string& directory);

// The same for the same commands and requirements.
std::string recipe_of(const std::string& project, const UvCommand& command);
std::string recipe_of(const std::string& python, const std::vector<InstallCommand>& installs);

// They return the environment's prefix.
std::string sync_project(Tools tools, const std::string& project, const UvCommand& command, const std::string& place);
std::string make_environment(Tools tools, const std::string& python, const std::vector<InstallCommand>& installs,
                             const std::string& place);

bool would_change_nothing(Tools tools, const Environment& environment, InstallCommand install);

}  // namespace cjs
