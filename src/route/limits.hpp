#pragma once

#include <optional>
#include <string>

#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {

// Why the request could never start there, if its entry or its survey shows that. Being busy or down is no reason.
std::optional<std::string> beyond_limits(const SiteRequest& request, const ClusterConfig& cluster,
                                         const std::optional<Survey>& survey);

}  // namespace cjs
