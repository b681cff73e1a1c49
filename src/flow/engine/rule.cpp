#include "flow/engine/rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "stage/paths.hpp"

namespace cjs {
namespace {

std::string change_among_inputs(const Causes& before, const Causes& now) {
  const auto is_unknown = [](const auto& input) { return input.second.empty(); };
  if (before.inputs == now.inputs && std::ranges::none_of(now.inputs, is_unknown)) return "";
  StringMap old(before.inputs.begin(), before.inputs.end());
  for (const auto& [name, digest] : now.inputs) {
    const auto known = old.extract(name);
    if (!known) return name + " is a new input";
    if (digest.empty() || known.mapped() != digest) return name + " has changed";
  }
  return old.empty() ? "its inputs are in another order" : old.begin()->first + " is no longer an input";
}

}  // namespace

std::string why_it_runs(const FlowPlan& plan, const PlannedStep& step, const Made& made, const Causes& now,
                        const std::function<std::string(const StagedFile&)>& digest_at) {
  if (!made.exists()) return kNeverMade;
  if (made.causes.script != now.script) return "its script has changed";
  if (made.causes.options != now.options) return "its options have changed";
  if (made.causes.values != now.values) return "its values have changed";
  if (std::string change = change_among_inputs(made.causes, now); !change.empty()) return change;
  for (std::size_t index = 0; index < step.out.size(); ++index) {
    if (!step.out[index].has_own_place()) continue;
    const std::string digest = digest_at(step.out[index].file);
    if (digest.empty()) return file_label(plan, step.out[index].file) + " is missing";
    if (digest != made.outputs[index]) return file_label(plan, step.out[index].file) + " is not as it was made";
  }
  return "";
}

StagedFile file_among_causes(const FlowPlan& plan, std::size_t step, std::size_t index, const std::string& name) {
  const std::vector<PlannedInput>& planned = plan.steps[step].in;
  return index < planned.size() ? planned[index].file : StagedFile{.path = path_from(plan.description.directory, name)};
}

std::string why_it_is_needed(const PlannedStep& reader, const PlannedInput& input) {
  return fmt::format("{} needs {}, which was cleared away or lost", reader.name, input.file.job_path);
}

std::map<std::string, std::vector<std::size_t>> readers_at_odds(const FlowRecord& flow) {
  struct Readings {
    std::string_view digest;
    bool differ = false;
    std::vector<std::size_t> steps;
  };
  std::unordered_map<std::string, Readings> files;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    const std::vector<PlannedInput>& planned = flow.plan->steps[step].in;
    const auto& inputs = flow.steps[step].made.causes.inputs;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const auto& [name, digest] = inputs[index];
      if (digest.empty() || (index < planned.size() && planned[index].maker >= 0)) continue;
      Readings& file = files[file_label(*flow.plan, file_among_causes(*flow.plan, step, index, name))];
      file.differ = file.differ || (!file.steps.empty() && file.digest != digest);
      file.digest = digest;
      file.steps.push_back(step);
    }
  }
  std::map<std::string, std::vector<std::size_t>> readers;
  for (auto& [label, file] : files) {
    if (file.differ) readers[label] = std::move(file.steps);
  }
  return readers;
}

void add_readers(const FlowPlan& plan, std::vector<StepVerdict>& verdicts) {
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    for (const PlannedInput& input : plan.steps[step].in) {
      if (verdicts[step].kind != StepVerdict::Kind::up_to_date) break;
      if (input.maker < 0 || verdicts[input.maker].kind == StepVerdict::Kind::up_to_date) continue;
      verdicts[step] = {StepVerdict::Kind::may_run,
                        fmt::format("if {} makes a different {}", plan.steps[input.maker].name, input.file.job_path)};
    }
  }
}

void add_makers(const FlowRecord& flow, std::vector<StepVerdict>& verdicts) {
  // Readers come after makers, so going backwards a step's fate is known before its makers'.
  for (std::size_t step = flow.steps.size(); step-- > 0;) {
    const PlannedStep& reader = flow.plan->steps[step];
    for (const PlannedInput& input : reader.in) {
      if (!is_intermediate(*flow.plan, input) || verdicts[input.maker].kind >= verdicts[step].kind) continue;
      const Made& made = flow.steps[input.maker].made;
      if (!made.exists() || !made.held[input.output].is_somewhere())
        verdicts[input.maker] = {verdicts[step].kind, why_it_is_needed(reader, input)};
    }
  }
}

}  // namespace cjs
