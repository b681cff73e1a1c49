#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "flow/engine/decide.hpp"

namespace cjs {
namespace {

using Catch::Contains;
using StepPhase = StepState::Phase;

FlowPlan planned(std::vector<Step> steps, std::vector<std::string> keep = {}) {
  for (Step& step : steps) step.script = "job.sh";
  return make_plan({.directory = "/w", .steps = std::move(steps), .keep = std::move(keep)},
                   {.directory = "/w",
                    .host = "mars",
                    .read_script = [](const std::string&) { return "true\n"; },
                    .is_directory = [](const std::string&) { return false; }});
}

FlowRecord begun(FlowPlan plan) {
  const std::size_t count = plan.steps.size();
  return {1, std::move(plan), {.directory = "flows/x"}, std::vector<StepState>(count)};
}

JobSpec job_of_step(const FlowRecord& flow, std::size_t step) {
  return job_for(flow, step, [](const std::string&, std::int64_t bytes) { return bytes / 1000; });
}

void end_step(FlowRecord& flow, std::size_t step, const std::string& cluster, int status = 0) {
  REQUIRE(is_ready(flow, step));
  record_end(
      flow, step,
      {.row = {.cluster = cluster}, .spec = job_of_step(flow, step), .ending = Ending::exited, .exit_status = status});
  if (status == 0) flow.steps[step].phase = StepPhase::done;
}

// The steps that run from here on, if all succeed.
std::string run_the_rest(FlowRecord& flow) {
  std::string names;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) {
    if (!is_ready(flow, step)) continue;
    end_step(flow, step, "gamma");
    names += flow.plan.steps[step].name;
  }
  return names;
}

}  // namespace

TEST_CASE("mistakes in a flow are refused by name") {
  CHECK_THROWS_WITH(planned({{"z", "", {"x"}}, {"a", "", {"y"}, {"x"}}, {"b", "", {"./x"}, {"/w/y"}}}),
                    "step a: there is a cycle: a needs y from b, b needs x from a");
  CHECK_THROWS_WITH(planned({{"a", "", {"x"}, {"x"}}}), Contains("a needs x from a"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"x"}}, {"b", "", {}, {"d/../x"}}}), "step b: x is also made by step a");
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"d/"}}, {"b", "", {"d/x"}}}), Contains("d/x is inside d"));
  CHECK_THROWS_WITH(planned({{"a"}, {"a"}}), Contains("another step has this name"));
  CHECK_THROWS_WITH(planned({{"a", "", {"x", "hamel:/data/x"}}}), Contains("rename one"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"."}}}), Contains("own directory"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"x"}}}, {"y"}), "keep: y: no step makes it");
  CHECK_THROWS_WITH(planned({{.name = "a", .options = {"-J", "1-3"}}}), Contains("array"));
}

TEST_CASE("steps given in any order are put after those they need") {
  std::mt19937 random(7);
  for (int round = 0; round < 30; ++round) {
    std::vector<Step> steps;
    for (unsigned step = 0; step < 8; ++step) {
      steps.push_back({.name = "s" + std::to_string(step), .out = {std::to_string(step)}});
      for (unsigned earlier = 0; earlier < step; ++earlier) {
        if (random() % 3 == 0) steps.back().in.push_back(std::to_string(earlier));
      }
    }
    std::ranges::shuffle(steps, random);
    const FlowPlan plan = planned(steps);
    for (int step = 0; step < 8; ++step) {
      for (const PlannedInput& input : plan.steps[step].in) {
        CHECK(input.maker < step);
        CHECK(plan.steps.at(input.maker).name == "s" + input.file.job_path);
      }
    }
  }
}

TEST_CASE("only a file with no place of its own, which another step reads, stays on the clusters") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"mid", "kept", "final", "hamel:/d/far", "/data/near"}},
                                   {"b", "", {"mid", "kept", "x@hamel:/d/far", "/data/near"}}},
                                  {"kept"}));
  const auto places = [](const std::vector<StagedFile>& files) {
    std::string text;
    for (const StagedFile& file : files) text += file.job_path + "@" + file.cluster + ":" + file.path + " ";
    return text;
  };
  CHECK(places(job_of_step(flow, 0).stage_out) ==
        "mid@.:flows/x/0.1/0/mid kept@.:flows/x/0.1/1/kept kept@:/w/kept final@:/w/final far@hamel:/d/far "
        "near@:/data/near ");
  end_step(flow, 0, "alpha");
  CHECK(places(job_of_step(flow, 1).stage_in) ==
        "mid@alpha:flows/x/0.1/0/mid kept@alpha:flows/x/0.1/1/kept x@hamel:/d/far near@:/data/near ");
}

TEST_CASE("a step waits for the cluster with most of its inputs as long as the move would take") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"x"}}, {"b", "", {}, {"y"}}, {"c", "", {"x", "y"}}}));
  end_step(flow, 0, "alpha");
  CHECK_FALSE(is_ready(flow, 2));
  end_step(flow, 1, "beta");
  flow.steps[0].held[0].bytes = 1000;
  flow.steps[1].held[0].bytes = 90'000;
  CHECK(job_of_step(flow, 2).preferred_cluster == "beta");
  CHECK(job_of_step(flow, 2).preferred_for == 100);
}

TEST_CASE("resuming runs just what is needed") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"x"}}, {"b", "", {"x"}, {"y"}}, {"c", "", {"x"}}, {"d", "", {"y"}}}));
  for (const std::size_t step : {0, 1, 2}) end_step(flow, step, "alpha");
  end_step(flow, 3, "alpha", 1);
  CHECK(final_phase(flow) == FlowState::Phase::failed);
  const auto [lost, expected] =
      GENERATE(table<std::string, std::string>({{"", "d"}, {"x", "d"}, {"y", "bd"}, {"xy", "abd"}}));
  for (const char file : lost) flow.steps[file - 'x'].held[0].clusters.clear();
  plan_resumption(flow, std::vector<bool>(4), std::vector<bool>(4));
  CHECK(run_the_rest(flow) == expected);
  CHECK(final_phase(flow) == FlowState::Phase::succeeded);
}

TEST_CASE("a copied store goes on with a flow in a directory of its own, and still finds what was made") {
  FlowRecord flow{.state = {.directory = "flows/x"}, .steps = {{}, {.directory = "flows/x/1"}}};
  for (int repeat = 0; repeat < 2; ++repeat) take_over(flow, "original", "flows/y");
  CHECK(flow.state.directory == "flows/x");
  take_over(flow, "copy", "flows/y");
  CHECK(flow.state.directory == "flows/y");
  CHECK(directory_of(flow, 0) + " " + directory_of(flow, 1) == "flows/x flows/x/1");
}

TEST_CASE("resuming gives up on a job whose input is lost only if it has not started") {
  FlowRecord flow = begun(planned({{"a", "", {}, {"x"}}, {"b", "", {"x"}}}));
  end_step(flow, 0, "alpha");
  flow.steps[0].held[0].clusters.clear();
  flow.steps[1] = {.phase = StepPhase::submitted, .job = {7}};
  const bool started = GENERATE(false, true);
  plan_resumption(flow, {false, false}, {true, started});
  CHECK(flow.state.abandoned.size() == (started ? 0 : 1));
  CHECK(run_the_rest(flow) == (started ? "" : "ab"));
}

}  // namespace cjs
