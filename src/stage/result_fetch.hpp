// Fetches a job's results, and no more of them than this machine lacks.
#pragma once

#include "stage/merge_survey.hpp"
#include "stage/pieces.hpp"

namespace cjs {

// As fetch_arrivals(). A large file that was renamed or has grown starts from the one here, and a file with several
// names crosses once. A live file that is being rewritten gets a `failure` that is for good.
void fetch_results(const Endpoint& endpoint, const CollectRequest& request, MergeSurvey& survey,
                   const std::vector<Arrival>& removals, const std::vector<Arrival*>& arrivals, Meter& meter);

}  // namespace cjs
