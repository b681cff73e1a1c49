// What `cjs flow` and the installed library ask of the core, each verb as: request -> answer.
//   flow-start        FlowPlan -> FlowStatus
//   flow-list         -> std::vector<FlowStatus>, without their steps
//   flow-watch        FlowRequest -> FlowStatus, and again after each change, for as long as the caller listens
//   flow-plan         FlowRequest -> FlowPlan
//   flow-cancel       FlowRequest -> Nothing
//   flow-resume       FlowRequest, then FlowPlan -> Nothing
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
};

class FlowClient {
 public:
  // `programs` is the directory of cjs-core.
  explicit FlowClient(std::string programs) : programs_(std::move(programs)) {}

  std::int64_t start(const FlowDescription& description) const;
  std::vector<FlowStatus> list() const;
  FlowStatus status(std::int64_t id) const;
  // Outlasts the core. `idle`, if given, may keep busy until the descriptor can be read.
  FlowStatus wait(std::int64_t id, const std::function<void(const FlowStatus&)>& changed,
                  const std::function<void(int fd)>& idle = {}) const;
  FlowPlan plan(std::int64_t id) const;
  void cancel(std::int64_t id, bool discard) const;
  // Reads the flow's file and scripts again, since they may have been mended.
  void resume(std::int64_t id) const;

 private:
  Connection ask(const std::string& verb, const FlowRequest& request) const;

  std::string programs_;
};

std::string flow_as_json(const FlowStatus& flow);
std::string flows_as_json(const std::vector<FlowStatus>& flows);

}  // namespace cjs
