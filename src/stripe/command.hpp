// `cjs stripe`, the same at home and inside a job.
#pragma once

#include "stripe/arguments.hpp"

namespace cjs::stripe {

inline const std::string command_summary = "Keep large results on several storage servers at once";
std::vector<std::string> subcommand_names();

// Given the words after "stripe". Says what went wrong, and returns the exit status.
int run_command(const std::vector<std::string>& words, const ServerSource& configured);

}  // namespace cjs::stripe
