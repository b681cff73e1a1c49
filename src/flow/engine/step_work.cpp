#include "flow/engine/step_work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "flow/engine/cluster_calls.hpp"
#include "flow/engine/delivery.hpp"
#include "flow/engine/rule.hpp"
#include "flow/engine/trees.hpp"
#include "flow/engine/workspace_maker.hpp"
#include "stage/identity.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

namespace fs = std::filesystem;
using Phase = StepState::Phase;

std::string mark_at(const StagedFile& file) {
  const auto status = file.cluster.empty() ? status_at(file.path) : std::nullopt;
  return status ? std::to_string(mark_of(*status)) : "";
}

// A cluster that cannot say is waited for. Anything else fails the step.
template <class Work>
StepWork::Outcome outcome_of(StepState& state, const Work& work) {
  const auto wait = [&](const Error& error) {
    state.reason = one_line(error.what());
    return StepWork::Outcome::waits;
  };
  try {
    return work();
  } catch (const StageWaits& error) {
    return wait(error);
  } catch (const LinkError& error) {
    return wait(error);
  } catch (const std::exception& error) {
    state.reason = one_line(error.what());
    state.phase = Phase::failed;
    return StepWork::Outcome::changed;
  }
}

void begin_attempt(StepTask& task, Causes given, std::string cause) {
  StepState& state = task.state;
  // A store that was restored from a backup would count the same attempts again.
  const std::string token = random_hex(8);
  state = {.phase = Phase::submitting,
           .demand = state.demand,
           .cause = std::move(cause),
           .made = std::move(state.made),
           .directory = task.directory + "/" + token,
           .key = task.directory + " " + token};
  state.workspace = folder_here(task.plan(), state.directory);
  state.given = std::move(given);
  for (const PlannedOutput& output : task.planned().out) {
    const bool is_in_spool = output.is_intermediate && task.sharing != FlowState::Sharing::all;
    state.held.push_back({.path = is_in_spool ? fmt::format("{}/{}/{}", state.directory, state.held.size(),
                                                            name_of(output.file.job_path))
                                              : ""});
    state.found.push_back(mark_at(output.file));
  }
}

// Where an output is to end up on this machine. Empty if it does not come here from the workspace.
std::string destination_of(const StepTask& task, std::size_t output) {
  const PlannedOutput& planned = task.planned().out[output];
  if (!planned.file.cluster.empty()) return "";
  if (planned.has_own_place()) return planned.file.path;
  return task.state.held[output].path.empty() ? fmt::format("{}.{}", task.state.workspace, output) : "";
}

}  // namespace

Causes causes_of(StepTask& task, const ContentOf& content_of) {
  const PlannedStep& step = task.planned();
  Causes causes = task.blueprint->recipe_of(step);
  for (std::size_t index = 0; index < step.in.size(); ++index) {
    const StagedFile& file = step.in[index].file;
    if (step.in[index].maker < 0) {
      const FileContent content = content_of(file);
      task.inputs[index] = {content.digest,
                            file.cluster.empty() ? HeldFile{} : HeldFile{{file.cluster}, content.bytes}};
    }
    causes.inputs.emplace_back(file.job_path, task.inputs[index].digest);
  }
  for (const std::string& path : task.blueprint->read_by(step)) {
    const std::string name = path_below(task.blueprint->directory(), path);
    const auto covers = [&](const auto& other) { return is_within(name, other.file.job_path); };
    std::error_code absent;
    if (std::ranges::any_of(step.in, covers) || std::ranges::any_of(step.out, covers) ||
        task.blueprint->hides(step, path) || !fs::is_regular_file(path, absent))
      continue;
    causes.inputs.emplace_back(name, content_of({.job_path = name, .path = path}).digest);
  }
  return causes;
}

StepWork::Outcome StepWork::prepare(StepTask& task) const {
  return outcome_of(task.state, [&] { return prepare_or_throw(task); });
}

