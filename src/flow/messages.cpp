#include "base/job_fields.hpp"
#include "flow/client.hpp"
#include "flow/state.hpp"

namespace cjs {

CJS_FIELDS(Step, name, script, in, out, queue, options, replicas, run, values, each, each_file)
CJS_FIELDS(StepStatus, name, state, job, cluster, reason, notes, is_stranded, cause)
CJS_FIELDS(DueStep, name, cause, is_certain)
CJS_FIELDS(FlowStatus, id, state, source, steps)
CJS_FIELDS(FlowDescription, file, directory, steps, keep, replicas, values, logs)
CJS_FIELDS(SharedJob, spec, options)
CJS_FIELDS(FlowRequest, id, discard, forced, plan)
CJS_FIELDS(HeldFile, clusters, bytes, path, here)
CJS_FIELDS(Causes, script, options, values, inputs)
CJS_FIELDS(Made, causes, outputs, held)
CJS_FIELDS(StepState, phase, attempt, job, cluster, reason, notes, demand, cause, made, directory, key, workspace,
           given, found, held)
CJS_FIELDS(FlowState, phase, cancelling, discarding, directory, abandoned, owner, adopted, sharing, format)

namespace {

using Json = nlohmann::json;

// A plan has many steps, so each is a list, in which a path from the flow's directory is written once.
Json file_as_list(const StagedFile& file, const std::string& directory) {
  return Json::array({file.job_path, file.cluster, file.path == directory + "/" + file.job_path ? "" : file.path});
}

StagedFile file_from_list(const Json& list, const std::string& directory) {
  StagedFile file{list.at(0), list.at(1), list.at(2)};
  if (file.path.empty()) file.path = directory + "/" + file.job_path;
  return file;
}

Json step_as_list(const PlannedStep& step, const std::string& directory) {
  Json in = Json::array();
  Json out = Json::array();
  for (const PlannedInput& input : step.in) {
    Json& list = in.emplace_back(file_as_list(input.file, directory));
    for (const int number : {input.maker, input.output, static_cast<int>(input.kind)}) list.emplace_back(number);
  }
  for (const PlannedOutput& output : step.out) {
    Json& list = out.emplace_back(file_as_list(output.file, directory));
    for (const bool flag : {output.is_intermediate, output.is_kept}) list.emplace_back(flag);
  }
  return Json::array({step.name, step.family, step.label, step.shared, step.commands, step.values, std::move(in),
                      std::move(out), step.in_words, step.replicas});
}

PlannedStep step_from_list(const Json& list, const std::string& directory) {
  PlannedStep step{list.at(0), list.at(1), list.at(2), list.at(3), list.at(4)};
  list.at(5).get_to(step.values);
  for (const Json& in : list.at(6))
    step.in.push_back({file_from_list(in, directory), in.at(3), in.at(4), in.at(5).get<PlannedInput::Kind>()});
  for (const Json& out : list.at(7)) step.out.push_back({file_from_list(out, directory), out.at(3), out.at(4)});
  list.at(8).get_to(step.in_words);
  list.at(9).get_to(step.replicas);
  return step;
}

// There each step had a whole job of its own.
void read_steps_of_format_1(const Json& steps, FlowPlan& plan) {
  std::map<std::string, std::vector<std::string>> options;
  for (const Step& step : plan.description.steps) options[step.name] = step.options;
  for (const Json& old : steps) {
    PlannedStep step{old.at("name"), old.at("name"), old.at("label"), static_cast<int>(plan.jobs.size())};
    plan.jobs.push_back({old.at("job").get<JobSpec>(), options[step.name]});
    for (const Json& in : old.at("in"))
      step.in.push_back({in.at("file").get<StagedFile>(), in.at("maker"), in.at("output")});
    for (const Json& out : old.at("out"))
      step.out.push_back({out.at("file").get<StagedFile>(), out.at("is_intermediate"), out.at("is_kept")});
    old.at("replicas").get_to(step.replicas);
    plan.steps.push_back(std::move(step));
  }
}

std::string json_text(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

inline void to_json(Json& out, const FlowPlan& plan) {
  out = {{"description", plan.description}, {"jobs", plan.jobs},     {"commands", plan.commands}, {"logs", plan.logs},
         {"leftovers", plan.leftovers},     {"steps", Json::array()}};
  Json& steps = out["steps"];
  for (const PlannedStep& step : plan.steps) steps.push_back(step_as_list(step, plan.description.directory));
}

inline void from_json(const Json& in, FlowPlan& plan) {
  in.at("description").get_to(plan.description);
  if (!in.contains("jobs")) return read_steps_of_format_1(in.at("steps"), plan);
  in.at("jobs").get_to(plan.jobs);
  in.at("commands").get_to(plan.commands);
  in.at("logs").get_to(plan.logs);
  in.at("leftovers").get_to(plan.leftovers);
  for (const Json& step : in.at("steps")) plan.steps.push_back(step_from_list(step, plan.description.directory));
}

CJS_WIRE(FlowStatus)
CJS_WIRE(std::vector<FlowStatus>)
CJS_WIRE(std::vector<DueStep>)
CJS_WIRE(FlowPlan)
CJS_WIRE(FlowRequest)
CJS_WIRE(Made)
CJS_WIRE(StepState)
CJS_WIRE(FlowState)

std::string flow_as_json(const FlowStatus& flow) { return json_text(flow); }
std::string flows_as_json(const std::vector<FlowStatus>& flows) { return json_text(flows); }

}  // namespace cjs
