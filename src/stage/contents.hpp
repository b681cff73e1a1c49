// All that a job's copy is to hold: its directories, what it plainly reads from beside them, and where links lead.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stage/stage.hpp"
#include "stage/tree.hpp"

namespace cjs {

struct Contents {
  struct Top {
    std::string path;    // what was walked
    std::string origin;  // what its names are from
    Tree tree;
    std::string why;  // for `cjs explain`; empty for a root
  };
  Scope scope;
  std::vector<Top> tops;
  std::vector<std::string> directories;  // made empty, for the script to write in
  std::vector<StayedFile> stayed;
  std::vector<std::string> notes;
  std::vector<std::string> named_paths;  // what each path that the script names will be
};

struct ContentsRequest {
  const Config& config;
  const ClusterConfig& cluster;
  const JobSpec& job;
  std::string state_directory;
  std::function<bool(const std::string& path)> is_made_by_job;
  std::function<std::vector<StayedFile>(const std::string& directory)> stayed_below;
  bool is_eligible = true;  // if not, what is missing may yet be made
  bool explains = false;
};

// Throws StageRefused, with the script's line, for what cannot be provided.
Contents find_contents(const ContentsRequest& request);

}  // namespace cjs
