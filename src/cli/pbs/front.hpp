// The PBS-named programs, less their main().
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cjs {

struct Invocation;

// Each returns the exit status.
int qsub_main(const std::vector<std::string>& arguments);
int command_main(const std::string& program, const std::vector<std::string>& arguments);

// What they share: --help, --version, stepping aside for a cluster's own program, and printing a failure.
using FrontBody = int (*)(const std::string& program, const std::vector<std::string>& arguments);
int run_front(const std::string& program, const std::vector<std::string>& arguments, FrontBody body);

// The part of that which Slurm's commands share too. `label` stands between the program's name and a failure.
int run_program(const std::string& program, const std::vector<std::string>& arguments, std::string_view label,
                const std::function<int()>& work);
// Becomes the first program of that name on PATH that is not one of cjs. Returns if there is none.
void step_aside(const std::string& program, std::vector<std::string> arguments);
// Prints what the core answers, and returns its status.
int run_in_core(const std::string& verb, const Invocation& invocation);
// A cluster that has had no job yet has never been asked for its nodes, and another perhaps not for long.
void survey_if_needed();

// Returns only by throwing Error.
[[noreturn]] void replace_process(std::vector<std::string> command);

}  // namespace cjs
