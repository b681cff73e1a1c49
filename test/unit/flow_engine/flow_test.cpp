#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "flow/engine/rule.hpp"
#include "flow/engine/schedule.hpp"
#include "flow/engine/step_job.hpp"
#include "plans.hpp"

namespace cjs {
namespace {

using StepPhase = StepState::Phase;

FlowRecord begun(FlowPlan plan) {
  const std::size_t count = plan.steps.size();
  return {
      1, std::make_shared<const FlowPlan>(std::move(plan)), {.directory = "flows/x"}, std::vector<StepState>(count)};
}

JobSpec job_of_step(const FlowRecord& flow, std::size_t step) {
  return job_for(task_for(flow, std::make_shared<const Blueprint>(flow.plan), step),
                 [](const std::string&, std::int64_t bytes) { return bytes / 1000; });
}

std::string places(const std::vector<StagedFile>& files) {
  std::string text;
  for (const StagedFile& file : files) text += file.job_path + "@" + file.cluster + ":" + file.path + " ";
  return text;
}

// Stands in for the work on steps, which it takes and hands back in any order.
struct Rehearsal {
  FlowRecord& flow;
  std::mt19937& random;
  bool is_repeatable;  // whether a step makes the same of the same
  std::vector<int> runs = std::vector<int>(flow.steps.size());

  Causes causes_of(std::size_t step) const {
    Causes causes{.script = scripts[step]};
    for (const PlannedInput& input : flow.plan->steps[step].in)
      causes.inputs.emplace_back(input.file.job_path, flow.steps[input.maker].made.outputs[0]);
    if (step % 2 == 0) causes.inputs.emplace_back("tool", tool);
    return causes;
  }

  // The user edits a file that some steps read, after so many turns.
  void play(int turns_until_edit = -1) {
    std::ranges::fill(runs, 0);
    for (StepState& state : flow.steps) state = {.made = state.made};
    Schedule schedule(flow);
    drain(schedule, turns_until_edit);
    schedule.reconcile();
    drain(schedule, -1);
    CHECK(schedule.under_way() == 0);
    CHECK(schedule.final_phase() == FlowState::Phase::succeeded);
  }

  void drain(Schedule& schedule, int turns_until_edit) {
    for (std::vector<std::size_t> running;;) {
      if (turns_until_edit-- == 0) tool += "+";
      const auto step = running.empty() || random() % 2 == 0 ? schedule.take_ready() : std::nullopt;
      if (step) {
        if (begin(schedule, *step)) running.push_back(*step);
      } else if (!running.empty()) {
        std::swap(running[random() % running.size()], running.back());
        end(schedule, running.back());
        running.pop_back();
      } else {
        return;
      }
    }
  }

  bool begin(Schedule& schedule, std::size_t step) const {
    StepState state = flow.steps[step];
    state.given = causes_of(step);
    const auto has_gone = [&](const PlannedInput& input) {
      return !flow.steps[input.maker].made.held[0].is_somewhere();
    };
    if (state.demand.empty() && state.made.causes == state.given) return schedule.is_up_to_date(step), false;
    if (std::ranges::any_of(flow.plan->steps[step].in, has_gone)) return schedule.lacks_inputs(step), false;
    state.phase = StepPhase::submitted;
    schedule.update(step, state);
    return true;
  }

  void end(Schedule& schedule, std::size_t step) {
    const Causes given = flow.steps[step].given;
    std::string made = given.script + (is_repeatable ? "" : std::to_string(random()));
    for (const auto& input : given.inputs) made += input.second;
    ++runs[step];
    schedule.update(step, {.phase = StepPhase::done,
                           .made = {given, {std::to_string(std::hash<std::string>()(made))}, {{{"alpha"}}}}});
  }