StepWork::Outcome StepWork::prepare_or_throw(StepTask& task) const {
  const PlannedStep& step = task.planned();
  Causes causes = causes_of(task, [&](const StagedFile& file) { return digests_.of(file); });
  std::string cause = why_it_runs(task.plan(), step, task.state.made, causes,
                                  [&](const StagedFile& file) { return digests_.of(file).digest; });
  if (cause.empty()) cause = task.state.demand;
  if (cause.empty()) return Outcome::up_to_date;
  for (std::size_t index = 0; index < step.in.size(); ++index) {
    if (task.inputs[index].digest.empty()) throw Error(nothing_provides(task.plan(), step.in[index].file));
    if (is_intermediate(task.plan(), step.in[index]) && !task.inputs[index].held.is_somewhere())
      return Outcome::lacks_inputs;
  }
  begin_attempt(task, std::move(causes), std::move(cause));
  make_flow_folder(parent_of(task.state.workspace));
  if (!task.plan().logs.empty()) fs::create_directories(task.plan().logs);
  if (task.sharing != FlowState::Sharing::none) make_workspace(task);
  return Outcome::changed;
}

StepWork::Outcome StepWork::settle(StepTask& task) const {
  StepState& state = task.state;
  const Outcome outcome = outcome_of(state, [&] {
    if (!state.workspace.empty()) {
      StepDelivery delivery(services_, digests_, task, state.notes);
      // First, since an output may be a link to one of the other files.
      for (std::size_t index = 0; state.reason.empty() && index < task.planned().out.size(); ++index) {
        if (!destination_of(task, index).empty()) delivery.complete(landing_of(task, index).path);
      }
      delivery.return_other_files();
    }
    if (!state.reason.empty()) throw Error(state.reason);
    settle_success(task);
    return Outcome::changed;
  });
  if (state.phase == Phase::failed) outcome_of(state, [&] { return settle_failure(task), Outcome::changed; });
  return outcome;
}

void StepWork::settle_success(StepTask& task) const {
  StepState& state = task.state;
  const PlannedStep& step = task.planned();
  StepDelivery delivery(services_, digests_, task, state.notes);
  // All are looked at before any is replaced.
  std::vector<std::string> sources(step.out.size());
  for (std::size_t index = 0; !state.workspace.empty() && index < step.out.size(); ++index) {
    const StagedFile& file = step.out[index].file;
    const std::string destination = destination_of(task, index);
    sources[index] = landing_of(task, index).path;
    std::error_code absent;
    if (destination.empty() || fs::is_regular_file(sources[index], absent) || fs::is_directory(sources[index], absent))
      continue;
    if (status_at(sources[index])) throw Error(file.job_path + " is neither a file nor a directory, nor a link to one");
    if (destination != file.path && status_at(destination)) continue;
    // It is there already after a crash, or if a program knows the real directory.
    const std::string mark = mark_at(file);
    if (mark.empty() || mark == state.found[index]) throw Error("the script did not make " + file.job_path);
    if (destination != file.path) sources[index] = file.path;
  }
  Made made{.causes = state.given, .held = state.held};
  for (std::size_t index = 0; index < step.out.size(); ++index) {
    const PlannedOutput& output = step.out[index];
    const std::string destination = destination_of(task, index);
    HeldFile& held = made.held[index];
    FileContent content;
    if (!destination.empty()) {
      if (!state.workspace.empty()) delivery.replace(sources[index], destination);
      content = digests_.here(destination);
      if (output.is_intermediate) held.here = destination;
      if (output.has_own_place())
        store_.note_result(task.plan().description.source(), destination, mark_at(output.file));
    } else if (!output.file.cluster.empty()) {
      content = replace_on_cluster(task, index);
      held.clusters = {output.file.cluster};
    } else {
      content = digests_.of({.cluster = state.cluster, .path = held.path});
    }
    if (content.digest.empty()) throw Error(output.file.job_path + " has gone since the script made it");
    if (!held.path.empty()) held.clusters = {state.cluster};
    held.bytes = content.bytes;
    made.outputs.push_back(content.digest);
    // It was a result before another step came to read it, and is now out of date.
    if (!output.has_own_place() && state.made.exists() && state.made.outputs[index] != content.digest &&
        digests_.here(output.file.path).digest == state.made.outputs[index]) {
      delivery.set_aside(output.file.path, output.file.path);
    }
  }
  for (std::size_t index = 0; step.replicas > 1 && index < step.out.size(); ++index) {
    HeldFile& held = made.held[index];
    if (!held.path.empty())
      replicate(services_, {step.out[index].file.job_path, "", held.path}, step.replicas, held, state.notes);
  }
  check_inputs_again(task, made.causes);
  if (!state.workspace.empty()) remove_tree(state.workspace);
  state = {.phase = Phase::done,
           .job = state.job,
           .cluster = state.cluster,
           .notes = state.notes,
           .cause = state.cause,
           .made = std::move(made)};
}

