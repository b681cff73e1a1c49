// What is known of programs by their names.
#pragma once

#include <string>
#include <vector>

#include "route/shell_scan.hpp"

namespace cjs {

// No cluster is asked for these: they are on every Unix, or are there only on compute nodes.
bool is_taken_for_granted(const std::string& command);
bool is_compiler(const std::string& command);
// After it, commands and libraries may be in view that no look at a login node shows.
bool changes_what_is_installed(const std::string& command, const std::string& first_argument);
// Its arguments are texts, or paths on another machine or in a container.
bool only_mentions_paths(const std::string& command);

// The name in NAME=value; empty for any other word.
std::string assigned_name(const ShellWord& word);
// The words that name programs: the first that is no assignment, and what that starts, as in `time mpirun -n 4 sim`.
std::vector<std::size_t> program_words(const ShellCommand& command);

}  // namespace cjs
