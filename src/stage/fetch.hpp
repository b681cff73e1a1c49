#pragma once

#include <vector>

#include "stage/arrival.hpp"
#include "stage/pieces.hpp"

namespace cjs {

// Fills each file's `temporary` and each link's `target`, checked, or else sets its `failure`. A large file goes on
// from what its temporary already holds. Nothing is written on the cluster.
void fetch_arrivals(const Endpoint& endpoint, const std::string& directory, const std::vector<Arrival*>& arrivals,
                    Meter& meter);

}  // namespace cjs
