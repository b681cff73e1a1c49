// Which of this machine's directories a job gets a copy of, and so may write to.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace cjs {

struct Scope {
  std::vector<std::string> roots;  // the submit directory, perhaps widened, and the start directory; none if in place
  std::vector<std::string> homes;
  std::vector<std::string> secrets;  // the state directory and the configured keys
  Reach beside;

  // Whether only files that the script names are sent from `root`.
  bool is_guarded(const std::string& root) const;
  // Neither sent nor written by a job whose copy is of `root`.
  bool is_private(const std::string& root, const std::string& path) const;
  // The root that holds `path`, or nullptr.
  const std::string* root_of(const std::string& path) const;
  // Whether the job's results may land at a path that is in none of the roots.
  bool reaches(const std::string& path) const;
};

// Looks for .cjsroot.
Scope scope_of(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const std::string& state);
// Whether that would have any roots. It looks at no file.
bool has_roots(const ClusterConfig& cluster, const JobSpec& job);

// The submit directory, or the one above it that .cjsroot widens it to.
std::string widened_root(const Scope& scope, const std::string& workdir);

// Where the script opens a stage-in or stage-out file.
struct JobPath {
  std::string path;
  bool mirrored = false;  // it is a path of this machine, and the file is among the copy's private ones
};
JobPath stage_in_path(const Scope& scope, const ClusterConfig& cluster, const JobSpec& job, const StagedFile& file);
JobPath stage_out_path(const Scope& scope, const ClusterConfig& cluster, const JobSpec& job, const StagedFile& file);
// Keeps count of the jobs that use a file which was staged in to a path that is not mirrored.
std::string users_directory(const std::string& path);

// The words of the script, command and variables that could be paths from the submit directory.
std::set<std::string> words_naming_files(const JobSpec& job);

}  // namespace cjs
