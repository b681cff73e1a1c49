// What `cjs flow` and the installed library ask of the core, each verb as: request -> answer.
//   flow-run          FlowRequest with a plan -> FlowStatus, without its steps. With an id it resumes that flow
//   flow-dry-run      the same -> std::vector<DueStep>
//   flow-results      a flow's source -> StringMap, as make_plan() takes it
//   flow-list         -> std::vector<FlowStatus>, without their steps
//   flow-watch        FlowRequest -> FlowStatus, and again after each change, for as long as the caller listens
//   flow-plan         FlowRequest -> FlowPlan
//   flow-cancel       FlowRequest -> Nothing
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/connection.hpp"
#include "flow/plan.hpp"

namespace cjs {

struct FlowRequest {
  std::int64_t id = 0;
  bool discard = false;
  std::vector<std::string> forced;  // steps that are to run in any case; an empty name stands for all
  std::string plan;                 // encoded, as it is then stored
};

class FlowClient {
 public:
  // `programs` is the directory of cjs-core.
  explicit FlowClient(std::string programs) : programs_(std::move(programs)) {}

  FlowPlan plan(const FlowDescription& description) const;
  // Without its steps. It has succeeded already if they are all up to date.
  FlowStatus start(const FlowDescription& description, const std::vector<std::string>& forced) const;
  std::vector<DueStep> dry_run(const FlowDescription& description, const std::vector<std::string>& forced) const;
  std::vector<FlowStatus> list() const;
  FlowStatus status(std::int64_t id) const;
  // Outlasts the core. `idle`, if given, may keep busy until the descriptor can be read.
  FlowStatus wait(std::int64_t id, const std::function<void(const FlowStatus&)>& changed,
                  const std::function<void(int fd)>& idle = {}) const;
  FlowPlan plan(std::int64_t id) const;
  void cancel(std::int64_t id, bool discard) const;
  // With its file read again, since that may have been mended.
  FlowDescription describe_anew(std::int64_t id) const;
  FlowStatus resume(std::int64_t id, const std::vector<std::string>& forced) const;

 private:
  Connection ask(const std::string& verb, const FlowRequest& request) const;

  std::string programs_;
};

std::string flow_as_json(const FlowStatus& flow);
std::string flows_as_json(const std::vector<FlowStatus>& flows);

}  // namespace cjs
