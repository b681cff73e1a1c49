// What a job keeps from others while it runs, which may be more than it names.
#pragma once

#include <map>
#include <string>

#include "route/route.hpp"

namespace cjs {

struct Held {
  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  bool operator==(const Held&) const = default;
};

using Surveys = std::map<std::string, Survey>;  // by cluster

// `node` is the first that it ran on. Until there is one, nodes that it has to itself are the largest that would do.
Held held_on(const JobSpec& job, const ClusterConfig& cluster, const Config& config, const Surveys& surveys,
             const std::string& node = "");

}  // namespace cjs
