// What a job remembers of the configuration, which can be half saved, mistyped or someone else's for a while.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace cjs {

// A configuration's entries, by name.
struct Entries {
  struct Entry {
    std::string key;  // names the place that it stands for: its name, kind, login and spool
    ClusterKind kind = ClusterKind::host;
    bool is_local = false;
    std::string digest;  // changes with any of its settings
  };
  std::string choice;  // $CJS_CONFIG
  std::map<std::string, Entry> entries;
  std::string digest;
};

std::string short_digest(std::string_view text);
Entries entries_of(const Config& config, const std::string& choice);

// A job may go to the clusters that it was `accepted` under, and to those that the same files have gained since. It
// never falls to this machine, and does not follow a name to another kind of scheduler.
bool may_go_to(const Entries& accepted, const Entries& now, const std::string& cluster);
std::vector<std::string> missing_clusters(const Entries& accepted, const Entries& now);

}  // namespace cjs
