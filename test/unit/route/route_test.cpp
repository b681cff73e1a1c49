#include "route/route.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "config/yaml.hpp"

using namespace cjs;

namespace {

using Facts = std::map<std::string, ClusterFacts>;

Config clusters(const std::string& entries) {
  return read_config({Yaml::parse("server: mars\nclusters:\n" + entries, "c")});
}

// A letter per cluster: y, n or ?.
std::string verdicts(const JobSpec& job, const Config& config, const Facts& facts = {},
                     const std::vector<Need>& needs = {}) {
  std::string letters;
  for (const Route& route : routes_for(job, needs, config, facts)) letters += "yn?"[static_cast<int>(route.verdict)];
  return letters;
}

JobSpec sent_to(std::vector<Destination> destinations) { return {.destinations = std::move(destinations)}; }
JobSpec asking(Resources resources) { return {.resources = std::move(resources)}; }

const Need kGcc{Need::Kind::module, "gcc"};
const Need kData{Need::Kind::directory, "/data"};

}  // namespace

TEST_CASE("a named queue sends a job only where it exists") {
  const Config config = clusters(" a: {kind: pbspro, queues: {long: week}}\n b: {kind: slurm}\n c: {kind: host}");
  const Facts surveyed{{"b", {true, Survey{{{"debug"}, {"long"}}}}}};
  CHECK(verdicts({}, config) == "yyy");
  CHECK(verdicts(sent_to({{"long"}}), config) == "y?n");
  CHECK(verdicts(sent_to({{"long"}}), config, surveyed) == "yyn");
  CHECK(verdicts(sent_to({{"workq"}}), config, surveyed) == "nny");
  const auto routes = routes_for(sent_to({{"nosuch"}, {"long", "a"}}), {}, config, surveyed);
  CHECK(routes[0].request.queue == "week");
  CHECK(routes[1].unknown_queue);
}

TEST_CASE("a job that names no queue goes to the site's default, unless workq is renamed") {
  const Config config =
      clusters(" a: {kind: pbspro, queues: [route, workq]}\n b: {kind: slurm, queues: {workq: batch}}");
  const auto routes = routes_for({}, {}, config, {});
  CHECK(routes[0].request.queue.empty());
  CHECK(routes[1].request.queue == "batch");
  CHECK(routes_for(sent_to({{"workq"}}), {}, config, {})[0].request.queue == "workq");
}

TEST_CASE("a job that names no queue is left to the site if any queue could take it") {
  const Config config = clusters(" a: {kind: slurm}");
  const Facts facts{{"a",
                     {true, Survey{{{.name = "short", .is_default = true, .max_walltime = 60},
                                    {.name = "long", .max_walltime = 600}}}}}};
  CHECK(verdicts(asking({.walltime = 600}), config, facts) == "y");
  CHECK(verdicts(asking({.walltime = 601}), config, facts) == "n");
  CHECK(verdicts({.destinations = {{"short"}}, .resources = {.walltime = 600}}, config, facts) == "n");
}

TEST_CASE("a destination names a cluster, a pool or the server") {
  const Config config = clusters(" a: {kind: pbspro}\n lab: {kind: host, hosts: [p, q]}");
  CHECK(verdicts(sent_to({{"", "lab"}}), config) == "nyy");
  CHECK(verdicts(sent_to({{"", "a"}, {"", "q"}}), config) == "yny");
  CHECK(verdicts(sent_to({{"", "mars"}}), config) == "yyy");
}

TEST_CASE("limits of the entry, the queue, the nodes and the slots leave a cluster out") {
  const Config config =
      clusters(" a: {kind: pbspro, max_walltime: 2h}\n b: {kind: pbspro}\n c: {kind: host, slots: 8}");
  const NodeInfo node{.state = "down", .cpus = 6, .gpus = 1, .memory_bytes = 1000};
  const Facts facts{{"b", {true, Survey{{{.name = "q", .is_default = true, .max_walltime = 3600}}, {node, node}}}},
                    {"c", {true, Survey{{}, {{.cpus = 2}}}}}};
  CHECK(verdicts(asking({.walltime = 3600}), config, facts) == "yyy");
  CHECK(verdicts(asking({.walltime = 3601}), config, facts) == "yny");
  CHECK(verdicts(asking({.walltime = 7201}), config, facts) == "nny");
  CHECK(verdicts(asking({.chunks = {{.cpus = 8}}}), config, facts) == "yny");
  CHECK(verdicts(asking({.chunks = {{.cpus = 9}}, .totals = true}), config, facts) == "yyn");
  CHECK(verdicts(asking({.chunks = {{.count = 3, .cpus = 4}}}), config, facts) == "ynn");
  CHECK(verdicts(asking({.chunks = {{.count = 3}}, .place = "scatter"}), config, facts) == "ynn");
  CHECK(verdicts(asking({.chunks = {{.gpus = 2}}}), config, facts) == "ynn");
  CHECK(verdicts(asking({.chunks = {{.memory_bytes = 1001}}}), config, facts) == "yny");
  CHECK(verdicts(asking({.chunks = {{.gpus = 1}}}), config) == "yy?");
  CHECK(routes_for(asking({.walltime = 3601}), {}, config, facts)[1].reason ==
        "walltime 01:00:01 is beyond queue q's limit of 01:00:00");
}

