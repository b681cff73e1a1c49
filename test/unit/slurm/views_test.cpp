// What a real Slurm cannot be asked beside us; test/e2e/test_slurm_views.py compares the rest with one.
#include <catch2/catch.hpp>
#include <random>

#include "../pbs/server_double.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/slurm.hpp"
#include "slurm/values.hpp"

namespace cjs::test {
namespace {

using Words = std::vector<std::string>;

struct SlurmDouble : ServerDouble {
  JobDetails& own(JobId id, char state, const Words& options = {}) {
    JobDetails& job = add(id, state, options);
    job.row.owner = user_name();
    if (state == 'R') job.row.started = now() - 10;
    return job;
  }
  JobDetails& ended(std::int64_t number, Ending ending, Kill kill, std::optional<int> status) {
    JobDetails& job = own({number}, 'F');
    job.row.started = job.row.ended = now();
    std::tie(job.ending, job.kill, job.exit_status) = std::tie(ending, kill, status);
    return job;
  }
  Printout typed(const std::string& line) {
    Words words = split_words(line);
    return run_slurm_command({words[0], {words.begin() + 1, words.end()}}, *this);
  }
  std::string out(const std::string& line) {
    const Printout printout = typed(line);
    CHECK(printout.err.empty());
    return printout.out;
  }
};

ClusterView surveyed(const std::string& name, Survey survey) {
  return {.name = name, .survey = std::move(survey), .surveyed = 1};
}

TEST_CASE("each ending has Slurm's state and exit code") {
  SlurmDouble server;
  server.ended(1, Ending::exited, Kill::walltime, -29);
  server.ended(2, Ending::exited, Kill::memory, -27);
  server.ended(3, Ending::exited, Kill::deleted, 271);
  server.ended(4, Ending::exited, Kill::unrecorded, 265);
  server.ended(5, Ending::unknown, Kill::none, -1);
  server.ended(6, Ending::refused, Kill::none, -1).row.started = 0;
  server.ended(7, Ending::dependency, Kill::none, std::nullopt).row.started = 0;
  CHECK(server.out("sacct -nP -j1,2,3,4,5,6,7 -o jobid,state,exitcode") ==
        "1|TIMEOUT|0:0\n1.batch|CANCELLED|0:15\n2|OUT_OF_MEMORY|0:125\n2.batch|OUT_OF_MEMORY|0:125\n"
        "3|CANCELLED|0:0\n3.batch|CANCELLED|0:15\n4|FAILED|0:9\n4.batch|CANCELLED|0:9\n"
        "5|NODE_FAIL|1:0\n5.batch|NODE_FAIL|1:0\n6|FAILED|1:0\n7|CANCELLED|0:0\n");
}

TEST_CASE("squeue forgets a job some minutes after its end, and sacct and scontrol do not") {
  SlurmDouble server;
  server.ended(1, Ending::exited, Kill::none, 0).row.ended -= 400;
  CHECK(server.typed("squeue -j 1").status == 1);
  CHECK(server.out("squeue -h -t all").empty());
  CHECK(server.out("sacct -nXP -j 1 -o state") == "COMPLETED\n");
  CHECK(contains(server.out("scontrol show job 1"), "JobState=COMPLETED"));
}

TEST_CASE("squeue --start gives the estimate, its cluster and its basis") {
  SlurmDouble server;
  server.own({1}, 'Q').estimate = {0, "", "no basis yet"};
  server.own({2}, 'Q').estimate = {4'000'000'000, "hamel", "its own estimate"};
  const Words lines = split(server.out("squeue -h --start"), '\n');
  CHECK(split_words(lines[0])[5] == slurm::date_text(4'000'000'000, "", 0));
  CHECK(lines[0].ends_with(" hamel                (Resources, its own estimate)"));
  CHECK(lines[1].ends_with(" N/A      1 (null)               (Resources, no basis yet)"));
}

TEST_CASE("the usual listing asks for no details of waiting jobs, and once for those of an array") {
  SlurmDouble server;
  for (std::int64_t number = 1; number < 50; ++number) server.own({number}, 'Q');
  server.own({50, JobId::kWholeArray}, 'Q', {"-J", "0-2999"});
  for (std::int64_t index = 0; index < 3000; ++index) server.own({50, index}, 'Q');
  CHECK(split(server.out("squeue -h -r"), '\n').size() == 49 + 3000 + 1);
  CHECK(server.details_asked == 1);
  CHECK(server.out("squeue -h -j 50_[1-3],50_2,50_7 -o %i") == "50_[1-3,7]\n");
  CHECK(server.out("squeue -h -o %i -j " + std::to_string(slurm_job_number({50, 12}))) == "50_12\n");
  CHECK(server.out("squeue -h -o %i -j 50[13].mars") == "50_13\n");
}

TEST_CASE("scancel does nothing if an id is mistyped, and without ids keeps to the user's own jobs") {
  SlurmDouble server;
  server.own({1}, 'Q');
  server.add({2}, 'Q').row.owner = "another";
  for (const char* line : {"scancel 1 1x", "scancel 1_", "scancel 1.0", "scancel ,", "scancel -M all", "scancel -i 1"})
    CHECK(server.typed(line).status != 0);
  CHECK(server.out("scancel 1_1").empty());
  CHECK(server.jobs[{1}].row.state == 'Q');
  server.out("scancel -t pending");
  CHECK(server.jobs[{1}].row.state == 'F');
  CHECK(server.jobs[{2}].row.state == 'Q');
}

TEST_CASE("scancel removes waiting subjobs in one change, and sends a signal by name or number") {
  SlurmDouble server;
  server.own({1, JobId::kWholeArray}, 'B', {"-J", "1-4"});
  for (const std::int64_t index : {1, 2, 3, 4}) server.own({1, index}, index == 2 ? 'R' : 'Q');
  server.out("scancel -t PD 1");
  CHECK(server.removals == std::vector<std::vector<IndexRange>>{{{1, 1}, {3, 4}}});
  server.out("scancel -f -s 10 1_2");
  CHECK(server.jobs[{1, 2}].comment == "USR1");
  CHECK(server.jobs[{1, 2}].row.state == 'R');
}

TEST_CASE("a partition is the default only if it is every cluster's") {
  SlurmDouble server;
  const std::vector<NodeInfo> nodes{{"n1", "free", 4}, {"n2", "down", 8}, {"g1", "free", 8, 2, 4}};
  server.views = {surveyed(
      "hamel", {{{.name = "cpu", .is_default = true, .nodes = "n[1-2]"}, {.name = "gpu", .nodes = "g1"}}, nodes})};
  CHECK(server.out("sinfo -h -o %P|%t|%N|%G") == "cpu*|down|n2|(null)\ncpu*|idle|n1|(null)\ngpu|mix|g1|gpu:4\n");
  CHECK(server.out("sinfo -h -o %c|%C") == "4+|2/10/8/20\n");
  server.views.push_back(surveyed("vector", {}));
  CHECK(server.out("sinfo -h -o %P") == "cpu\ngpu\nworkq\n");
  CHECK(server.out("sinfo -M vector") ==
        "PARTITION CLUSTER  AVAIL  TIMELIMIT  NODES  STATE NODELIST\n"
        "workq     vector      up   infinite      0    n/a \n");
}

TEST_CASE("a job's name cannot add a line or an escape to any listing") {
  SlurmDouble server;
  server.own({1}, 'Q').row.name = "a\n2 \x1b[2J";
  for (const char* line : {"squeue -h -o %j", "sacct -nP -o jobname", "scontrol -o show job 1"}) {
    const std::string text = server.out(line);
    CHECK(text.find_first_of("\n\x1b") == text.size() - 1);
  }
}

TEST_CASE("a list of hosts comes back from its short form") {
  std::mt19937 random(18);
  const Words prefixes{"n", "gpu-", "r1c", "n0", ""};
  for (int round = 0; round < 500; ++round) {
    Words names;
    for (auto count = random() % 12; count > 0; --count)
      names.push_back(prefixes[random() % prefixes.size()] + std::to_string(7 + random() % 5) +
                      (random() % 9 == 0 ? "x" : ""));
    if (round % 2 == 0) std::ranges::sort(names, slurm::host_precedes);
    REQUIRE(slurm::expand_hostlist(slurm::compress_hostlist(names)) == names);
  }
  for (const char* text :
       {"n[", "n]", "n[]", "n[2-1]", "n[1-2-3]", "n[a]", "n[0-99999999999]", "[0-999][0-999][0-999]"})
    CHECK_THROWS_AS(slurm::expand_hostlist(text), Error);
}

TEST_CASE("any command line gets an answer") {
  const Words programs{"squeue", "scancel", "sacct", "sinfo", "scontrol", "sacctmgr", "sshare"};
  const Words words = split_words(
      "-j -o -O -S -t -s -n -M -N -p -w -u -E -i -r -l -T -- - % %. %9999999999999999999i %all all , : 1 2 2_ 2_[ "
      "2_[1-] "
      "2_[0-99999999999] 1.batch _ . = [ ] show job node part hostlist hold requeuehold update jobid=1 time=x "
      "dep=after: "
      "start=now list format= --start --units= x%-9 now-1days PD");
  std::mt19937 random(18);
  for (int round = 0; round < 1500; ++round) {
    SlurmDouble server;
    server.views = {surveyed("hamel", {{}, {{"n1", "free", 4}}})};
    server.own({1}, 'R');
    server.own({2, JobId::kWholeArray}, 'Q', {"-J", "1-2"});
    for (const std::int64_t index : {1, 2}) server.own({2, index}, 'Q');
    std::string line = programs[random() % programs.size()];
    for (auto count = random() % 5; count > 0; --count) line += " " + words[random() % words.size()];
    INFO(line);
    const Printout printout = server.typed(line);
    REQUIRE((printout.status == 0 || !printout.err.empty() || contains(printout.out, "not found")));
  }
}

}  // namespace
}  // namespace cjs::test
