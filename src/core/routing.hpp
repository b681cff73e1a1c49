// The routing decisions, joined to what the stations know. Each needs the lock.
#pragma once

#include "core/core.hpp"
#include "race/placement.hpp"

namespace cjs {

std::vector<Route> current_routes(Core& core, const JobSpec& spec, const std::vector<Need>& needs);
// As current_routes(), less the clusters that have refused this job or that it may not use. Their requests are not
// this job's: ask request_for().
std::vector<Route> routes_of(Core& core, const Job& job);
std::optional<SiteRequest> request_for(Core& core, const JobSpec& spec, const std::string& cluster);

// Connects to the clusters that might take the job, and asks them what is still unknown. Returns whether an answer
// from one that may be reachable is still to come.
bool pursue(Core& core, const std::vector<Route>& routes);

// A queue or node may have been added since the last survey, or left out of it. Returns whether any is to be asked.
bool survey_again(Core& core, const std::vector<Route>& routes, Seconds if_older_than);

// "hamel: why not", a line for each.
std::string reasons_against(const std::vector<Route>& routes);

// One for each cluster of the configuration, in its order. It also counts each station's copies.
std::vector<race::Load> current_loads(Core& core);

}  // namespace cjs