  std::vector<std::string> scripts = std::vector<std::string>(flow.steps.size(), "first");
  std::string tool = "tool";
};

}  // namespace

TEST_CASE("no output is written to its place, and only an intermediate stays in the spool") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"mid", "kept", "final", "hamel:/d/far", "/data/near"}},
                                   {"b", "", {"mid", "kept", "x@hamel:/d/far", "/data/near"}}},
                                  {"kept"}));
  flow.steps[0] = {
      .directory = "flows/x/1", .workspace = "/w/s", .held = {{.path = "flows/m"}, {.path = "flows/k"}, {}, {}, {}}};
  CHECK(places(job_of_step(flow, 0).stage_out) ==
        "mid@.:flows/m kept@.:flows/k kept@:/w/s/files/w/kept final@:/w/s/files/w/final far@hamel:/d/.cjs-part-1-3 "
        "near@:/w/s/files/w/near ");
  flow.steps[0].made = {{"script"}, {5, "digest"}, flow.steps[0].held};
  flow.steps[0].made.held[0].clusters = {"alpha", "beta"};
  flow.steps[0].made.held[1].here = "/w/kept";
  CHECK(places(job_of_step(flow, 1).stage_in) ==
        "mid@alpha,beta:flows/m kept@:/w/kept x@hamel:/d/far near@:/data/near ");
}

TEST_CASE("a step waits for the cluster with most of its inputs as long as the move would take") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"x"}}, {"b", "", {}, {"y"}}, {"c", "", {"x", "y"}}}));
  flow.steps[0].made = {{"script"}, {"x"}, {{{"alpha"}, 1000}}};
  flow.steps[1].made = {{"script"}, {"y"}, {{{"beta"}, 90'000}}};
  CHECK(job_of_step(flow, 2).preferred_cluster == "beta");
  CHECK(job_of_step(flow, 2).preferred_for == 100);
}

TEST_CASE("a forecast has the readers of what may change, and the makers of what has gone") {
  FlowRecord flow =
      begun(planned({{"a", "", {}, {"x"}}, {"b", "", {"x"}, {"y"}}, {"c", "", {"y"}, {"z"}}, {"d", "", {"z"}}}));
  for (StepState& state : flow.steps) state.made = {{"script"}, {"digest"}, {{{"alpha"}}}};
  const auto [lost, expected] =
      GENERATE(table<std::string, std::string>({{"", "..R?"}, {"x", "..R?"}, {"y", ".RR?"}, {"xy", "RRR?"}}));
  for (const char file : lost) flow.steps[file - 'x'].made.held[0].clusters.clear();
  std::vector<StepVerdict> verdicts{{}, {}, {StepVerdict::Kind::runs}, {}};
  add_readers(*flow.plan, verdicts);
  add_makers(flow, verdicts);
  std::string letters;
  for (const StepVerdict& verdict : verdicts) letters += ".?R"[static_cast<int>(verdict.kind)];
  CHECK(letters == expected);
}

TEST_CASE("in any order of events, each step ends with what its makers last made") {
  std::mt19937 random(20);
  for (int round = 0; round < 100; ++round) {
    FlowRecord flow = begun(planned(random_steps(9, random)));
    Rehearsal rehearsal{flow, random, round % 2 == 0};
    rehearsal.play();
    for (StepState& state : flow.steps) {
      if (random() % 2 == 0) state.made.held[0] = {};
    }
    rehearsal.play();
    CHECK(std::ranges::max(rehearsal.runs) == 0);
    rehearsal.scripts[random() % 9] = rehearsal.scripts[random() % 9] = "second";
    rehearsal.play();
    for (std::size_t step = 0; step < 9; ++step) CHECK(flow.steps[step].made.causes == rehearsal.causes_of(step));
  }
}

TEST_CASE("whenever a file is edited, all its readers end with one version") {
  std::mt19937 random(21);
  for (int round = 0; round < 100; ++round) {
    FlowRecord flow = begun(planned(random_steps(9, random)));
    Rehearsal rehearsal{flow, random, round % 2 == 0};
    rehearsal.play(round % 18);
    for (std::size_t step = 2; step < 9; step += 2)
      CHECK(flow.steps[step].made.causes.inputs.back() == flow.steps[0].made.causes.inputs.back());
    CHECK(std::ranges::max(rehearsal.runs) <= 2);
  }
}

}  // namespace cjs
