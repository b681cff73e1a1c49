// Makes the workspace (stage/workspace.hpp) of a step that may run in place. It looks like the flow's directory without
// the flow's outputs, and costs little however much that holds:
// - The directories that the step's outputs go in are its own. Their other entries are symbolic links to the real ones.
// - Programs treat a link differently if it is named to them. So the step's inputs are copies, or hard links if they
//   are large, and what else its script names are hard links. Named directories are made of those.
#pragma once

#include <map>

#include "flow/engine/step_job.hpp"

namespace cjs {

void make_workspace(const StepTask& task);

// A regular file that a workspace was given.
struct PlacedFile {
  std::string mark;       // mark_of() it there
  std::string real_mark;  // and of the real one
};
struct PlacedFiles {
  std::map<std::string, PlacedFile> files;  // by their real paths
  std::int64_t nanoseconds = 0;             // when, by that file system's clock; 0: no workspace was made
};
inline std::string list_of_placed(const std::string& workspace) { return workspace + "/placed"; }
PlacedFiles placed_in(const std::string& workspace);

// The folder that holds a flow's workspaces, which jobs and git are to ignore.
void make_flow_folder(const std::string& path);

}  // namespace cjs
