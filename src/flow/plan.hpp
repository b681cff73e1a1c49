// A flow as its user describes it, and the same with every name settled and the order checked.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "cjs/sequence.hpp"
#include "job/submission.hpp"

namespace cjs {

inline constexpr std::size_t kMaxSteps = 10'000;

struct FlowDescription {
  std::string file;       // absolute; empty if a program made the flow
  std::string directory;  // absolute, without symbolic links
  std::vector<Step> steps;
  std::vector<std::string> keep;
  int replicas = 1;
  // "flow.yaml:3", for messages. Empty if there is no file.
  std::vector<std::string> step_lines;
  std::vector<std::string> keep_lines;
};

// Throws Error with file, line and cause.
FlowDescription read_flow_file(const std::string& path);

struct PlannedInput {
  StagedFile file;
  int maker = -1;          // the step that makes it, if any
  int output = 0;          // which of that step's
  std::int64_t bytes = 0;  // of one that no step makes and a cluster keeps, once the core has looked
};

struct PlannedOutput {
  StagedFile file;
  bool is_intermediate = false;
  bool is_kept = false;
};

struct PlannedStep {
  std::string name;
  std::string label;  // "flow.yaml:3: step render"
  JobSpec job;        // without the flow's files
  std::vector<PlannedInput> in;
  std::vector<PlannedOutput> out;
  int replicas = 1;
};

struct FlowPlan {
  FlowDescription description;
  std::vector<PlannedStep> steps;  // each after those that it needs
};

// Refuses a cycle, two steps that make one file, and whatever qsub would. Does no I/O but through `context`.
FlowPlan make_plan(const FlowDescription& description, const SubmitContext& context);
// The same for this process's environment and files.
FlowPlan make_plan(const FlowDescription& description);

// As the user would write it.
std::string file_label(const FlowPlan& plan, const StagedFile& file);
// For Graphviz.
std::string plan_as_dot(const FlowPlan& plan);

}  // namespace cjs
