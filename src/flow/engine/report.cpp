#include "flow/engine/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "flow/engine/flow_store.hpp"

namespace cjs {
namespace {

// Each costs a call to the core.
constexpr int kMostExplained = 30;

std::string what_it_awaits(const FlowRecord& flow, std::size_t step) {
  for (const PlannedInput& input : flow.plan->steps[step].in) {
    if (input.maker < 0 || flow.steps[input.maker].phase == StepState::Phase::done) continue;
    return fmt::format("needs {} from {}", file_label(*flow.plan, input.file), flow.plan->steps[input.maker].name);
  }
  return "";
}

std::string input_out_of_reach(const FlowRecord& flow, std::size_t step, const std::vector<ClusterView>& clusters) {
  const auto is_reachable = [&](const std::string& name) {
    return std::ranges::any_of(clusters, [&](const ClusterView& view) { return view.name == name && view.reachable; });
  };
  for (const PlannedInput& input : flow.plan->steps[step].in) {
    if (input.maker < 0 || flow.steps[input.maker].phase != StepState::Phase::done ||
        !is_intermediate(*flow.plan, input)) {
      continue;
    }
    const std::vector<std::string>& holders = flow.steps[input.maker].made.held[input.output].clusters;
    if (holders.empty() || std::ranges::any_of(holders, is_reachable)) continue;
    return fmt::format("{} is only on {}, which cannot be reached; if it is lost, `cjs flow resume {}` makes it again",
                       input.file.job_path, join(holders, " and "), flow.id);
  }
  return "";
}

void add_whereabouts(const FlowRecord& flow, std::size_t step, StepStatus& status) {
  const std::vector<PlannedOutput>& outputs = flow.plan->steps[step].out;
  for (std::size_t index = 0; index < flow.steps[step].made.held.size(); ++index) {
    const HeldFile& held = flow.steps[step].made.held[index];
    if (!outputs[index].is_intermediate || held.clusters.empty()) continue;
    status.notes.push_back(fmt::format("{} ({}) is on {}", outputs[index].file.job_path, human_bytes(held.bytes),
                                       join(held.clusters, " and ")));
  }
}

}  // namespace

FlowStatus status_of(const FlowRecord& flow, const std::string& hindrance, Server& server) {
  constexpr std::array kWords{"waiting", "queued", "queued", "replicating", "done", "failed"};
  const std::vector<ClusterView> clusters = server.clusters();
  const std::string server_name = server.name();
  std::map<JobId, JobRow> rows;
  if (std::ranges::any_of(flow.steps, is_under_way)) {
    for (JobRow& row : server.list({})) rows[row.id] = std::move(row);
  }
  int explained = 0;
  FlowStatus all = summary_of(flow);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    const StepState& state = flow.steps[step];
    StepStatus status{flow.plan->steps[step].name,
                      kWords.at(static_cast<std::size_t>(state.phase)),
                      state.job.number == 0 ? "" : to_string(state.job, server_name),
                      state.cluster,
                      state.reason,
                      state.notes};
    status.cause = state.cause;
    if (state.phase == StepState::Phase::waiting && status.reason.empty()) status.reason = what_it_awaits(flow, step);
    if (state.phase == StepState::Phase::submitting) status.reason = hindrance;
    if (state.phase == StepState::Phase::settling && flow.plan->steps[step].replicas == 1) status.state = "running";
    if (state.phase == StepState::Phase::done) add_whereabouts(flow, step, status);
    if (state.phase == StepState::Phase::submitted) {
      const auto row = rows.find(state.job);
      if (row != rows.end()) status.cluster = row->second.cluster;
      if (row == rows.end() || row->second.is_running()) {
        status.state = "running";
      } else {
        status.reason = input_out_of_reach(flow, step, clusters);
        status.is_stranded = !status.reason.empty();
        const auto job =
            !status.is_stranded && ++explained <= kMostExplained ? server.details(state.job) : std::nullopt;
        if (job) status.reason = one_line(job->comment);
      }
    }
    all.steps.push_back(std::move(status));
  }
  return all;
}

}  // namespace cjs
