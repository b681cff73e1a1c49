#include "base/job_fields.hpp"
#include "flow/client.hpp"
#include "flow/state.hpp"

namespace cjs {

CJS_FIELDS(Step, name, script, in, out, queue, options, replicas)
CJS_FIELDS(StepStatus, name, state, job, cluster, reason, notes, is_stranded)
CJS_FIELDS(FlowStatus, id, state, source, steps)
CJS_FIELDS(FlowDescription, file, directory, steps, keep, replicas)
CJS_FIELDS(PlannedInput, file, maker, output, bytes)
CJS_FIELDS(PlannedOutput, file, is_intermediate, is_kept)
CJS_FIELDS(PlannedStep, name, label, job, in, out, replicas)
CJS_FIELDS(FlowPlan, description, steps)
CJS_FIELDS(FlowRequest, id, discard)
CJS_FIELDS(HeldFile, clusters, bytes)
CJS_FIELDS(StepState, phase, attempt, job, cluster, reason, notes, held, directory)
CJS_FIELDS(FlowState, phase, cancelling, discarding, directory, abandoned, owner)

CJS_WIRE(FlowStatus)
CJS_WIRE(std::vector<FlowStatus>)
CJS_WIRE(FlowPlan)
CJS_WIRE(FlowRequest)
CJS_WIRE(StepState)
CJS_WIRE(FlowState)

namespace {

std::string json_text(const nlohmann::json& value) {
  return value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string flow_as_json(const FlowStatus& flow) { return json_text(flow); }
std::string flows_as_json(const std::vector<FlowStatus>& flows) { return json_text(flows); }

}  // namespace cjs
