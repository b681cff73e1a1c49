// Finds the files to send. They may change or vanish at any time, during the walk too.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "stage/scope.hpp"

namespace cjs {

struct LocalFile {
  std::string path;  // here
  std::string name;  // from the top of its tree
  unsigned mode = 0;
  std::int64_t size = 0;
  Seconds modified = 0;
  std::uint64_t identity = 0;  // changes with its name, inode or times
  bool settled = false;        // so old that any further change will change `identity`
  std::string target;          // a symbolic link's, here
  std::string target_there;
};

struct Tree {
  std::vector<LocalFile> files;  // each directory before its contents
  std::int64_t bytes = 0;
  std::vector<std::string> notes;
};

// Throws StageRefused past the configured limits.
Tree walk_root(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
               const std::string& root);
// A stage-in file or directory, as a tree with one entry at its top, `kStagedName`. Throws StageRefused if it is
// absent.
Tree walk_stage_in(const Config& config, const std::string& path, const std::string& state);
inline constexpr const char* kStagedName = "item";

}  // namespace cjs