TEST_CASE("chunks count as nodes only when they are scattered") {
  const Config config = clusters(" a: {kind: slurm, max_nodes: 2}");
  CHECK(verdicts(asking({.chunks = {{.count = 64}}}), config) == "y");
  CHECK(verdicts(asking({.chunks = {{.count = 3}}, .place = "excl:scatter"}), config) == "n");
}

TEST_CASE("accounts and resources take the site's names") {
  const Config config = clusters(R"( a:
    kind: pbspro
    account: fallback
    accounts: {ours: theirs, gone: }
    resources: {jobfs: , storage: filesystems, model=sky: cpu=skylake, ngpus: gpu, mem: }
 b: {kind: pbspro, accounts: {"*": all}})");
  const auto request = [&](const JobSpec& job, int cluster = 0) {
    return routes_for(job, {}, config, {}).at(cluster).request;
  };
  CHECK(request({.account = "ours"}).account == "theirs");
  CHECK(request({.account = "other"}).account == "other");
  CHECK(request({.account = "other"}, 1).account == "all");
  CHECK(request({.account = "gone"}).account == "fallback");
  CHECK(request({.project = "ours"}).project == "theirs");
  const JobSpec banked{.account = "ours", .cluster_accounts = {{"a", ""}}};
  CHECK(request(banked).account.empty());
  CHECK(verdicts(banked, config) == "yn");
  const JobSpec job = asking({.chunks = {{.gpus = 2, .memory_bytes = 5, .other = {{"model", "sky"}}}},
                              .other = {{"jobfs", "1gb"}, {"storage", "x"}}});
  CHECK(request(job).resources ==
        Resources{.chunks = {{.other = {{"cpu", "skylake"}, {"gpu", "2"}}}}, .other = {{"filesystems", "x"}}});
  CHECK(request(job, 1).resources == job.resources);
}

TEST_CASE("clusters that lack a need stay out, if another has it") {
  const Config config = clusters(" a: {kind: host}\n b: {kind: host}");
  const auto given = [&](const ClusterFacts& a, const ClusterFacts& b) {
    return verdicts({}, config, {{"a", a}, {"b", b}}, {kGcc, kData});
  };
  const auto has = [](bool gcc, bool data) { return ClusterFacts{true, {}, {{kGcc, gcc}, {kData, data}}}; };
  CHECK(given({true}, {true}) == "??");
  CHECK(given(has(true, true), {true}) == "y?");
  CHECK(given(has(true, false), {true}) == "??");
  CHECK(given(has(true, false), {false}) == "y?");
  CHECK(given(has(true, false), has(true, true)) == "ny");
  CHECK(given(has(true, false), has(false, false)) == "yn");
  CHECK(given(has(true, false), has(false, true)) == "yy");
  CHECK(given(has(false, false), has(false, false)) == "yy");
  CHECK(verdicts(sent_to({{"", "a"}}), config, {}, {kGcc}) == "yn");
}

TEST_CASE("whatever the clusters have, once the reachable ones have answered some cluster takes the job") {
  const Config config = clusters(" lab: {kind: host, hosts: [a, b, c, d]}");
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    Facts facts;
    for (const char* name : {"a", "b", "c", "d"}) {
      if (!facts.empty() && random() % 3 == 0) continue;
      facts[name] = {true, {}, {{kGcc, random() % 2 == 0}, {kData, random() % 2 == 0}}};
    }
    CHECK(contains(verdicts({}, config, facts, {kGcc, kData}), "y"));
  }
}

TEST_CASE("the key tells apart what routing does, and nothing else") {
  CHECK(route_key({.name = "a", .script = "x", .sbatch_options = {{"job-name", "a"}, {"output", "o"}}}) ==
        route_key({}));
  CHECK(route_key({.sbatch_options = {{"constraint", "a100"}}}) != route_key({}));
  CHECK(route_key({.excluded = {"a"}}) != route_key({}));
  CHECK(route_key(asking({.walltime = 1})) != route_key({}));
}

TEST_CASE("-V leaves this machine's variables behind, and -v nothing") {
  const JobSpec job{.variables = {{"PATH", "/mine"}, {"N", "2"}},
                    .exported = {{"HOME", "/h"},
                                 {"SSH_AUTH_SOCK", "s"},
                                 {"N", "1"},
                                 {"DATA_PATH", "/old/x"},
                                 {"PBS_JOBID", "7"},
                                 {"BASH_FUNC_f%%", "()"}}};
  const Config config = clusters(" a: {kind: host, ssh: a, paths: {/old: /new}}\n b: {kind: host}");
  CHECK(variables_for(config.clusters[0], job) == StringMap{{"PATH", "/mine"}, {"N", "2"}, {"DATA_PATH", "/new/x"}});
  CHECK(variables_for(config.clusters[1], job) ==
        StringMap{{"PATH", "/mine"}, {"N", "2"}, {"DATA_PATH", "/old/x"}, {"HOME", "/h"}, {"SSH_AUTH_SOCK", "s"}});
}
