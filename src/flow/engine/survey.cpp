#include "flow/engine/survey.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "flow/engine/cluster_calls.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

using Phase = StepState::Phase;

constexpr const char* kForced = "it is forced";

// Looks at each file once, and asks a cluster that cannot be reached only once.
class Looker {
 public:
  explicit Looker(const Digests& digests) : digests_(digests) {}

  FileContent operator()(const StagedFile& file) {
    if (const auto silent = silent_.find(file.cluster); silent != silent_.end()) throw StageWaits(silent->second);
    std::string key = file_key(file);
    if (const auto known = seen_.find(key); known != seen_.end()) return known->second;
    try {
      return seen_[std::move(key)] = digests_.of(file);
    } catch (const LinkError&) {
      throw StageWaits(silent_[file.cluster] = file.cluster + " cannot be reached");
    }
  }

 private:
  const Digests& digests_;
  std::unordered_map<std::string, FileContent> seen_;
  StringMap silent_;
};

void force(FlowRecord& flow, const std::string& name) {
  std::vector<std::string> families;
  bool is_known = false;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    const PlannedStep& planned = flow.plan->steps[step];
    if (families.empty() || families.back() != planned.family) families.push_back(planned.family);
    if (!name.empty() && name != planned.name && name != planned.family) continue;
    flow.steps[step].demand = kForced;
    is_known = true;
  }
  if (!is_known) throw Error("no step is named " + one_line(name) + "; the nearest is " + nearest(name, families));
}

// The cluster without which the job can neither start elsewhere nor end.
std::string cluster_holding(const JobDetails& job) {
  const auto holder = std::ranges::find(job.copies, true, &CopyView::holder);
  return job.row.is_running() || holder == job.copies.end() ? job.row.cluster : holder->cluster;
}

bool has_same_files(const PlannedStep& a, const PlannedStep& b) {
  const auto same_input = [](const PlannedInput& x, const PlannedInput& y) {
    return x.file.job_path == y.file.job_path && file_key(x.file) == file_key(y.file) && (x.maker < 0) == (y.maker < 0);
  };
  const auto same_output = [](const PlannedOutput& x, const PlannedOutput& y) {
    return x.is_intermediate == y.is_intermediate && x.has_own_place() == y.has_own_place();
  };
  return std::ranges::equal(a.in, b.in, same_input) && std::ranges::equal(a.out, b.out, same_output);
}

class Carrier {
 public:
  Carrier(Services& services, const Digests& digests) : services_(services), look_(digests) {}

  bool is_of_use(const StepState& state, StepTask task) {
    if (task.state.demand == kForced) return false;
    try {
      if (causes_of(task, std::ref(look_)) != state.given) return false;
    } catch (const StageWaits&) {
      return true;
    }
    const auto job = state.phase == Phase::submitted ? services_.server().details(state.job) : std::nullopt;
    if (job && job->row.state != 'F' && !is_reachable(cluster_holding(*job))) return false;
    if (state.phase == Phase::settling) return state.reason.empty() && is_reachable(state.cluster);
    if (job && job->row.started != 0) return true;
    for (std::size_t index = 0; index < task.inputs.size(); ++index) {
      if (is_intermediate(task.plan(), task.planned().in[index]) && task.inputs[index].held.clusters.empty() &&
          (task.sharing != FlowState::Sharing::all || task.inputs[index].held.here.empty()))
        return false;
    }
    return true;
  }

 private:
  bool is_reachable(const std::string& cluster) {
    if (!cluster.empty() && !reachable_.contains(cluster)) reachable_[cluster] = can_reach(services_, cluster);
    return cluster.empty() || reachable_[cluster];
  }

  Services& services_;
  Looker look_;
  std::map<std::string, bool> reachable_;
};

}  // namespace

void recall(Services& services, FlowStore& store, const Digests& digests, FlowRecord& flow,
            const std::vector<std::string>& forced, const std::vector<std::string>& in_use) {
  flow.steps.assign(flow.plan->steps.size(), {});
  for (const std::string& name : forced) force(flow, name);
  store.recall(flow);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    Made& made = flow.steps[step].made;
    for (std::size_t index = 0; index < made.held.size(); ++index) {
      const PlannedOutput& output = flow.plan->steps[step].out[index];
      HeldFile& held = made.held[index];
      if (!output.is_intermediate) continue;
      for (const std::string& directory : in_use) {
        if (is_within(held.path, directory) || is_within(held.here, folder_here(*flow.plan, directory)))
          held = {.bytes = held.bytes};
      }
      if (!held.here.empty() && digests.here(held.here).digest != made.outputs[index]) held.here.clear();
      if (held.here.empty() && digests.here(output.file.path).digest == made.outputs[index])
        held.here = output.file.path;
    }
  }
  verify_holders(services, flow);
}

void carry_over(Services& services, const Digests& digests, const FlowRecord& before, FlowRecord& flow,
                const std::shared_ptr<const Blueprint>& blueprint) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) places[key_of(flow.plan->steps[step])] = step;
  Carrier carrier(services, digests);
  for (std::size_t index = 0; index < before.steps.size(); ++index) {
    const StepState& old = before.steps[index];
    const PlannedStep& planned = before.plan->steps[index];
    const auto place = places.find(key_of(planned));
    StepState* state = place == places.end() ? nullptr : &flow.steps[place->second];
    if (state != nullptr && old.phase == Phase::done) {
      *state = {.job = old.job,
                .cluster = old.cluster,
                .notes = old.notes,
                .demand = state->demand,
                .cause = old.cause,
                .made = std::move(state->made)};
    } else if (state != nullptr && is_under_way(old) && before.state.sharing == flow.state.sharing &&
               has_same_files(planned, flow.plan->steps[place->second]) &&
               carrier.is_of_use(old, task_for(flow, blueprint, place->second))) {
      Made made = std::move(state->made);
      *state = old;
      state->made = std::move(made);
    } else if (old.phase == Phase::submitted) {
      flow.state.abandoned.push_back(old.job);
    }
  }
}

std::vector<StepVerdict> survey(const Digests& digests, const FlowRecord& flow,
                                const std::shared_ptr<const Blueprint>& blueprint) {
  Looker look(digests);
  std::vector<StepVerdict> verdicts(flow.steps.size());
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    const StepState& state = flow.steps[step];
    // No file need be read for these.
    if (is_under_way(state) || !state.made.exists() || !state.demand.empty()) {
      verdicts[step] = {StepVerdict::Kind::runs, is_under_way(state)   ? state.cause
                                                 : state.made.exists() ? state.demand
                                                                       : kNeverMade};
      continue;
    }
    try {
      StepTask task = task_for(flow, blueprint, step);
      const std::string cause = why_it_runs(*flow.plan, task.planned(), state.made, causes_of(task, std::ref(look)),
                                            [&](const StagedFile& file) { return look(file).digest; });
      if (!cause.empty()) verdicts[step] = {StepVerdict::Kind::runs, cause};
    } catch (const StageWaits& silence) {
      verdicts[step] = {StepVerdict::Kind::may_run, silence.what()};
    }
  }
  add_readers(*flow.plan, verdicts);
  return verdicts;
}

}  // namespace cjs
