// The keys `whole_nodes` and `default_chunk`.
#pragma once

#include "config/config.hpp"
#include "config/yaml.hpp"

namespace cjs {

// Adds the value's sizes to the cluster's. A queue has one of the two keys at most.
void read_default_chunks(const Yaml& value, bool whole_node, ClusterConfig& cluster);

}  // namespace cjs
