// What the admin's commands ask of the core.
#pragma once

#include <string>
#include <vector>

#include "admin/status_view.hpp"
#include "client/client.hpp"

namespace cjs {

// As qsub would read these arguments in `directory`.
Submission read_submission(const std::vector<std::string>& arguments, const std::string& directory);

// The clusters that `names` stand for, pools included: all, if there are no names.
std::vector<std::string> chosen_clusters(const Outline& config, const std::vector<std::string>& names);

// What is known now, with the gateway's surveys where they are newer. It waits for no cluster.
Status read_status();
// Surveys those of `clusters` that were last surveyed more than `max_age` ago, or never, and names them.
// A host whose window is closed is left alone.
std::vector<std::string> refresh_status(Status& status, const std::vector<std::string>& clusters, Seconds max_age);
// The same for status that is too old to show, but it waits only briefly.
void renew_old_status(Status& status, const std::vector<std::string>& clusters);

}  // namespace cjs
