// What qsub and sbatch share.
#pragma once

#include <string>

#include "client/client.hpp"

namespace cjs {

SubmitContext context_here();
Accepted hand_in(const std::string& program, const Submission& submission);

}  // namespace cjs
