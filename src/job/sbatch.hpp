// sbatch's command line and script as one value, and what sbatch says.
#pragma once

#include <string>
#include <vector>

#include "cjs/error.hpp"
#include "job/command_line.hpp"
#include "job/submission.hpp"

namespace cjs {

// Throws Error with the whole text for standard error, without a last newline, and Slurm's exit status.
// With --help, --usage or --version it reads no script, and only `sbatch_options` is set.
Submission parse_sbatch(const std::vector<std::string>& arguments, const SubmitContext& context);

// For qsub, whose `submission` has the script in `path`: applies its #SBATCH lines, and the name given with -N if any.
// With no such lines the job keeps its dialect. Throws Mistake.
void apply_sbatch_lines(const std::string& path, const Option* name, const SubmitContext& context,
                        Submission& submission);

// "Submitted batch job 993\n", or less with --parsable or --quiet.
std::string submitted_text(const JobSpec& job, JobId id);
// The core's refusal, which is in OpenPBS's words, in Slurm's: "Invalid partition name specified", then the causes.
std::string slurm_refusal(const Error& error);
std::string sbatch_help();

}  // namespace cjs
