// The options that describe a job, for qsub, directives and qalter alike.
#pragma once

#include <string>
#include <vector>

#include "job/command_line.hpp"
#include "job/submission.hpp"

namespace cjs {

const Grammar& qsub_grammar();
// The same, less what cannot change after submission, and with a value for -h.
const Grammar& qalter_grammar();
// A line for each, for --help.
std::string describe_job_options(bool only_alterable);

// Takes the lists of -l and -W apart, into options named "-l walltime" and "-W depend". Throws Mistake.
std::vector<Option> itemize(const std::vector<Option>& options);

// What the itemized options show the job to be written for, if they do.
std::optional<Dialect> dialect_of_options(const std::vector<Option>& options);

enum class Occasion { submit, alter };

// Applies itemized options: those of directives, then the command line's. A value that is overridden is not looked
// at. Throws Mistake.
void apply_job_options(const std::vector<Option>& options, const SubmitContext& context, Occasion occasion,
                       Submission& submission);

}  // namespace cjs
