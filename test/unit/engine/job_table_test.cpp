#include "engine/job_table.hpp"

#include <catch2/catch.hpp>

#include "base/wire.hpp"
#include "model/array_indices.hpp"
#include "model/lifecycle.hpp"
#include "store/job_store.hpp"

using namespace cjs;

namespace {

struct Table {
  JobStore store{":memory:"};
  JobTable jobs{store};
  Seconds time = 1000;

  JobId add(std::int64_t number, const JobSpec& spec = {}) {
    Job job{.row = {.id = {number, spec.array ? JobId::kWholeArray : JobId::kPlain}},
            .waits_for = spec.dependencies,
            .route_key = "any"};
    if (spec.array) job.array = ArrayState{.size = spec.array->ranges[0].last};
    adopt_spec(job, spec);
    jobs.edit(time, [&](JobTable::Edit& change) { change.add(job, spec, ""); });
    return job.row.id;
  }
  void apply(JobId id, const race::Event& event) {
    jobs.edit(time, [&](JobTable::Edit& change) { change.apply(id, event); });
  }
  JobId forward(JobId id) {
    jobs.edit(time, [&](JobTable::Edit& change) {
      if (id.is_array()) id = change.next_subjob(id);
      change.apply(id, race::Place{"c", "/d", true});
      change.apply(id, race::Prepared{1, true});
      change.apply(id, race::Submitted{1, "9", true});
    });
    return id;
  }
  void start(JobId id, const std::optional<race::Exit>& exit = {}) {
    apply(id, race::Seen{1, {.verdict = race::Verdict::go, .taken_by = "9", .runs = 1, .exit = exit}});
  }
  void finish(JobId id, int status) {
    start(id, race::Exit{.status = status});
    jobs.edit(time, [&](JobTable::Edit& change) {
      change.job(id).exit_status = status;
      change.apply(id, race::Collected{1});
    });
  }
  Job operator[](JobId id) { return jobs.find(id).value(); }
};

JobSpec waiting_for(Dependency::Kind kind, JobId parent) { return {.dependencies = {{kind, parent}}}; }

}  // namespace

TEST_CASE("a job counts as running until its results are home") {
  Table table;
  const JobId id = table.forward(table.add(1));
  CHECK(table[id].row.state == JobState::waiting);
  table.start(id, race::Exit{});
  CHECK(table[id].row.state == JobState::running);
  table.finish(id, 0);
  CHECK(table[id].row.state == JobState::finished);
}

TEST_CASE("a run is counted once, when its results are home") {
  Table table;
  const JobId id = table.forward(table.add(1));
  table.apply(
      id, race::Seen{
              1, {.verdict = race::Verdict::go, .taken_by = "9", .runs = 1, .exit = race::Exit{}, .seconds_used = 70}});
  CHECK(table[id].walltime_used == 0);
  table.apply(id, race::Collected{1});
  table.apply(id, race::Retired{1});
  CHECK(table[id].walltime_used == 70);
}

TEST_CASE("a run whose directory is purged is counted until that is noticed, and at most for its walltime") {
  const auto [walltime, counted] = GENERATE(table<Seconds, Seconds>({{0, 500}, {600, 500}, {300, 300}}));
  Table table;
  const JobId id = table.forward(table.add(1, {.resources = {.walltime = walltime}}));
  table.start(id);
  table.time += 500;
  table.apply(id, race::Seen{1, {.present = false}});
  for (int answers = 0; answers < 2; ++answers)
    table.apply(id, race::Answered{1, "9", race::Answered::Reply::word, {SiteState::ended}, -1, 60, 60});
  CHECK(table[id].ending == Ending::unknown);
  CHECK(table[id].walltime_used == counted);
  CHECK(table[id].unsettled);
}

TEST_CASE("a failure releases or ends its dependents as in PBS") {
  using enum Dependency::Kind;
  Table table;
  const JobId parent = table.forward(table.add(1));
  const JobId ok = table.add(2, waiting_for(afterok, parent));
  const JobId not_ok = table.add(3, waiting_for(afternotok, parent));
  const JobId begun = table.add(4, waiting_for(after, parent));
  const JobId grandchild = table.add(5, waiting_for(afterany, ok));
  table.start(parent);
  CHECK(table[begun].row.state == JobState::waiting);
  CHECK(table[not_ok].row.state == JobState::dependent);
  table.finish(parent, 1);
  CHECK(table[not_ok].row.state == JobState::waiting);
  CHECK(table[ok].ending == Ending::dependency);
  CHECK(table[grandchild].ending == Ending::dependency);
}

