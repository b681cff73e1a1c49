// Which scheduler a login node has.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace cjs {

struct FoundScheduler {
  ClusterKind kind;
  std::string path;
  bool operator==(const FoundScheduler&) const = default;
};

// sh that looks in `path`, or if that is empty along PATH and where the makers install their commands.
std::string discovery_command(const std::string& path);
// The likeliest first. Commands alone prove little, since sites keep those of schedulers they no longer run.
std::vector<FoundScheduler> parse_discovery(const std::string& output);

}  // namespace cjs
