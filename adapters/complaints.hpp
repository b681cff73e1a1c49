// What the answer to a submission means. Only a scheduler's own messages are recognised, each from the start of its
// line: a site's hook or wrapper may use any of their words in another sense.
#pragma once

#include <string>
#include <string_view>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

// Each gives `complaint` unless it recognises a line.
SubmitResult::Kind pbs_complaint(std::string_view output);
SubmitResult::Kind slurm_complaint(std::string_view output);
SubmitResult::Kind nqs_complaint(std::string_view output);

// `id` is the job id that the reply names, if any, and `recognised` what one of the above made of it.
SubmitResult judge_submission(const Reply& reply, const std::string& id,
                              SubmitResult::Kind recognised = SubmitResult::Kind::complaint);

}  // namespace cjs::adapters
