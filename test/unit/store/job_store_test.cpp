#include "store/job_store.hpp"

#include <catch2/catch.hpp>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"

using namespace cjs;

namespace {

struct TemporaryFile {
  std::string path = std::filesystem::temp_directory_path() / ("cjs-store-" + random_hex(8));
  ~TemporaryFile() { std::filesystem::remove(path); }
};

// Every field differs from its default, so that one that is not stored shows.
Job full_job() {
  Job job{.row = {{7, 3}, JobState::running, "na\xffme", "long", 2, 8, 1024, 60, 100, 0, 5, "hamel"},
          .priority = -4,
          .chain = 6,
          .backlog = "b",
          .wake_at = 9,
          .unsettled = true,
          .created = 1,
          .eligible = 3,
          .held = true,
          .start_after = 4,
          .waits_for = {{Dependency::Kind::afterany, {5}}},
          .awaits_files_of = JobId{6},
          .needs = {{Need::Kind::directory, "/x"}},
          .route_key = "r",
          .not_here = true,
          .confined_to = "/w",
          .preferred_cluster = "p",
          .preferred_for = 30,
          .array = ArrayState{9, 2, 1, 2, 3, 4, 5, {{{{2, 8, 3}}, 6}}},
          .spec_before_alter = std::string("a\0b", 3),
          .ending = Ending::refused,
          .kill = Kill::memory,
          .exit_status = 3,
          .blocked_by = JobId{5},
          .reason = "why",
          .notes = {"n"},
          .input_notes = {{"hamel", {"i"}}},
          .stageout_failed = true,
          .earlier_runs = 1,
          .walltime_used = 12,
          .run_began = 13,
          .node = "n1",
          .remote_id = "4.x",
          .directory = "/d",
          .memory_used_bytes = 14,
          .site_streams = {{15, "/o", "stamp"}}};
  job.configuration = "c";
  job.had_route = false;
  const race::Exit exit{race::Exit::Cause::evicted, 3, 4, "w"};
  const race::GateState gate{
      false, 1,    true, race::Verdict::go, race::Loss::room, "full", "c", "t", false, 2, "n", exit, 5, 6, 7, true,
      true,  true, true};
  const race::SiteWord word{SiteState::held, "words", EndCause::memory, -27, 8};
  const race::Doubt doubt{true, 1, 2, 3, 4, 5, 6, true, true, true};
  const race::Allocation allocation{"hamel", "hamel/1", 2, "4.x", true, word, true, doubt, true};
  const race::Copy copy{1, race::Phase::won, true, allocation, {"/d", 3, true, 8, gate, true, true, true}};
  job.race = {{copy},
              1,
              1,
              2,
              true,
              false,
              true,
              true,
              true,
              true,
              race::Outcome::unknown,
              {{"a", "no"}},
              {{"c", {1, "why", true}}},
              {{"b", 2}},
              17};
  return job;
}

}  // namespace

TEST_CASE("a job and its spec come back whole from a reopened store") {
  const TemporaryFile file;
  const Job job = full_job();
  const std::string script(
      "\x7f"
      "ELF\0\xff",
      6);
  {
    JobStore store(file.path);
    store.add_spec(job.row.id, {.name = "x", .script = script, .variables = {{"A", "\xfe\n"}}}, "key");
    store.save(job);
  }
  JobStore store(file.path);
  CHECK(store.load(job.row.id) == job);
  CHECK(store.script(7) == script);
  CHECK(store.spec(7).variables.at("A") == "\xfe\n");
  CHECK(store.submitted_under("key") == job.row.id);
  CHECK(store.with_copies() == std::vector{job.row.id});
}

TEST_CASE("a store of a newer format is refused and left as it is") {
  const TemporaryFile file;
  { const Database newer(file.path, {"CREATE TABLE a(x)", "CREATE TABLE b(x)", "CREATE TABLE c(x)"}); }
  const std::string before = read_file(file.path);
  CHECK_THROWS_WITH(JobStore(file.path), Catch::Contains("newer cjs"));
  CHECK(read_file(file.path) == before);
}

TEST_CASE("migrations run once each, in order") {
  const TemporaryFile file;
  { Database(file.path, {"CREATE TABLE a(x)"}).run("INSERT INTO a VALUES(20)"); }
  for (int opening = 0; opening < 2; ++opening) {
    CHECK(Database(file.path, {"CREATE TABLE a(x)", "UPDATE a SET x = x + 1"}).integer("SELECT x FROM a") == 21);
  }
}

TEST_CASE("a shared manifest stays until its last copy lets go") {
  JobStore store(":memory:");
  store.set_manifest({1}, 1, "same");
  store.set_manifest({2}, 1, "same");
  store.drop_manifest({1}, 1);
  CHECK(store.manifest({1}, 1).empty());
  CHECK(store.manifest({2}, 1) == "same");
  store.set_manifest({2}, 1, "other");
  CHECK(store.manifest({2}, 1) == "other");
}

TEST_CASE("history never expires while a result is uncollected or a charge unsettled") {
  JobStore store(":memory:");
  for (const std::int64_t number : {1, 2, 3, 4}) {
    Job job{.row = {.id = {number}, .ended = number == 4 ? 200 : 10}, .unsettled = number == 3};
    if (number == 2) job.race.copies.emplace_back();
    store.save(job);
  }
  CHECK(store.expired(100, 10) == std::vector<std::int64_t>{1});
}

TEST_CASE("a backlog is served by priority, then by age") {
  JobStore store(":memory:");
  for (const int number : {1, 2, 3})
    store.save({.row = {.id = {number}}, .priority = number == 3 ? 5 : 0, .backlog = "a"});
  store.save({.row = {.id = {4}}, .backlog = "b"});
  CHECK(store.backlogs() == std::vector<std::string>{"a", "b"});
  CHECK(store.backlog_head("a", 2) == std::vector<JobId>{{3}, {1}});
}
