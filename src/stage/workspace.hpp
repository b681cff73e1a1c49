// A job that must not write its results in place has a workspace: a directory here that mirrors this machine's paths
// under WORKSPACE/files, as a copy's directory does. Whoever submits the job makes it. It stands for the submit
// directory on the clusters that would use that in place.
#pragma once

#include <memory>
#include <string>

#include "config/config.hpp"

namespace cjs {

// The name, among JobSpec::attributes, of the workspace's path.
inline constexpr const char* kWorkspaceAttribute = "workspace";

inline std::string path_in_workspace(const std::string& workspace, const std::string& path) {
  return workspace + "/files" + path;
}

// Empty if the job has none, or gets a copy on that cluster.
std::string workspace_on(const ClusterConfig& cluster, const JobSpec& job);
// The job with its paths leading into its workspace, if it uses one there.
std::shared_ptr<const JobSpec> as_run_on(const ClusterConfig& cluster, std::shared_ptr<const JobSpec> job);

}  // namespace cjs
