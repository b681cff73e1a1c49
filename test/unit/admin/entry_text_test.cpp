#include "admin/entry_text.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "adapters/discover.hpp"
#include "config/yaml.hpp"

using namespace cjs;

namespace {

std::string with_b(const std::string& text) { return with_entry(text, "c", "b", {"kind: host"}); }

}  // namespace

TEST_CASE("an entry is added in the file's own layout, and nothing else changes") {
  CHECK(with_b("") == "clusters:\n  b:\n    kind: host\n");
  CHECK(with_b("server: x # mine") == "server: x # mine\nclusters:\n  b:\n    kind: host\n");
  CHECK(with_b("clusters:\nserver: x\n") == "clusters:\n  b:\n    kind: host\nserver: x\n");
  CHECK(with_b("# top\nclusters:\n    a: {kind: nqs}\n    # old\n\n# the name\nserver: x\n") ==
        "# top\nclusters:\n    a: {kind: nqs}\n    # old\n    b:\n        kind: host\n\n# the name\nserver: x\n");
  CHECK(with_b("\uFEFFclusters:\r\n  a:\r\n    kind: nqs\r\n") ==
        "\uFEFFclusters:\r\n  a:\r\n    kind: nqs\r\n  b:\r\n    kind: host\r\n");
  CHECK_THROWS_WITH(with_b("clusters:\n  b: {kind: nqs}"), "c:2: b: there is an entry of this name already");
  CHECK_THROWS_WITH(with_b("clusters: {a: {kind: nqs}}"), Catch::Contains("written in { }"));
}

TEST_CASE("any line of text reads back from its YAML") {
  const std::vector<std::string> pieces{"a", "null", "~", ":", " ", "#", "'", "\"", "-", "[", ",", "@", "*", "$", "한"};
  std::mt19937 random(5);
  for (int round = 0; round < 500; ++round) {
    std::string text;
    for (auto count = random() % 4; count > 0; --count) text += pieces[random() % pieces.size()];
    const Yaml read = Yaml::parse("one: " + yaml_word(text) + "\nlist: " + yaml_list({text, text}), "c");
    CHECK(read.require("one").scalar == text);
    CHECK(read.require("list").children.at(1).scalar == text);
  }
}

TEST_CASE("a limit is written only if every queue has one") {
  const Survey survey{{{.name = "a", .max_walltime = 3600, .max_cpus = 4}, {.name = "b", .max_walltime = 7200}}};
  CHECK(survey_lines(survey) == std::vector<std::string>{"queues: [a, b]", "max_walltime: 02:00:00"});
  CHECK(survey_lines({}).empty());
}

TEST_CASE("the sizes that are written read back") {
  const DefaultChunk node{48, 4, std::int64_t{192} << 30, true};
  const Survey survey{{{.name = "a", .is_default = true, .default_chunk = node},
                       {.name = "b", .default_chunk = {4}},
                       {.name = "c", .max_queued = 20, .default_chunk = node}}};
  const std::vector<std::string> lines = survey_lines(survey);
  CHECK(lines == std::vector<std::string>{"queues: [a, b, c]", "max_queued: 20",
                                          "whole_nodes: {cpus: 48, gpus: 4, memory: 192GiB, queues: {b: false}}",
                                          "default_chunk: {queues: {b: {cpus: 4}}}"});
  const Config config = read_config({Yaml::parse(with_entry("", "c", "x", {"kind: pbspro", lines[2], lines[3]}), "c")});
  CHECK(config.clusters[0].default_chunks == std::map<std::string, DefaultChunk>{{"", node}, {"b", {4}}});
}

TEST_CASE("schedulers are found once each, among a login's chatter") {
  CHECK(
      parse_discovery("Welcome\ncjs-found torque /a b\ncjs-found torque /a b\ncjs-found nqs /c\n") ==
      std::vector<FoundScheduler>{{ClusterKind::torque, "/a b"}, {ClusterKind::nqsv, "/c"}, {ClusterKind::nqs, "/c"}});
}
