// What each of sbatch's options does to a job.
#pragma once

#include "job/sbatch_options.hpp"
#include "job/submission.hpp"

namespace cjs {

// The submission has its script, and its name by default. Throws Mistake.
void apply_sbatch_options(SbatchOptions& options, const SubmitContext& context, Submission& submission);

}  // namespace cjs
