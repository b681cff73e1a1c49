// The paths that a script's words name for certain, by the assignments that last.
#pragma once

#include <optional>
#include <string_view>

#include "cjs/job.hpp"
#include "route/shell_scan.hpp"
#include "route/shell_values.hpp"

namespace cjs {

// In a value this stands for the job's copy of the submit directory, as ~ does for the home directory on the cluster.
inline constexpr std::string_view kSubmitDirectory = "$PBS_O_WORKDIR";

class PathValues {
 public:
  // The script must outlive it.
  PathValues(std::string_view script, const JobSpec& job);

  // Nothing, if only the running script knows it. PATH and LD_LIBRARY_PATH count as empty.
  std::optional<std::string> of(const ShellWord& word) const;
  // Returns what the command assigns, whether or not it is certain to run.
  std::vector<std::pair<std::string, std::optional<std::string>>> follow(const ShellCommand& command);
  // After a command that may have set any variable.
  void forget();

 private:
  std::optional<std::string> expand(std::string_view text) const;

  std::string_view script_;
  ShellValues values_;
};

}  // namespace cjs
