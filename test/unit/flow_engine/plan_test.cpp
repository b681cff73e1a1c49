#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "base/wire.hpp"
#include "flow/patterns.hpp"
#include "plans.hpp"

namespace cjs {
namespace {

using Catch::Contains;

// "name<input,input>output ..." with a * after an output that stays on the clusters.
std::string sketch_of(const FlowPlan& plan) {
  std::vector<std::string> steps;
  for (const PlannedStep& step : plan.steps) {
    std::vector<std::string> in;
    std::vector<std::string> out;
    in.reserve(step.in.size());
    out.reserve(step.out.size());
    for (const PlannedInput& input : step.in) in.push_back(input.file.job_path);
    for (const PlannedOutput& output : step.out)
      out.push_back(output.file.job_path + (output.has_own_place() ? "" : "*"));
    steps.push_back(step.name + "<" + join(in, ",") + ">" + join(out, ","));
  }
  return join(steps, " ");
}

}  // namespace

TEST_CASE("mistakes in a flow are refused by name") {
  CHECK_THROWS_WITH(planned({{"z", "", {"x"}}, {"a", "", {"y"}, {"x"}}, {"b", "", {"./x"}, {"/w/y"}}}),
                    "step a: there is a cycle: a needs y from b, b needs x from a");
  CHECK_THROWS_WITH(planned({{"a", "", {"x"}, {"x"}}}), Contains("a needs x from a"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"x"}}, {"b", "", {}, {"d/../x"}}}),
                    "step b: d/../x: it is also made by step a");
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"d/"}}, {"b", "", {"d/x"}}}), Contains("d/x is inside d"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"d/"}}, {"b", "", {"d/*.txt"}}}), Contains("d/*.txt is inside d"));
  CHECK_THROWS_WITH(planned({{"a"}, {"a"}}), Contains("another step has this name"));
  CHECK_THROWS_WITH(planned({{"a", "", {"x", "hamel:/data/x"}}}), Contains("rename one"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"."}}}), Contains("own directory"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"flow-logs/x"}}}), Contains("logs"));
  CHECK_THROWS_WITH(planned({{"a", "", {}, {"x"}}}, {"y"}), "keep: y: no step makes it");
  CHECK_THROWS_WITH(planned({{.name = "a", .options = {"-J", "1-3"}}}), Contains("array"));
  CHECK_THROWS_WITH(planned({{"a", "", {"*.txt"}}}), Contains("step a: *.txt: no step makes a file like that"));
  CHECK_THROWS_WITH(planned({{.name = "a", .out = {"{m}"}, .each = {{"n", {"1"}}}}}), Contains("a value for {m}"));
  CHECK_THROWS_WITH(planned({{.name = "a", .out = {"x"}, .each = {{"n", {"1", "2"}}}}}),
                    Contains("also made by step a.1"));
  CHECK_THROWS_WITH(planned({{.name = "a", .values = {{"a b", "1"}}}}), Contains("cannot name a value"));
  CHECK_THROWS_WITH(planned({{.name = "a", .each_file = "*.txt"}}), Contains("name the part that varies"));
  const std::vector<std::string> many(400, "x");
  CHECK_THROWS_WITH(planned({{.name = "a", .each = {{"m", many}, {"n", many}}}}), Contains("at most 100000 steps"));
}

TEST_CASE("steps given in any order are put after those they need") {
  std::mt19937 random(7);
  for (int round = 0; round < 30; ++round) {
    std::vector<Step> steps = random_steps(8, random);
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

TEST_CASE("a step is made for each combination and each file, and a pattern gathers what they make") {
  const FlowPlan plan =
      planned({{.name = "all", .in = {"fit/*"}, .out = {"all"}},
               {.name = "cut", .out = {"cut/{s}"}, .each_file = "raw/{s}.txt"},
               {.name = "fit", .out = {"fit/{s}-{k}"}, .each = {{"k", {"1", "2"}}}, .each_file = "cut/{s}"}},
              {}, {{"raw/a.txt", "raw/b*.txt", "raw/.c.txt", "raw/d.csv"}});
  CHECK(sketch_of(plan) ==
        "cut.a<raw/a.txt>cut/a* cut.b*<raw/b*.txt>cut/b** fit.a.1<cut/a>fit/a-1 fit.a.2<cut/a>fit/a-2 "
        "fit.b*.1<cut/b*>fit/b*-1 fit.b*.2<cut/b*>fit/b*-2 all<fit/a-1,fit/a-2,fit/b*-1,fit/b*-2>all");
  CHECK(plan.jobs.size() == 1);
  CHECK(sketch_of(decode<FlowPlan>(encode(plan))) == sketch_of(plan));
}

TEST_CASE("a directory stands for what steps make in it and the user's files, and not for leftovers") {
  const Disk disk{{"d", "d/mine", "d/old", "d/x", "d/sub", "d/sub/old"}, {"d/old", "d/x", "d/sub/old"}};
  const FlowPlan plan = planned({{"b", "", {"d"}, {"d/sum"}}, {"a", "", {}, {"d/x", "d/deep/y"}}}, {}, disk);
  CHECK(sketch_of(plan) == "a<>d/x,d/deep/y b<d/deep/y,d/mine,d/x>d/sum");
  CHECK(plan.steps[1].in_words == std::vector<std::string>{"d"});
  CHECK(join(plan.leftovers, " ") == "/w/d/old /w/d/sub/old");
  CHECK(sketch_of(planned({{"b", "", {"hamel:/d"}}, {"a", "", {}, {"hamel:/d/x"}}})) == "a<>x b<d,d/x>");
}

TEST_CASE("a step's own results never become its items") {
  const Step copy{.name = "copy", .out = {"{x}.copy.txt"}, .each_file = "{x}.txt"};
  CHECK(sketch_of(planned({copy}, {}, {{"a.txt", "a.copy.txt"}, {"a.copy.txt"}})) == "copy.a<a.txt>a.copy.txt");
}

TEST_CASE("keep takes a pattern") {
  const Step make{.name = "a", .out = {"m/{n}"}, .each = {{"n", {"1"}}}};
  for (const char* pattern : {"m/{n}", "m/*", "m"})
    CHECK(sketch_of(planned({make, {"b", "", {"m/1"}}}, {pattern})) == "a.1<>m/1 b<m/1>");
}

TEST_CASE("a pattern finds values that give the path again, whatever letters they hold") {
  std::mt19937 random(20);
  const auto word = [&] {
    std::string text = "w";
    for (auto length = random() % 5; length > 0; --length) text += "ab.-_ *?[]{}\\$'"[random() % 15];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    const std::string text = std::vector{"/{a}.txt", "/{a}/{b}", "/x/{a}-{b}.{a}", "/{a}/{a}_{b}"}[random() % 4];
    const std::string path = with_values(text, {{"a", word()}, {"b", word()}}, {});
    const ItemPattern pattern(text, {});
    const auto values = pattern.values_in(path);
    REQUIRE(values);
    CHECK(with_values(text, values.value_or(StringMap()), {}) == path);
    CHECK(matching_part(pattern.for_glob(), path + "/below") == path);
    CHECK(fixed_start(as_literal_pattern(path)) == path);
  }
}

}  // namespace cjs
