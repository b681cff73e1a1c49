#include "route/held.hpp"

#include <catch2/catch.hpp>

#include "config/yaml.hpp"
#include "route/sizes.hpp"

namespace cjs {
namespace {

Held held(const std::string& cluster, const Resources& resources, const std::string& node = "",
          const std::string& queue = "") {
  static const Config kConfig = read_config({Yaml::parse(R"(clusters:
  home: {kind: pbspro, whole_nodes: {cpus: 48, gpus: 4, queues: {thin: {cpus: 24}}}}
  mixed: {kind: slurm}
  greedy: {kind: slurm, directives: ["#SBATCH --exclusive"]}
  pc: {kind: host, slots: 4})",
                                                         "c")});
  const Survey survey{
      {}, {{.name = "n1", .cpus = 16}, {.name = "g1", .cpus = 64, .gpus = 8}, {.name = "g2", .cpus = 64, .gpus = 8}}};
  JobSpec job{.resources = resources};
  if (!queue.empty()) job.destinations = {{queue}};
  settle_size(kConfig, job);
  return held_on(job, *kConfig.find(cluster), kConfig, {{"mixed", survey}, {"greedy", survey}}, node);
}

}  // namespace

TEST_CASE("a job that has nodes to itself holds all of them") {
  const Resources one{.place = "excl", .sized = true};
  CHECK(held("pc", one) == Held{4});
  CHECK(held("pc", {}) == Held{1});
  CHECK(held("home", one) == Held{48, 4});
  CHECK(held("mixed", one) == Held{64, 8});
  CHECK(held("mixed", one, "n1.example.org") == Held{16});
  CHECK(held("greedy", {}, "n1") == Held{16});
  CHECK(held("home", {.chunks = {{.count = 3, .cpus = 2}}, .place = "scatter:exclhost"}) == Held{144, 12});
  CHECK(held("home", {.chunks = {{.count = 3, .cpus = 2}}, .place = "excl"}) == Held{48, 4});
  CHECK(held("home", {.chunks = {{.count = 3, .cpus = 30}}, .place = "excl"}) == Held{144, 12});
}

TEST_CASE("chunks that name no CPUs hold the GPUs of whole_nodes, at home and elsewhere") {
  const Resources two{.chunks = {{.count = 2, .default_cpus = true}}, .sized = true};
  CHECK(held("home", two) == Held{96, 8});
  CHECK(held("mixed", two) == Held{96, 8});
  CHECK(held("home", two, "", "thin") == Held{48});
  CHECK(held("home", {.chunks = {{.count = 2, .cpus = 3}}, .sized = true}) == Held{6});
}

}  // namespace cjs
