// Where packages are gathered on this machine, and the tools that do it (tools.sh).
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "stage/named_locks.hpp"

namespace cjs {

// A directory that goes with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// A path in the workshop. If it exists, it is marked as used.
std::string workshop_entry(const std::string& name);
// Several clusters, or several jobs, want the same thing at the same moment.
NamedLocks::Hold turn_to_make(const std::string& name);
// Moves `file` into that entry, whole, and returns its new path.
std::string keep_in_workshop(const std::string& name, const std::string& file);

struct Tools {
  StringMap variables;
  std::string directory = "/";  // whose uv.toml or pyproject.toml applies

  // Calls a function of tools.sh, and returns what it printed. Throws StageRefused, with `what` and the tool's words.
  std::string run(const std::vector<std::string>& call, const std::string& what,
                  const Scratch& scratch = Scratch()) const;
};

// The gist of what a tool said when it failed, on one line.
std::string complaint_in(const std::string& output);

}  // namespace cjs
