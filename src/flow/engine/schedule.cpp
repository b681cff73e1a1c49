#include "flow/engine/schedule.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "flow/engine/rule.hpp"

namespace cjs {

using Phase = StepState::Phase;

Schedule::Schedule(FlowRecord& flow)
    : flow_(flow), readers_(flow.steps.size()), unmet_(flow.steps.size()), is_taken_(flow.steps.size()) {
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    for (const PlannedInput& input : flow.plan->steps[step].in) {
      if (input.maker < 0) continue;
      readers_[input.maker].push_back(step);
      if (flow.steps[input.maker].phase != Phase::done) ++unmet_[step];
    }
    if (is_under_way(flow.steps[step])) ++under_way_;
    offer(step);
  }
}

void Schedule::offer(std::size_t step) {
  if (flow_.steps[step].phase == Phase::waiting && unmet_[step] == 0) ready_.push_back(step);
}

std::optional<std::size_t> Schedule::take_ready() {
  while (!ready_.empty()) {
    const std::size_t step = ready_.front();
    ready_.pop_front();
    if (flow_.steps[step].phase != Phase::waiting || unmet_[step] != 0 || is_taken_[step]) continue;
    is_taken_[step] = true;
    ++under_way_;
    return step;
  }
  return std::nullopt;
}

void Schedule::release(std::size_t step) {
  is_taken_[step] = false;
  --under_way_;
}

void Schedule::put_back(std::size_t step) {
  release(step);
  offer(step);
}

void Schedule::lacks_inputs(std::size_t step) {
  const PlannedStep& reader = flow_.plan->steps[step];
  for (const PlannedInput& input : reader.in) {
    if (!is_intermediate(*flow_.plan, input)) continue;
    StepState& maker = flow_.steps[input.maker];
    if (maker.phase != Phase::done || maker.made.held[input.output].is_somewhere()) continue;
    maker.demand = why_it_is_needed(reader, input);
    reopen(input.maker);
  }
  put_back(step);
}

void Schedule::is_up_to_date(std::size_t step) {
  release(step);
  flow_.steps[step].reason.clear();
  conclude(step);
}

void Schedule::update(std::size_t step, StepState state) {
  release(step);
  flow_.steps[step] = std::move(state);
  changed.insert(step);
  if (is_under_way(flow_.steps[step])) ++under_way_;
  if (flow_.steps[step].phase == Phase::done) conclude(step);
}

// It is done only if it was given what its makers have last made.
void Schedule::conclude(std::size_t step) {
  StepState& state = flow_.steps[step];
  const std::vector<PlannedInput>& inputs = flow_.plan->steps[step].in;
  bool is_current = unmet_[step] == 0;
  for (std::size_t index = 0; is_current && index < inputs.size(); ++index) {
    const PlannedInput& input = inputs[index];
    is_current = input.maker < 0 ||
                 flow_.steps[input.maker].made.outputs[input.output] == state.made.causes.inputs[index].second;
  }
  state.phase = is_current ? Phase::done : Phase::waiting;
  changed.insert(step);
  if (!is_current) return offer(step);
  for (const std::size_t reader : readers_[step]) {
    if (--unmet_[reader] == 0) offer(reader);
  }
}

void Schedule::reopen(std::size_t step) {
  flow_.steps[step].phase = Phase::waiting;
  offer(step);
  for (std::vector<std::size_t> opened{step}; !opened.empty();) {
    const std::size_t maker = opened.back();
    opened.pop_back();
    changed.insert(maker);
    for (const std::size_t reader : readers_[maker]) {
      ++unmet_[reader];
      if (flow_.steps[reader].phase != Phase::done) continue;
      flow_.steps[reader].phase = Phase::waiting;
      opened.push_back(reader);
    }
  }
}

void Schedule::reconcile() {
  if (final_phase() != FlowState::Phase::succeeded) return;
  const auto at_odds = readers_at_odds(flow_);
  for (const auto& [file, readers] : at_odds) {
    if (!reconciled_.contains(file)) continue;
    StepState& state = flow_.steps[readers.front()];
    state.phase = Phase::failed;
    state.reason = one_line(file) +
                   " keeps changing, so its readers were given different versions. Run the flow again" +
                   "; if steps write there, name in `in` only what they read";
    changed.insert(readers.front());
    return;
  }
  for (const auto& [file, readers] : at_odds) {
    reconciled_.insert(file);
    for (const std::size_t step : readers) {
      if (flow_.steps[step].phase == Phase::done) reopen(step);
    }
  }
}

void Schedule::note_copies(std::size_t step, const std::set<std::string>& paths) {
  const std::string& cluster = flow_.steps[step].cluster;
  for (const PlannedInput& input : flow_.plan->steps[step].in) {
    if (!is_intermediate(*flow_.plan, input) || !flow_.steps[input.maker].made.exists()) continue;
    HeldFile& held = flow_.steps[input.maker].made.held[input.output];
    if (!paths.contains(held.path) || std::ranges::count(held.clusters, cluster) > 0) continue;
    held.clusters.push_back(cluster);
    changed.insert(input.maker);
  }
}

FlowState::Phase Schedule::final_phase() const {
  if (std::ranges::count(flow_.steps, Phase::done, &StepState::phase) == std::ssize(flow_.steps))
    return FlowState::Phase::succeeded;
  return flow_.state.cancelling ? FlowState::Phase::cancelled : FlowState::Phase::failed;
}

}  // namespace cjs
