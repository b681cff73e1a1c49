// Our names to a cluster's, by the maps in its entry. script_for() and variables_for() are in route.hpp.
#pragma once

#include <string>
#include <vector>

#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {

// All but the queue and the resources, which fit_size() sets.
SiteRequest site_request(const ClusterConfig& cluster, const JobSpec& job);
Resources site_resources(const StringMap& names, Resources resources);
// The modules that stand for it there: none if it is dropped.
std::vector<std::string> site_modules(const ClusterConfig& cluster, const std::string& module);
bool is_path_letter(char letter);
// Whether a slash after `before` starts a path, as after -I or :- and unlike after "$HOME" or a/b.
bool starts_path(std::string_view before);
// `text` with every path that starts with a key of `paths` renamed.
std::string with_site_paths(const ClusterConfig& cluster, const std::string& text);

}  // namespace cjs
