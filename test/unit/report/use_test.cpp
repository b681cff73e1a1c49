#include <catch2/catch.hpp>
#include <random>

#include "jobs.hpp"
#include "report/summary.hpp"
#include "report/use_store.hpp"

namespace cjs::test {
namespace {

using namespace report;

Summary summary_of(UseStore& store) {
  Summary summary;
  store.for_each([&](const Use& use) { summary.add(use, 0); });
  return summary;
}

Tally tally_of(const JobDetails& job, bool has_tasks = false) {
  UseStore store(":memory:");
  store.record(job, has_tasks);
  return summary_of(store).all;
}

TEST_CASE("a job counts where it ran, and its race wherever it had a copy") {
  UseStore store(":memory:");
  CHECK_FALSE(store.has(finished_job().row));
  store.record(finished_job(), false);
  store.record(finished_job(), false);
  CHECK(store.has(finished_job().row));

  const Summary summary = summary_of(store);
  const Tally& hamel = summary.clusters.at("hamel");
  CHECK((hamel.jobs == 1 && hamel.failed == 0 && hamel.races == 1 && hamel.races_won == 1));
  CHECK((hamel.cpu_hours == 4 && hamel.gpu_hours == 2 && hamel.gate_cpu_hours == Approx(0.01)));
  CHECK((hamel.cpu.percent() == 50 && hamel.memory.percent() == 25 && hamel.walltime.percent() == 10));
  CHECK(hamel.waits == std::vector<Seconds>{100});
  const Tally& vector = summary.clusters.at("vector");
  CHECK((vector.jobs == 0 && vector.cpu_hours == 0 && vector.races == 1 && vector.races_won == 0));
  CHECK((summary.all.jobs == 1 && summary.all.races == 1));
}

TEST_CASE("what was not measured whole is left out, and its hours still count") {
  JobDetails job = finished_job();
  SECTION("several nodes, or tasks that the scheduler starts") {
    const bool has_tasks = GENERATE(true, false);
    job.spec.resources.chunks[0].count = has_tasks ? 1 : 2;
    const Tally tally = tally_of(job, has_tasks);
    CHECK((tally.cpu.jobs == 0 && tally.memory.jobs == 0 && tally.walltime.jobs == 1 && tally.cpu_hours == 4));
  }
  SECTION("killed") {
    job.kill = Kill::memory;
    job.exit_status = -27;
    const Tally tally = tally_of(job);
    CHECK((tally.cpu.jobs == 0 && tally.memory.jobs == 1 && tally.failed == 1));
  }
  SECTION("no memory asked for, or none sampled") {
    (GENERATE(true, false) ? job.row.memory_bytes : job.memory_used_bytes) = 0;
    CHECK_FALSE(tally_of(job).memory.percent());
  }
  SECTION("it began while this machine was away") {
    job.start_was_seen = GENERATE(true, false);
    if (job.start_was_seen) job.row.started = job.row.ended;
    CHECK(tally_of(job).waits.empty());
  }
  SECTION("recorded before a job said where it had spent its time") {
    job.seconds_on.clear();
    job.raced_on.clear();
    CHECK((tally_of(job).cpu_hours == 4 && tally_of(job).races == 0));
  }
}

TEST_CASE("launchers are known by whole words") {
  CHECK(launches_tasks("srun"));
  CHECK(launches_tasks("cd x && /usr/bin/srun -n 2 ./a"));
  CHECK(launches_tasks("nsrun; pbsdsh -- hostname"));
  CHECK_FALSE(launches_tasks("./mdsrun srun_all isrunning"));
}

TEST_CASE("a deletion that is forced is completed when its cluster comes back") {
  UseStore store(":memory:");
  JobDetails job = finished_job();
  job.ending = Ending::deleted;
  JobDetails forced = job;
  forced.walltime_used = 0;
  forced.seconds_on.clear();
  store.record(forced, false);
  store.record(job, false);
  const Tally all = summary_of(store).all;
  CHECK((all.jobs == 1 && all.cancelled == 1 && all.cpu_hours == 4));
}

TEST_CASE("a job that is tried again and deleted before it starts has still failed once") {
  UseStore store(":memory:");
  JobDetails job = finished_job();
  job.exit_status = 1;
  store.record(job, false);
  job.ending = Ending::deleted;
  job.row.ended += 50;
  store.record(job, false);
  const Tally all = summary_of(store).all;
  CHECK((all.jobs == 1 && all.failed == 1 && all.cancelled == 0));
}

TEST_CASE("another job with the same number is another job") {
  UseStore store(":memory:");
  JobDetails job = finished_job();
  store.record(job, false);
  ++job.created;
  store.record(job, false);
  CHECK(summary_of(store).all.jobs == 2);
}

TEST_CASE("however a job is rerun, retried and told of again, each second counts once, where it was spent") {
  std::mt19937 random(18);
  for (int round = 0; round < 100; ++round) {
    UseStore store(":memory:");
    JobDetails job = finished_job();
    job.run_count = job.walltime_used = 0;
    job.seconds_on.clear();
    const auto finishes = static_cast<std::int64_t>(1 + random() % 4);
    for (std::int64_t finish = 0; finish < finishes; ++finish) {
      for (auto runs = 1 + random() % 3; runs > 0; --runs, ++job.run_count) {
        const auto seconds = static_cast<Seconds>(random() % 3 * 900);
        job.row.cluster = std::string(1, static_cast<char>('a' + random() % 3));
        job.seconds_on[job.row.cluster] += seconds;
        job.walltime_used += seconds;
        job.row.ended += seconds;
      }
      for (auto times = 1 + random() % 3; times > 0; --times) store.record(job, false);
    }
    Summary summary = summary_of(store);
    REQUIRE((summary.all.jobs == finishes && summary.all.races == 1 && summary.all.waits.size() <= 1));
    for (const auto& [cluster, seconds] : job.seconds_on)
      REQUIRE(summary.clusters[cluster].cpu_hours * 900 == static_cast<double>(seconds));
  }
}

}  // namespace
}  // namespace cjs::test
