// Finds the files to send. They may change or vanish at any time, during the walk too.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stage/ignore.hpp"
#include "stage/scope.hpp"

namespace cjs {

struct LocalFile {
  std::string path;  // here
  std::string name;  // from the top of its tree
  unsigned mode = 0;
  std::int64_t size = 0;
  Seconds modified = 0;
  std::uint64_t identity = 0;  // see identity_of()
  bool settled = false;        // so old that any further change will change `identity`
  bool is_sparse = false;
  std::string target;  // a symbolic link's, here
  std::string target_there;
  std::string first_name;  // of a hard link: the file's earlier name in the tree
  std::string cksum;       // of its content or target, once that has been read
};

struct Tree {
  std::vector<LocalFile> files;  // each directory before its contents
  std::int64_t bytes = 0;
  std::vector<std::string> notes;
  std::vector<IgnoreRule> rules;
  std::int64_t ignored = 0;
  // What is marked read-only, named from "/", and the topmost paths of it.
  std::vector<LocalFile> read_only;
  std::vector<std::string> read_only_tops;
};

// Asked about a link that leads out of its tree, to `aim`: whether that will be in the job's copy too.
using LinkFollower = std::function<bool(const LocalFile& link, const std::string& aim)>;

// These throw StageRefused past the configured limits.
Tree walk_root(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
               const std::string& root, const LinkFollower& follow = {});
// A file, link or directory beside the roots, as a tree whose top is its parent. Keys are left out.
Tree walk_beside(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
                 const std::string& path, const LinkFollower& follow);
bool is_private_key(const std::string& path);
// A stage-in file or directory, as a tree with one entry at its top, `kStagedName`. Throws StageRefused if it is
// absent.
Tree walk_stage_in(const Config& config, const std::string& path, const std::string& state);
inline constexpr const char* kStagedName = "item";

}  // namespace cjs
