// The PBS-named programs, less their main().
#pragma once

#include <string>
#include <vector>

namespace cjs {

// Each returns the exit status.
int qsub_main(char** argv);
int command_main(const char* program, char** argv);

// What they share: --help, --version, stepping aside for a cluster's own program, and printing a failure.
using FrontBody = int (*)(const std::string& program, const std::vector<std::string>& arguments);
int run_front(const std::string& program, char** argv, FrontBody body);

// Returns only by throwing Error.
[[noreturn]] void replace_process(std::vector<std::string> command);

}  // namespace cjs
