#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "pbs/record.hpp"
#include "pbs/tables.hpp"
#include "server_double.hpp"

namespace cjs::test {
namespace {

using Catch::Contains;

TEST_CASE("long lines break where OpenPBS breaks them") {
  const std::string recording =
      replace_all(read_file(CJS_TEST_DIR "/recordings/openpbs/qstat-full-wrapping.txt"), "\nout|", "\n") +
      replace_all(read_file(CJS_TEST_DIR "/recordings/openpbs/qsub-file.txt"), "\nout|", "\n");
  const std::string name = GENERATE("Job_Name", "Account_Name", "Error_Path", "Submit_arguments", "Variable_List");
  // The first Variable_List holds a bare newline, which we escape.
  const auto start = name == "Variable_List" ? recording.rfind("    " + name) : recording.find("    " + name);
  const std::string recorded = recording.substr(start, recording.find("\n    ", start) - start);
  Record record{"1"};
  record.add(name, replace_all(recorded.substr(name.size() + 7), "\n\t", ""));
  std::string out;
  RecordWriter(out, {"", ""}, {}, "mars", 0).write(record);
  CHECK(out == "1\n" + recorded + "\n\n");
}

TEST_CASE("whatever a job holds, JSON is valid and no line is forged") {
  std::mt19937 random(4);
  for (int round = 0; round < 200; ++round) {
    std::string text = "\nJob Id: 9";
    while (random() % 12 != 0) text += static_cast<char>(round % 2 == 0 ? 1 + random() % 127 : 1 + random() % 255);
    text = replace_all(text, "/", "");
    ServerDouble server;
    JobDetails& job = server.add({1}, 'Q', {"-N", text, "-A", "007"});
    job.spec.variables["V"] = job.comment = text;
    const auto shown = nlohmann::json::parse(server.run("qstat", {"-fFjson", "1", "1", "2"}).out)["Jobs"]["1.mars"];
    REQUIRE(shown["Account_Name"] == "007");
    if (round % 2 == 0) REQUIRE(shown["Variable_List"]["V"] == text);
    REQUIRE_THAT(server.run("qstat", {"-f"}).out, !Contains("\nJob Id"));
    REQUIRE(split(server.run("qstat", {"-fFdsv"}).out, '\n').size() == 2);
    REQUIRE(split_words(split(server.run("qstat").out, '\n').at(2)).at(4) == "Q");
  }
}

TEST_CASE("tables need no job's details") {
  ServerDouble server;
  server.add({1}, 'Q');
  server.add({2, JobId::kWholeArray}, 'B');
  server.add({2, 1}, 'R');
  for (const std::string option : {"-x", "-a", "-wt", "-ume"})
    CHECK_THAT(server.run("qstat", {option}).out, Contains("1.mars"));
  CHECK(server.details_asked == 0);
  CHECK(server.run("qselect", {"-s", "QW"}).out == "1.mars\n");
  CHECK(server.details_asked == 1);  // the array's, for its dialect
}

TEST_CASE("cells are cut between characters, and ids are not cut") {
  CHECK(cell("기상모델", 8) == "기상모델");
  CHECK(cell("기상모델링", 8) == "기상모* ");
  CHECK(cell("a b", 4) == "a_b ");
  ServerDouble server;
  server.server = "my-own-laptop";
  server.add({123456}, 'Q');
  CHECK_THAT(server.run("qstat").out, Contains("\n123456.my-own-laptop job.sh "));
  CHECK_THAT(server.run("qstat", {"-a"}).out, Contains("\n123456.my-own-laptop me "));
}

TEST_CASE("qalter changes only what it names") {
  const auto [before, change, select] = GENERATE(table<std::string, std::string, std::string>({
      {"select=2:ncpus=4,place=scatter", "walltime=20", "2:ncpus=4"},
      {"select=2", "place=scatter", "2"},
      {"ncpus=4,mem=1gb", "mem=2gb", "1:mem=2gb:ncpus=4"},
      {"ncpus=4,mem=1gb", "select=3", "3"},
      {"nodes=2:ppn=4,mem=2mb", "nodes=1:ppn=2", "1:ncpus=2:mem=2048KB:mpiprocs=2"},
      {"nodes=2:ppn=4,mem=2mb", "walltime=20", "2:ncpus=4:mem=1024KB:mpiprocs=4"},
      {"nodes=2,ncpus=8,ngpus=2", "walltime=20", "2:ncpus=4:ngpus=1"},
      {"cpunum_job=4", "walltime=20", "1:ncpus=4"},
      {"select=1", "select=1:ncpus=2", "1:ncpus=2"},
  }));
  CAPTURE(before, change);
  ServerDouble server;
  const JobSpec& spec = server.add({1}, 'H', {"-l", before, "-l", "walltime=20,jobfs=1gb"}).spec;
  const Resources asked = spec.resources;
  CHECK(server.run("qalter", {"-l", change, "1"}).err.empty());
  CHECK(spec.resource_list.at("select") == select);
  CHECK(spec.resources.walltime == 20);
  CHECK(spec.resources.other == StringMap{{"jobfs", "1gb"}});
  if (change == "walltime=20") CHECK(spec.resources == asked);
}

TEST_CASE("a range deletes the subjobs in it that are left") {
  ServerDouble server;
  server.add({5, JobId::kWholeArray}, 'B');
  for (const std::int64_t index : {1, 2, 3, 4}) server.add({5, index}, index == 2 ? 'X' : 'Q');
  CHECK(server.run("qdel", {"5[1-3]"}).status == 0);
  CHECK(server.run("qselect", {"-T", "-sQ"}).out == "5[4].mars\n");
}

TEST_CASE("subjobs are deleted in one call, and complaints keep their order") {
  ServerDouble server;
  server.add({5, JobId::kWholeArray}, 'B');
  for (std::int64_t index = 1; index <= 20; ++index) server.add({5, index}, index == 2 ? 'X' : 'Q');
  const Printout printout = server.run("qdel", {"5[9]", "5[99]", "5[2]", "5[1-4]", "5[9]", "5[12-20:4]", "6"});
  CHECK(printout.err ==
        "qdel: Invalid request 5[99].mars\nqdel: Request invalid for finished array subjob 5[2].mars\n"
        "qdel: Unknown Job Id 6.mars\n");
  CHECK(printout.status == pbs_status::kUnknownJob);
  CHECK(server.removals.size() == 1);
  CHECK(server.run("qselect", {"-T", "-sX"}).out ==
        "5[1].mars\n5[2].mars\n5[3].mars\n5[4].mars\n5[9].mars\n5[12].mars\n5[16].mars\n5[20].mars\n");
}

TEST_CASE("a long listing comes in pieces, and loses nothing between pages") {
  constexpr std::int64_t kSubjobs = 24'000;
  ServerDouble server;
  const JobDetails model = server.add({1, JobId::kWholeArray}, 'Q');
  for (std::int64_t index = 0; index < kSubjobs; ++index) (server.jobs[{1, index}] = model).row.id.index = index;
  server.add({2}, 'Q');
  const auto lines_of = [&](const std::string& program, const std::vector<std::string>& arguments) {
    std::string out;
    const Printout last = run_pbs_command({program, arguments}, server, [&](const Printout& piece) {
      CHECK(piece.status == kMoreFollows);
      CHECK(piece.out.size() < 300'000);
      out += piece.out;
    });
    CHECK_FALSE(out.empty());
    CHECK(last.status == 0);
    return split(trim(out + last.out), '\n');
  };
  const auto table = lines_of("qstat", {"-t"});
  REQUIRE(table.size() == kSubjobs + 4);
  CHECK(table[kSubjobs + 2].starts_with("1[23999].mars "));
  CHECK(table.back().starts_with("2.mars "));
  CHECK(lines_of("qselect", {"-T"}).size() == kSubjobs + 1);
  CHECK(lines_of("qstat", {"-a", "1[5-20000:3,23990-99999]"}).size() == 4 + 6666 + 10);
  CHECK(lines_of("qstat", {"-fFdsv", "1[1-1001]"}).size() == 1001);
  CHECK(lines_of("qstat", {"-Et", "2", "1[]"}) == table);
  run_pbs_command({"qstat"}, server, [](const Printout&) { FAIL("a short listing is one message"); });
}

TEST_CASE("nodes of several clusters keep apart, and show their age") {
  ServerDouble server;
  const NodeInfo node{.name = "n1", .state = "free", .cpus = 8, .cpus_used = 2};
  server.views = {{.name = "hamel", .reachable = true, .survey = {.nodes = {node}}, .surveyed = now() - 630},
                  {.name = "vector",
                   .state = "unreachable",
                   .survey = {.nodes = {node}},
                   .surveyed = now() - 4 * 3600,
                   .link = ClusterView::Link::down},
                  {.name = "new", .reachable = true}};
  JobDetails& job = server.add({1}, 'R');
  job.row.cluster = "hamel";
  job.exec_host = "n1.example.org";
  const auto nodes = nlohmann::json::parse(server.run("pbsnodes", {"-a", "-Fjson"}).out)["nodes"];
  CHECK(nodes["n1@hamel"]["comment"] == "seen 10 min ago");
  CHECK(nodes["n1@hamel"]["jobs"][0] == "1.mars");
  CHECK(nodes["n1@vector"]["comment"] == "seen 4 h ago; vector: unreachable");
  CHECK_FALSE(nodes["n1@vector"].contains("jobs"));
  CHECK(server.run("pbsnodes", {"-l"}).out == "new                  state-unknown not seen yet\n");
}

}  // namespace
}  // namespace cjs::test
