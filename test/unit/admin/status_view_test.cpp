#include "admin/status_view.hpp"

#include <catch2/catch.hpp>

#include "base/text.hpp"
#include "config/yaml.hpp"

using namespace cjs;

namespace {

Status sample_status() {
  Status status{.host_work = {{"pc1", "denoise: 7.png"}}, .time = 20 * 3600};
  status.config = outline_of(read_config({Yaml::parse(R"(clusters:
  hamel: {kind: pbspro}
  pc1: {kind: host, pool: lab, windows: 18:00-08:00, time_zone: UTC})",
                                                      "c")}),
                             status.time);
  const Survey survey{{}, {{"n\"1\xff", "free", 8, 3}, {"n2", "down", 8}}};
  status.overview = {.server = "mars", .unfinished_jobs = 3};
  status.overview.clusters = {{.name = "hamel",
                               .kind = "pbspro",
                               .reachable = true,
                               .state = "up",
                               .survey = survey,
                               .surveyed = status.time - 300,
                               .copies_waiting = 1,
                               .copies_running = 1,
                               .link = ClusterView::Link::up},
                              {.name = "pc1",
                               .kind = "host",
                               .state = "down: no route to host",
                               .link = ClusterView::Link::down,
                               .has_trouble = true}};
  status.overview.active = {
      {.row = {.id = {8}, .owner = "me", .name = "sweep-of-temperatures-0042"},
       .copies = {{"hamel", "71.h", "queued"}, {"pc1", "", "sending inputs 40%"}}},
      {.row = {.id = {9}, .state = 'R', .owner = "me", .name = "fit", .started = status.time - 5, .cluster = "hamel"},
       .copies = {{"hamel", "70.h", "running"}}}};
  status.rows = {status.overview.active[0].row, {.id = {10}, .state = 'H', .owner = "me"}};
  return status;
}

}  // namespace

TEST_CASE("cjs nodes shows ages, windows, work and what is down") {
  CHECK("\n" + clusters_text(sample_status()) == R"(
CLUSTER  KIND    LINK  NODES UP  CPUS USED  GPUS USED  QUEUED  RUNNING    AGE
hamel    pbspro  up         1/2        3/8          -       1        1     5m
pc1      host    down         -          -          -       0        0  never

HOST  POOL  WINDOW       NOW              WORK
pc1   lab   18:00-08:00  open for 12h00m  denoise: 7.png

pc1: down: no route to host
)");
}

TEST_CASE("cjs top shows each copy, running jobs first, and fits the screen") {
  CHECK_THAT(top_text(sample_status(), 50), Catch::EndsWith(R"(
JOB      NAME                  USER  S  TIME  CLUSTER  ITS ID  DOING
9.mars   fit                   me    R    5s  hamel    70.h    running
8.mars   sweep-of-t*ures-0042  me    Q     -  hamel    71.h    queued
                                              pc1      -       sending inputs 40%
10.mars  -                     me    H     -  -        -       -
)"));
  for (std::size_t height = 0; height < 13; ++height) {
    CHECK(std::ranges::count(top_text(sample_status(), height), '\n') <= static_cast<long>(height));
  }
}

TEST_CASE("cjs top gives a count only while it is current") {
  Status status = sample_status();
  ClusterView& hamel = status.overview.clusters[0];
  const auto counts = [&] {
    const auto words = split_words(split(top_text(status, 50), '\n').at(3));
    return join({words.begin() + 3, words.end()}, " ");
  };
  CHECK(counts() == "?/2 ?/8 - 1 1 5m");
  hamel.surveyed = status.time - 10;  // before job 9 began
  CHECK(counts() == "?/2 ?/8 - 1 1 10s");
  hamel.surveyed = status.time - 2;
  CHECK(counts() == "1/2 3/8 - 1 1 2s");
  hamel.link = ClusterView::Link::down;
  CHECK(counts() == "?/2 ?/8 - 1? 1? 2s");
}

TEST_CASE("metrics have labels that Prometheus can read") {
  const std::string text = prometheus_text(sample_status());
  CHECK_THAT(text, Catch::Contains("cjs_node_cpus_used{cluster=\"hamel\",node=\"n\\\"1\uFFFD\"} 3\n"));
  CHECK_THAT(text, Catch::Contains("# TYPE cjs_cluster_up gauge\ncjs_cluster_up{cluster=\"hamel\"} 1\n"
                                   "cjs_cluster_up{cluster=\"pc1\"} 0\n"));
}