TEST_CASE("a long chain of dependents ends without recursion") {
  Table table;
  const JobId first = table.forward(table.add(1));
  for (int number = 2; number <= 300; ++number) table.add(number, waiting_for(Dependency::Kind::afterok, {number - 1}));
  table.finish(first, 1);
  CHECK_FALSE(table.store.has_unfinished());
}

TEST_CASE("an array keeps to its limit, skips deleted subjobs and fails if one did") {
  Table table;
  const JobId array = table.add(1, {.array = ArraySpec{{{1, 3}}, "1-3", 1}});
  table.apply({1, 2}, race::Delete{});
  const JobId first = table.forward(array);
  CHECK(table[array].backlog.empty());
  table.finish(first, 0);
  CHECK(table[array].row.state == JobState::array_running);
  const JobId second = table.forward(array);
  CHECK(second.index == 3);
  table.finish(second, 0);
  CHECK(table[array].row.state == JobState::finished);
  CHECK(table[array].exit_status == 1);
}

TEST_CASE("a deletion is pending until lose is read back") {
  Table table;
  const JobId id = table.forward(table.add(1));
  table.apply(id, race::Delete{});
  CHECK(table[id].row.state == JobState::waiting);
  table.apply(id, race::Seen{1, {.verdict = race::Verdict::lose}});
  CHECK(table[id].ending == Ending::deleted);
}

TEST_CASE("an alteration that comes too late is undone, and says so") {
  Table table;
  const JobId id = table.forward(table.add(1, {.name = "before"}));
  table.jobs.edit(table.time, [&](JobTable::Edit& change) {
    change.job(id).spec_before_alter = encode(*table.jobs.spec(1));
    change.replace_spec(id, {.name = "after"});
    change.apply(id, race::Withdraw{});
  });
  CHECK(table[id].row.name == "after");
  table.start(id);
  CHECK(table.jobs.spec(1)->name == "before");
  CHECK(table[id].notes.size() == 1);
}

TEST_CASE("an edit that throws changes nothing") {
  Table table;
  const JobId id = table.forward(table.add(1));
  const Job before = table[id];
  CHECK_THROWS(table.jobs.edit(table.time, [&](JobTable::Edit& change) {
    change.apply(id, race::Delete{});
    change.job({2});
  }));
  CHECK(table[id] == before);
}

TEST_CASE("a job's start and its end each give one notice") {
  Table table;
  const JobId id = table.forward(table.add(1));
  table.start(id);
  table.start(id);
  table.finish(id, 0);
  table.apply(id, race::Retired{1});
  const auto& notices = table.jobs.news.notices;
  REQUIRE(notices.size() == 2);
  CHECK(notices[0].second.row.state == JobState::running);
  CHECK(notices[1].second.row.state == JobState::finished);
}

TEST_CASE("subjobs that are deleted by range need no records, and are never placed") {
  Table table;
  const JobId array = table.add(1, {.array = ArraySpec{{{1, 1000}}, "1-1000"}});
  for (int twice = 0; twice < 2; ++twice)
    table.jobs.edit(table.time, [&](JobTable::Edit& change) { change.delete_unrecorded(array, {{1, 999}}); });
  CHECK(table.store.subjobs(1, 0, 1000).empty());
  CHECK(table[{1, 7}].ending == Ending::deleted);
  const JobId last = table.forward(array);
  CHECK(last.index == 1000);
  CHECK_FALSE(table[array].is_finished());
  table.finish(last, 0);
  CHECK(table[array].is_finished());
}

TEST_CASE("what is left of an array is found without reading the subjobs that have finished") {
  Table table;
  const JobId array = table.add(1, {.array = ArraySpec{{{1, 8}}, "1-8"}});
  table.finish(table.forward(array), 0);
  table.forward(array);
  table.forward({1, 7});
  table.jobs.edit(table.time, [&](JobTable::Edit& change) { change.delete_unrecorded(array, {{1, 7, 3}}); });
  CHECK(table.jobs.unrecorded_indices(table[array]) == std::vector<std::int64_t>{3, 5, 6, 8});
  CHECK(table[array].array->finished == 2);
  const std::vector<JobSummary> unfinished = table.store.unfinished_subjobs(1);
  REQUIRE(unfinished.size() == 2);
  CHECK(unfinished[0].id.index == 2);
  CHECK(unfinished[1].id.index == 7);
}

TEST_CASE("indices are written as PBS writes them") {
  CHECK(format_indices({}) == "-");
  CHECK(format_indices({1, 4, 7, 10}) == "1-10:3");
  CHECK(format_indices({1, 2, 5, 7, 8}) == "1-2,5,7-8");
}
