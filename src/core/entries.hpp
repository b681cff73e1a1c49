// What a job remembers of the configuration, which can be half saved, mistyped or someone else's for a while. Pure.
#pragma once

#include <map>
#include <string>

#include "config/config.hpp"

namespace cjs {

// Names the place that an entry stands for: its name, kind, login and spool.
std::string entry_key(const ClusterConfig& cluster);
// Changes with any of its settings.
std::string entry_digest(const ClusterConfig& cluster);

// The configuration when a job was accepted.
struct AcceptedUnder {
  struct Entry {
    std::string key;
    ClusterKind kind = ClusterKind::host;
    bool is_local = false;
  };
  std::string choice;  // $CJS_CONFIG
  std::map<std::string, Entry> entries;
  std::string digest;  // of all their settings
};

AcceptedUnder accepted_under(const Config& config, const std::string& choice);

// A job may go to its own clusters, and to those that its own configuration files have gained since. It never falls
// to this machine, and does not follow a name to another kind of scheduler.
bool may_go_to(const AcceptedUnder& accepted, const ClusterConfig& cluster, const std::string& choice);
// Those of its clusters that `now` lacks.
std::vector<std::string> missing_clusters(const AcceptedUnder& accepted, const AcceptedUnder& now);

}  // namespace cjs
