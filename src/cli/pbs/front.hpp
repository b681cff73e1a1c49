// The PBS-named programs, less their main().
#pragma once

#include <string>
#include <vector>

namespace cjs {

// Each returns the exit status.
int qsub_main(const std::vector<std::string>& arguments);
int command_main(const std::string& program, const std::vector<std::string>& arguments);

// What they share: --help, --version, stepping aside for a cluster's own program, and printing a failure.
using FrontBody = int (*)(const std::string& program, const std::vector<std::string>& arguments);
int run_front(const std::string& program, const std::vector<std::string>& arguments, FrontBody body);

// Returns only by throwing Error.
[[noreturn]] void replace_process(std::vector<std::string> command);

}  // namespace cjs
