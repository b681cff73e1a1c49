// The entries under `clusters:`.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/yaml.hpp"

namespace cjs {

// One cluster per entry, or per host of a pool. An entry that repeats an earlier file's name amends that entry.
std::vector<ClusterConfig> read_clusters(const std::vector<Yaml>& sections);

// A name that is safe as a file name, after the @ of a destination, and after the dot of a job id.
std::string checked_name(const Yaml& where, const std::string& name);
// A file on this machine: `~` is the home directory, and a relative path starts beside the YAML file.
std::string local_path(const Yaml& value);
// A map whose values are paths on a cluster.
StringMap mount_points(const Yaml& value);

}  // namespace cjs
