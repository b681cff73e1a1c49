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
      {"#PBS -l walltime\uff1d60\n", "job.sh:1: -l walltime\uff1d60: it has a character that is not ASCII"},
      {"#PBS -N \u201cmy job\n", "job.sh:1: close the quote"},
      {"#PBS -l nodes=1:ppn=4:walltime=60\n", "walltime belongs to the whole job: put a comma before it"},
      {"#PBS -l nodes=1,ppn=4\n", "job.sh:1: -l ppn=4: it is part of nodes=, after a colon"},
      {"#PBS -l select=1:ppn=4\n", "that is Torque's word"},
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

TEST_CASE("a script may list variables that the command line gives") {
  const Submission submission = parse_submission({"-v", "A=5", "job.sh"}, context_with("#PBS -v A,B\n"));
  CHECK(submission.spec.variables == StringMap{{"A", "5"}});
  CHECK(submission.warnings == std::vector<std::string>{"job.sh:1: -v B: not set here, so the job does not get it"});
  CHECK_THROWS_WITH(job_of("#PBS -v A=1\n", {"-v", "B"}), Contains("-v B: not set here"));
}

TEST_CASE("directives that are pasted from a word processor mean what was typed") {
  const JobSpec job = job_of(
      "#!/bin/sh\n\u00a0\n\u200b#PBS\u00a0\u2013N \u201cBob\u2019s 1\u20132\u201d\n\u3000#PBS "
      "\u2212l\u2009wall\u00adtime=60\n"
      "#PBS \u2014exclusive -v A=\u2018x y\u2019,B=1\n#PBS \x96"
      "A \x93p q\x94\n#PBS -P \uc791\uc5c5\u00e0\n");
  CHECK(job.name == "Bob\u2019s 1\u20132");
  CHECK(job.resources.walltime == 60);
  CHECK(job.resources.place == "excl");
  CHECK(job.variables == StringMap{{"A", "x y"}, {"B", "1"}});
  CHECK(job.account == "p q");
  CHECK(job.project == "\uc791\uc5c5\u00e0");
}

TEST_CASE("a directive that has no effect is named") {
  const auto warnings = [](const std::string& script, const std::string& option = "-V") {
    return join(parse_submission({option, "job.sh"}, context_with(script)).warnings, "\n");
  };
  CHECK(warnings("#!/bin/sh\nset -e\n#PBS -l walltime=48:00:00\n") ==
        "job.sh:3: this directive is ignored: move it above the first command, on line 2");
  CHECK_THAT(warnings("true\n#@$-q long\n"), Contains("job.sh:2: this directive is ignored"));
  CHECK(warnings("#pbs -N a\n") == "job.sh:1: this directive is ignored: it must begin with #PBS");
  CHECK(warnings("#PBS -l walltime=1\n#PBS -l walltime=2\n") ==
        "job.sh:2: -l walltime=2: ignored, since it is also given at job.sh:1");
  CHECK(warnings("#PBS -N a\n#PBS -N a\n##PBS -N b\n# PBS -N c\nqsub <<'END'\n#PBS -N d\nEND\n#PBS is fine\n").empty());
  CHECK(warnings("#PBS -N a\n", "-Nb").empty());
}

TEST_CASE("clusters to keep away from add up") {
  const JobSpec job = job_of("#PBS -W exclude=a:b\n", {"-W", "exclude=b+c,d,umask=22"});
  CHECK(job.excluded == std::vector<std::string>{"a", "b", "c", "d"});
  CHECK(job.attributes.at("exclude") == "a:b:c:d");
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
