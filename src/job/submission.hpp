// qsub's command line and script as one value, and the names that follow from it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct Submission {
  JobSpec spec;
  bool quiet = false;  // -z
  bool block = false;
  bool interactive = false;
  // The server part of each of spec.dependencies, as typed; empty for a bare number.
  std::vector<std::string> dependency_servers;
  std::vector<std::string> warnings;  // for standard error, each a line that names its place in the script
};

struct SubmitContext {
  std::string directory;
  StringMap environment;
  std::string host;
  Seconds now = 0;
  // Given the operand, or "" for standard input.
  std::function<std::string(const std::string& path)> read_script;
  std::function<bool(const std::string& path)> is_directory;
  // These are for #SBATCH. Without `read_file`, options that name a file to read are refused.
  std::function<std::string(const std::string& path)> read_file;
  std::function<std::string()> user;
  std::optional<int> umask;
};

// With what is the same whatever the options say: where it was typed, and by whom.
Submission new_submission(const std::vector<std::string>& arguments, const SubmitContext& context);

// Throws Error with the whole text for standard error, without a last newline, and OpenPBS's exit status.
Submission parse_submission(const std::vector<std::string>& arguments, const SubmitContext& context);

struct OutputPaths {
  std::string out;  // empty: joined to the other, or thrown away
  std::string err;
};
// Where the .o and .e files go: default names, directories, -j, /dev/null, $PBS_JOBID and array indices settled.
// `node`, once it is known, is for Slurm's %N.
OutputPaths output_paths(const JobSpec& job, JobId id, const std::string& server, const std::string& node = "");

// The output files that may be there before the job, and that it then replaces. No name with its number is among them.
std::vector<std::string> replaceable_outputs(const JobSpec& job);

// "01:30:00"
std::string format_duration(Seconds duration);

}  // namespace cjs
