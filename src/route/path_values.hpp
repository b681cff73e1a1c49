// Follows a script's variables from command to command, as far as their values are certain.
#pragma once

#include <optional>
#include <string_view>

#include "cjs/job.hpp"
#include "route/shell_scan.hpp"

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
  void forget() { own_.clear(); }

 private:
  std::optional<std::string> expand(std::string_view text) const;
  std::optional<std::string> take_variable(std::string_view& text) const;

  std::string_view script_;
  StringMap own_;
};

}  // namespace cjs
