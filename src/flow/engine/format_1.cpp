#include "flow/engine/format_1.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "flow/engine/trees.hpp"

namespace cjs {
namespace {

using Phase = StepState::Phase;

Seconds last_change_in(const std::string& path) {
  struct stat top {};
  Seconds latest = stat(path.c_str(), &top) == 0 ? top.st_ctime : now();
  for_each_file(path, [&](const std::string&, const struct stat& status) {
    latest = std::max<Seconds>(latest, status.st_ctime);
  });
  return latest;
}

}  // namespace

void migrate_flow(Services& services, const Digests& digests, FlowRecord& flow) {
  const auto blueprint = std::make_shared<const Blueprint>(flow.plan);
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    StepState& state = flow.steps[step];
    if (state.phase == Phase::waiting || state.phase == Phase::failed) continue;
    const PlannedStep& planned = flow.plan->steps[step];
    if (state.directory.empty()) state.directory = flow.state.directory;
    state.key = fmt::format("{} {} {}", state.directory, step, state.attempt);
    state.held.resize(planned.out.size());
    for (std::size_t index = 0; index < planned.out.size(); ++index) {
      if (!planned.out[index].is_intermediate) continue;
      state.held[index].path = fmt::format("{}/{}.{}/{}/{}", state.directory, step, state.attempt, index,
                                           name_of(planned.out[index].file.job_path));
    }
    const auto job = state.job.number == 0 ? std::nullopt : services.server().details(state.job);
    const Seconds submitted = job ? job->created : state.phase == Phase::submitting ? now() : 0;
    StepTask task = task_for(flow, blueprint, step);
    state.given = causes_of(task, [&](const StagedFile& file) {
      return file.cluster.empty() && last_change_in(file.path) <= submitted ? digests.here(file.path) : FileContent{};
    });
    if (state.phase != Phase::done) continue;
    state.made = {.causes = std::move(state.given), .held = std::move(state.held)};
    for (const PlannedOutput& output : planned.out) {
      const std::string digest =
          output.has_own_place() && output.file.cluster.empty() ? digests.here(output.file.path).digest : "";
      state.made.outputs.push_back(digest.empty() ? fmt::format("made by job {}", state.job.number) : digest);
    }
  }
  flow.state.format = kFlowFormat;
}

}  // namespace cjs
