#include "pipeline/spec.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "cjs/error.hpp"
#include "pipeline/plan.hpp"
#include "pipeline/timeline.hpp"

namespace cjs::pipeline {
namespace {

const Config kTwoPcs{.clusters = {{.name = "pc1", .pool = "lab"}, {.name = "pc2", .pool = "lab"}, {.name = "other"}}};
const std::string kExample = R"(input: frames/*.png
output: done
segments:
  - {name: denoise, run: './denoise "$IN" "$OUT"', hosts: [pc1, pc2]}
  - {name: detect,  run: './detect "$IN" "$OUT"',  hosts: 4}
)";

Spec parsed(const std::string& text) { return parse_spec(text, "/no/where/p.yaml", &kTwoPcs); }

}  // namespace

TEST_CASE("a pipeline's paths are from its file") {
  const Spec spec = parsed(kExample);
  CHECK(spec.input_directory == "/no/where/frames");
  CHECK(spec.input_pattern == "*.png");
  CHECK(spec.output == "/no/where/done");
  CHECK(spec.segments[0].pinned == std::vector<std::string>{"pc1", "pc2"});
  CHECK(spec.segments[1].count == 4);
  CHECK(pool_of(spec, kTwoPcs) == std::vector<std::string>{"pc1", "pc2"});
  CHECK(parsed(replace_all(kExample, "/*.png", "/")).input_pattern == "*");
  CHECK(parsed(replace_all(kExample, "frames/*.png", "../a/b*/c.png")).input_directory == "/no/a");
}

TEST_CASE("mistakes are named with their line") {
  const auto [from, to, message] = GENERATE(table<std::string, std::string, std::string>({
      {"output: done", "output: frames/", ":2: output: results keep"},
      {"output", "ouptut", ":2: ouptut: no such key here; the nearest is 'output'"},
      {"*.png", "**/*.png", ":1: input: ** is not"},
      {"pc2", "pc22", ":4: hosts: no cluster of kind host is named 'pc22'; the nearest is 'pc2'"},
      {"pc2", "pc1", "named twice"},
      {"hosts: 4", "hosts: 0", ":5: hosts: '0' is not"},
      {"name: detect", "name: denoise", ":5: name: an earlier segment"},
      {"output: done", "output: done\npool: lap", ":3: pool: no pool is named 'lap'"},
  }));
  CHECK_THROWS_WITH(parsed(replace_all(kExample, from, to)), Catch::Contains(message));
}

TEST_CASE("a damaged file is read, or refused with its name") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string text = kExample;
    text.replace(random() % text.size(), random() % 9, 1, kExample[random() % kExample.size()]);
    try {
      const Spec spec = parsed(text);
      CHECK(!spec.segments.at(0).command.empty());
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::StartsWith("/no/where/p.yaml:"));
    }
  }
}

TEST_CASE("the first result takes the sum of all times, and the rest follow at the slowest segment's pace") {
  const Spec spec{.segments = std::vector<Segment>(4, {.count = 2})};
  const std::vector<double> tenths(4, 0.1);
  const Plan even = predict(spec, {"a", "b", "c", "d"}, {0.3, 0.5, tenths, {3, 3, 3, 3}, tenths}, 11, 1);
  CHECK(even.first == Approx(13.6));
  CHECK(even.total == Approx(43.6));

  const Times uneven{0, 0, tenths, {1, 4, 1, 2}, tenths};
  CHECK(predict(spec, split("a,b,c,d,e,f,g,h,i", ','), uneven, 9, 1).pcs == std::vector<double>{1, 4, 1, 2});
  CHECK(predict(spec, {"a", "b", "c", "d"}, uneven, 9, 1).slowest == 1);
  CHECK(predict(spec, {"a"}, uneven, 9, 1).total == Approx(8.8 + 8 * 8));
  CHECK(predict(spec, {"a", "b", "c", "d"}, {0.3, 0.5, tenths, {3, 3, 3, 3}, tenths}, 12, 4).total ==
        Approx(13.6 + 2 * 3));
}

TEST_CASE("names stay text in the timeline") {
  const std::string svg = timeline_svg("t", {.segments = {{.name = "<a&b>"}}}, {{"pc1", 0, Activity::compute, 5, 900}});
  CHECK_THAT(svg, Catch::Contains(">&lt;a&amp;b&gt;<") && Catch::Contains(">pc1<"));
}

}  // namespace cjs::pipeline
