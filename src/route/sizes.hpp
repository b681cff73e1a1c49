// The size that a request meant at the site that it was written for, and what to ask of each cluster for it.
#pragma once

#include <optional>
#include <string>

#include "route/route.hpp"

namespace cjs {

// Gives chunks that name no CPUs those that they stand for, so that qstat, the bank and a host's slots count them.
void settle_size(const Config& config, JobSpec& job);

// Sets the resources of `request`, which has its queue. Or gives the route of a cluster that would leave the job short.
std::optional<Route> fit_size(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                              const std::optional<Survey>& survey, SiteRequest& request);

// What that queue would give the job, in our words: also what the site adds to chunks that name no CPUs.
Resources size_given(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                     const std::optional<Survey>& survey, const std::string& queue);

}  // namespace cjs
