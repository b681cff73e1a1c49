// The one rule: a step runs if what its results follow from has changed, or they are no longer as it made them. Pure.
#pragma once

#include <functional>
#include <map>

#include "flow/engine/flow_record.hpp"

namespace cjs {

inline constexpr const char* kNeverMade = "it has not succeeded before";

// Empty if it is up to date. `digest_at` is asked about outputs that have a place of their own, and is empty for one
// that is not there.
std::string why_it_runs(const FlowPlan& plan, const PlannedStep& step, const Made& made, const Causes& now,
                        const std::function<std::string(const StagedFile&)>& digest_at);

// The file that Causes::inputs has at `index`, under `name`. Those that only the script names come after `in`.
StagedFile file_among_causes(const FlowPlan& plan, std::size_t step, std::size_t index, const std::string& name);

std::string why_it_is_needed(const PlannedStep& reader, const PlannedInput& input);

// By the file, the steps that read one of the user's, where their last results follow from different versions of it.
std::map<std::string, std::vector<std::size_t>> readers_at_odds(const FlowRecord& flow);

struct StepVerdict {
  enum class Kind { up_to_date, may_run, runs };
  Kind kind = Kind::up_to_date;
  std::string cause;
};

// From each step's verdict on itself, with its makers' last results: adds the steps that read what may change.
void add_readers(const FlowPlan& plan, std::vector<StepVerdict>& verdicts);
// Adds those that must make again an intermediate that has gone.
void add_makers(const FlowRecord& flow, std::vector<StepVerdict>& verdicts);

}  // namespace cjs