// There is no undo on a cluster, so what the flow did not make is kept.
FileContent StepWork::replace_on_cluster(StepTask& task, std::size_t output) const {
  StepState& state = task.state;
  const StagedFile& file = task.planned().out[output].file;
  if (state.workspace.empty()) return digests_.of(file);
  const StagedFile place = keeper_of(services_, file);
  const StagedFile landing = keeper_of(services_, landing_of(task, output));
  if (place.cluster.empty()) {
    StepDelivery(services_, digests_, task, state.notes).replace(landing.path, place.path);
    return digests_.here(place.path);
  }
  const std::string before = digests_.of(place).digest;
  const bool is_ours = before.empty() || (state.made.exists() && before == state.made.outputs[output]) ||
                       before == digests_.of(landing).digest;
  const std::string old = is_ours ? landing.path + ".old" : fmt::format("{}.before.{}", place.path, state.job.number);
  replace_there(services_.endpoint(place.cluster), landing.path, place.path, old);
  if (!is_ours) state.notes.push_back(fmt::format("what was at {} is now {}", file_key(place), name_of(old)));
  if (is_ours && !before.empty() && !remove_leftover(services_, {place.cluster, old}))
    store_.note_leftover({place.cluster, old});
  return digests_.of(place);
}

// The script may have read either version, so its result counts as following from neither.
void StepWork::check_inputs_again(StepTask& task, Causes& causes) const {
  const std::vector<PlannedInput>& planned = task.planned().in;
  for (std::size_t index = 0; index < causes.inputs.size(); ++index) {
    auto& [name, digest] = causes.inputs[index];
    if (digest.empty() || (index < planned.size() && planned[index].maker >= 0)) continue;
    if (digests_.of(file_among_causes(task.plan(), task.step, index, name)).digest == digest) continue;
    digest = fmt::format("changed under job {}", task.state.job.number);
    task.state.notes.push_back(name + " changed while the step was under way, so the step is not up to date");
  }
}

void StepWork::settle_failure(StepTask& task) const {
  StepState& state = task.state;
  const PlannedStep& step = task.planned();
  const std::string log = log_of(task.plan(), step);
  if (!log.empty() && !state.cluster.empty() && status_at(log))
    state.reason += "; see " + file_label(task.plan(), {.path = log});
  if (state.workspace.empty()) return;
  std::string made;
  for (std::size_t index = 0; index < step.out.size(); ++index) {
    const StagedFile landing = landing_of(task, index);
    if (!landing.cluster.empty()) {
      const StagedFile kept = keeper_of(services_, landing);
      store_.note_leftover({kept.cluster, kept.path});
    } else if (made.empty() && status_at(landing.path)) {
      made = fmt::format("what it made of {} is {}", landing.job_path, file_label(task.plan(), landing));
    }
  }
  if (!made.empty()) state.notes.push_back(made);
}

}  // namespace cjs
