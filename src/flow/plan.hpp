// A flow as its user describes it, and the same with every name settled and the order checked.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "cjs/sequence.hpp"
#include "job/submission.hpp"

namespace cjs {

inline constexpr std::size_t kMaxSteps = 100'000;
inline constexpr std::size_t kMaxFlowFiles = 2'000'000;  // each counted for every step that reads or makes it
// The start of the name of a flow's own folder, in its directory.
inline constexpr std::string_view kFlowFolderPrefix = ".cjs-flow-";

struct FlowDescription {
  std::string file;         // absolute; empty if a program made the flow
  std::string directory;    // absolute, without symbolic links
  std::vector<Step> steps;  // a plan keeps them only if there is no file
  std::vector<std::string> keep;
  int replicas = 1;
  StringMap values;
  std::string logs;  // empty: the default
  // "flow.yaml:3", for messages. Empty if there is no file.
  std::vector<std::string> step_lines;
  std::vector<std::string> keep_lines;

  const std::string& source() const { return file.empty() ? directory : file; }
};

// Throws Error with file, line and cause.
FlowDescription read_flow_file(const std::string& path);

struct PlannedInput {
  enum class Kind {
    named,
    item,      // the file that `each` matched
    gathered,  // by a pattern, or as part of a directory
    awaited,   // it lies in another input, on a cluster, and comes with that
  };
  StagedFile file;
  int maker = -1;  // the step that makes it, if any
  int output = 0;  // which of that step's
  Kind kind = Kind::named;
};

struct PlannedOutput {
  StagedFile file;
  bool is_intermediate = false;
  bool is_kept = false;

  bool has_own_place() const { return !is_intermediate || is_kept; }
};

// What steps share that have the same script, queue and options.
struct SharedJob {
  JobSpec spec;  // of a step with `run`, the script is only what comes before the commands
  std::vector<std::string> options;
};

struct PlannedStep {
  std::string name;    // "count.a"
  std::string family;  // "count": the name that the user wrote
  std::string label;   // "flow.yaml:3: step count.a"
  int shared = 0;      // in FlowPlan::jobs
  int commands = -1;   // in FlowPlan::commands, if it has `run`
  StringMap values;    // its own, beside the flow's
  std::vector<PlannedInput> in;
  std::vector<PlannedOutput> out;
  std::vector<std::string> in_words;  // for $IN, if that is not all of `in`
  int replicas = 1;
};

struct FlowPlan {
  FlowDescription description;
  std::vector<SharedJob> jobs;
  std::vector<std::string> commands;
  std::vector<PlannedStep> steps;      // each after those that it needs
  std::string logs;                    // absolute
  std::vector<std::string> leftovers;  // results of earlier runs that no step makes now, where a pattern would see them
};

// What planning asks of this machine's files.
struct FileLookup {
  std::function<std::vector<std::string>(const std::string& pattern)> matching;  // as glob()
  // Whether an earlier run of this flow made the file, and it is still as it was made.
  std::function<bool(const std::string& path)> is_result;
  std::function<bool(const std::string& directory)> holds_results;
};

// Refuses a cycle, two steps that make one file, and whatever qsub would. Does no I/O but through its arguments.
FlowPlan make_plan(const FlowDescription& description, const SubmitContext& context, const FileLookup& files);
// The same for this process's environment and files. `results` gives mark_of() each by its path, and is called once
// if the flow has patterns.
FlowPlan make_plan(const FlowDescription& description, const std::function<StringMap()>& results);

std::string script_of(const FlowPlan& plan, const PlannedStep& step);
// As the user would write it.
std::string file_label(const FlowPlan& plan, const StagedFile& file);
inline std::string file_key(const StagedFile& file) { return file.cluster + ":" + file.path; }

}  // namespace cjs
