// The paths that a job's script, command and variables plainly name. Pure: nothing is run, and no file is looked at.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct Mention {
  enum class Use { unknown, read, overwrite, append, make_directory };
  std::string pattern;  // absolute and normal, for glob(); what only the running script knows is a *
  std::string typed;
  Use use = Use::unknown;
  int line = 0;                  // of the script; 0: its command line or a -v value
  bool certain = false;          // the script cannot pass it by
  bool is_clusters = false;      // it does not start from the job's copy, so it means the cluster's own file
  bool follows_program = false;  // which may have made it
};

// In the script's order.
std::vector<Mention> mentions_of(const JobSpec& job);
// Those that any scheduler sets to the submit directory.
const std::vector<std::string>& submit_directory_variables();

bool has_wildcard(const std::string& pattern);
// The path that a pattern without wildcards stands for.
std::string unescaped(const std::string& pattern);
// With `or_below`, also if it matches a directory above the path.
bool matches(const std::string& pattern, const std::string& path, bool or_below = false);

}  // namespace cjs
