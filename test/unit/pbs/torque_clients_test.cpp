// What DPDispatcher, batchtools and AiiDA ask of Torque's commands.
#include <catch2/catch.hpp>

#include "base/text.hpp"
#include "job/values.hpp"
#include "server_double.hpp"

namespace cjs::test {
namespace {

// Array 1, with a subjob in each of these states.
ServerDouble with_array(const std::string& option, char state, const std::string& subjobs) {
  ServerDouble server;
  const std::vector<std::string> options{option, "1-" + std::to_string(subjobs.size())};
  server.add({1, JobId::kWholeArray}, state, options);
  for (std::int64_t index = 1; const char letter : subjobs)
    server.add({1, index++}, letter, options).row.ended = letter == 'X' ? kNow : 0;
  return server;
}

TEST_CASE("qstat -l is qstat") {
  ServerDouble server;
  server.add({1}, 'R');
  server.add({2}, 'F');
  for (const std::string id : {"1.mars", "2.mars", "3.mars"}) {
    const Printout with = server.run("qstat", {"-l", id});
    const Printout without = server.run("qstat", {id});
    CHECK(std::tie(with.out, with.err, with.status) == std::tie(without.out, without.err, without.status));
  }
}

TEST_CASE("qselect lists a -t array by its subjobs, and a -J array whole") {
  ServerDouble server = with_array("-t", 'B', "XRQQ");
  CHECK(server.run("qselect", {"-u", "me", "-s", "QW"}).out == "1[3].mars\n1[4].mars\n");
  CHECK(server.run("qselect", {"-u", "me", "-s", "EHRT"}).out == "1[2].mars\n");
  CHECK(server.run("qselect").out == "1[2].mars\n1[3].mars\n1[4].mars\n");
  CHECK(server.run("qselect", {"-s", "X"}).out == "1[1].mars\n");
  CHECK(split(server.run("qselect", {"-x"}).out, '\n').at(0) == "1[1].mars");
  CHECK(server.run("qselect", {"-J"}).out == "1[].mars\n");
  CHECK(with_array("-J", 'B', "XRQQ").run("qselect").out == "1[].mars\n");
}

TEST_CASE("what qselect lists of a held array releases it") {
  ServerDouble server = with_array("-t", 'H', "XQQ");
  JobSpec& array = server.jobs.at({1, JobId::kWholeArray}).spec;
  array.held = true;
  CHECK(server.run("qselect", {"-s", "Q"}).out.empty());
  const auto listed = split_words(server.run("qselect", {"-s", "H"}).out);
  REQUIRE(listed == std::vector<std::string>{"1[2].mars", "1[3].mars"});
  server.run("qrls", {listed[0]});
  CHECK(array.held);
  CHECK(server.run("qrls", listed).status == 0);
  CHECK_FALSE(array.held);
  CHECK(server.run("qalter", {"-N", "new", listed[0], listed[1]}).status == 0);
  CHECK(array.name == "new");
}

TEST_CASE("tracejob gives a job's history, its end and its account") {
  const Seconds noon = parse_date_time("202003041200", kNow);
  ServerDouble server;
  JobDetails& job = server.add({7}, 'F', {"-N", "sim"});
  job.spec.resource_list = {{"ncpus", "2"}};
  job.created = 100;
  job.row.started = 200;
  job.row.ended = noon + 60;
  job.row.cluster = "hamel";
  job.exec_host = "n1";
  job.exit_status = 3;
  job.walltime_used = 55;
  job.comment = "failed";
  job.history = {{noon, "", "queued"}, {noon + 5, "hamel", "started\nJob: 8"}, {noon + 70, "vector", "withdrawn"}};
  const std::string first = "\nJob: 7.mars\n\n";
  CHECK(server.run("tracejob", {"-v", "7.mars"}).out ==
        first +
            "03/04/2020 12:00:00  S    queued\n"
            "03/04/2020 12:00:05  M    hamel: started?Job: 8\n"
            "03/04/2020 12:01:00  S    failed\n"
            "03/04/2020 12:01:00  A    user=me jobname=sim queue=workq ctime=100 start=200 exec_cluster=hamel "
            "exec_host=n1 Resource_List.ncpus=2 end=" +
            std::to_string(noon + 60) +
            " Exit_status=3 resources_used.cput=00:00:00 resources_used.walltime=00:00:55\n"
            "03/04/2020 12:01:10  M    vector: withdrawn\n");
  CHECK(server.run("tracejob", {"-sma", "7"}).out == first);
  CHECK(server.run("tracejob", {"-n", "2", "7"}).out == first);
  CHECK(server.run("tracejob", {"-n", "99999", "7"}).out == server.run("tracejob", {"7"}).out);
  for (const std::string& line : split(server.run("tracejob", {"-w70", "7"}).out, '\n')) CHECK(line.size() <= 70);

  const Printout mixed = server.run("tracejob", {"-sma", "9", "7"});
  CHECK((mixed.out == first && mixed.err == "tracejob: Couldn't find Job Id 9\n" && mixed.status == 1));
  CHECK(server.run("tracejob", {"-q", "9"}).status == 0);
}

}  // namespace
}  // namespace cjs::test
