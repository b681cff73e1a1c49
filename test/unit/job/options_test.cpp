#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "job/values.hpp"
#include "submit.hpp"

namespace cjs::test {
namespace {

using Catch::Contains;

std::string awkward_text(std::mt19937& random) {
  const std::vector<std::string> pieces{"'", "\"", "$(x)", "`", ",", "\n", " ", "작업", "-", "=", "\\x", "#", "@", "a"};
  std::string text;
  for (auto count = 1 + random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

TEST_CASE("a mistake names its file, line and cause") {
  const auto [script, message] = GENERATE(table<std::string, std::string>({
      {"#!/bin/sh\n\n#PBS -l walltime=1h\n", "job.sh:3: -l walltime=1h: write a time as"},
      {"#PBS -N a/b\n", "job.sh:1: -N a/b: a name is part of a file name"},
      {"#PBS \xe2\x80\x93N x\n", "job.sh:1: '\xe2\x80\x93N' is not an option"},
      {"#PBS -Y\n", "job.sh:1: invalid option -- 'Y'"},
      {"#PBS -W depnd=afterok:1\n", "the nearest is -W depend"},
      {"#PBS -W depend=beforeok:1\n", "cjs has no 'beforeok' dependency"},
      {"#PBS -c w=10\n", "cannot checkpoint"},
      {"#PBS -J 1-2000000\n", "the limit is 1000000 subjobs"},
      {"#PBS -t 1-5,3\n", "the ranges overlap"},
      {"#PBS -l select=1000000:mem=1000tb\n", "the limit is 1024pb"},
      {"#PBS -M -oQ/tmp\n", "is not a mail address"},
      {"#PBS -a 02300000\n", "no such date"},
      {"#PBS -v UNSET\n", "-v UNSET: not set here"},
      {"\xff\xfe#", "UTF-16"},
  }));
  CHECK_THROWS_WITH(job_of(script), Contains(message));
}

TEST_CASE("directives take comments, continuations and PSI/J's equals sign") {
  CHECK(job_of("#PBS -N wave # it's mine\n").name == "wave");
  CHECK(job_of("#PBS -N=\"my job\"\n").name == "my job");
  CHECK(job_of("#PBS -A -N=x\n").account == "-N=x");
  CHECK(job_of("#PBS -N\xc2\xa0wave\n").name == "wave");
  CHECK(job_of("#PBS -N wave \\\n#PBS -l walltime=300\n").resources.walltime == 300);
  CHECK(job_of("# QSUB is how this is sent\n").dialect == Dialect::pbspro);
}

TEST_CASE("lists of variables add up, and commas can be kept") {
  const JobSpec job =
      job_of("#PBS -v A=\"1,2\",B=script\n#PBS -v \"C=3,D=4\"\n#PBS -v E=\"'5,6'\",F=7\\,8\n", {"-v", "B=it's, GIVEN"});
  CHECK(job.variables ==
        StringMap{
            {"A", "1,2"}, {"B", "it's"}, {"C", "3"}, {"D", "4"}, {"E", "5,6"}, {"F", "7,8"}, {"GIVEN", "x,y \"z\""}});
}

TEST_CASE("staged files are here or on a cluster") {
  const JobSpec job = job_with({"-W", R"(stagein="a@mars:/x/a,b@hamel:/x/b")", "-W", R"(stagein=hamel:/x/c\,d,e@/x/e)",
                                "-W", "stageout=me@1@localhost:f,umask=22"});
  std::vector<std::string> files;
  for (const StagedFile& file : job.stage_in) files.push_back(file.job_path + "|" + file.cluster + "|" + file.path);
  CHECK(files == std::vector<std::string>{"a||/x/a", "b|hamel|/x/b", "c,d|hamel|/x/c,d", "e||/x/e"});
  CHECK(job.stage_out.at(0).job_path == "me@1");
  CHECK(job.stage_out.at(0).path == "/home/me/f");
  CHECK(job.umask == 022);
}

TEST_CASE("the command line's dependencies replace the script's") {
  const Submission submission =
      parse_submission({"job.sh", "-W", "depend=afterok:1:2.mars,afteranyarray:3[].mars@mars"},
                       context_with("#PBS -W depend=after:9\n"));
  CHECK(submission.dependency_servers == std::vector<std::string>{"", "mars", "mars"});
  REQUIRE(submission.spec.dependencies.size() == 3);
  CHECK(submission.spec.dependencies[2].kind == Dependency::Kind::afterany);
  CHECK(submission.spec.dependencies[2].job == JobId{3, JobId::kWholeArray});
}

TEST_CASE("two streams given one file are joined") {
  const OutputPaths paths = output_paths(job_with({"-o", "log", "-e", "log"}), {7}, "mars");
  CHECK(paths.out == "/home/me/run/log");
  CHECK(paths.err.empty());
}

TEST_CASE("any text survives as a name, a path and a value") {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const std::string text = awkward_text(random);
    CAPTURE(text);
    const JobSpec job = job_with({"-N", text, "-o", text, "-v", "V=." + replace_all(text, ",", "\\,") + ",W=1"});
    REQUIRE(output_paths(job, {7}, "mars").out == "/home/me/run/" + text);
    REQUIRE(output_paths(job, {7}, "mars").err == "/home/me/run/" + text + ".e7");
    REQUIRE(job.variables == StringMap{{"V", "." + text}, {"W", "1"}});
    if (!contains(text, "\n")) REQUIRE(job_of("#PBS -A " + sh_quote(text) + "\n").account == text);
  }
}

TEST_CASE("times and sizes read back as written") {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    const auto seconds = static_cast<Seconds>(random() % 10'000'000);
    REQUIRE(parse_duration(format_duration(seconds)) == seconds);
    const auto bytes = static_cast<std::int64_t>(random() % 4096) << (random() % 45);
    REQUIRE(parse_size(format_size(exact_size(bytes))).bytes == bytes);
  }
}

TEST_CASE("a time of day is the next such time, across any month's end") {
  for (Seconds now = kNow; now < kNow + 400 * 86400; now += 80'000) {
    const Seconds wait = parse_date_time("1200", now) - now;
    REQUIRE(wait >= 0);
    REQUIRE(wait <= 25 * 3600);
    REQUIRE(parse_date_time("311200", now) - now <= 62 * 86400);
  }
}

TEST_CASE("ranges count and hold exactly their indices") {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    const auto first = static_cast<std::int64_t>(random() % 20);
    const auto step = static_cast<std::int64_t>(1 + random() % 5);
    const auto ranges = parse_index_ranges("50," + std::to_string(first) + "-40:" + std::to_string(step));
    std::int64_t count = 0;
    for (std::int64_t index = 0; index < 60; ++index) {
      const bool wanted = index == 50 || (index >= first && index <= 40 && (index - first) % step == 0);
      REQUIRE(has_index(ranges, index) == wanted);
      count += wanted ? 1 : 0;
    }
    REQUIRE(count_indices(ranges) == count);
  }
}

}  // namespace
}  // namespace cjs::test
