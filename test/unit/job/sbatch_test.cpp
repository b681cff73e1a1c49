#include "job/sbatch.hpp"

#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_size.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"
#include "submit.hpp"

namespace cjs::test {
namespace {

constexpr std::int64_t kGibibyte = std::int64_t{1} << 30;

Submission sbatch(const std::string& lines, const std::string& options = "", const StringMap& variables = {}) {
  SubmitContext context = context_with("#!/bin/sh\n" + lines + "\ntrue\n");
  context.environment.insert(variables.begin(), variables.end());
  return parse_sbatch(split_words(contains(options, "job.sh") ? options : options + " job.sh"), context);
}

JobSpec slurm_job(const std::string& options) { return sbatch("", options).spec; }

std::string sbatch_refusal(const std::string& lines, const std::string& options = "") {
  try {
    sbatch(lines, options);
  } catch (const Error& error) {
    return fmt::format("{} {}", error.status(), error.what());
  }
  return "accepted";
}

std::string shape_of(const Resources& resources) {
  std::vector<std::string> words;
  for (const Chunk& chunk : resources.chunks) {
    words.push_back(fmt::format("{}x({}r {}c {}g {}G)", chunk.count, chunk.ranks, chunk.cpus, chunk.gpus,
                                chunk.memory_bytes / kGibibyte));
  }
  return std::string(trim(join(words, "+") + " " + resources.place));
}

}  // namespace

TEST_CASE("Slurm's times and sizes") {
  const std::map<std::string, Seconds> minutes{{"90", 90},      {"1:30", 2},    {"2:00:01", 121}, {"1-0", 1440},
                                               {"1-2:3", 1563}, {"0-0:0:1", 1}, {"UNLIMITED", 0}};
  for (const auto& [text, expected] : minutes) CHECK(parse_slurm_time(text) == expected * 60);
  for (const char* text : {"", "1h", "1:2:3:4", "1::2", "-5", "1:2-3", "1.5", "99999999999999999999"})
    CHECK_THROWS_AS(parse_slurm_time(text), BadValue);
  CHECK(parse_slurm_memory("1024") == kGibibyte);
  CHECK(parse_slurm_memory("2gB") == 2 * kGibibyte);
  CHECK(parse_slurm_memory("1025K") == 2 << 20);
  for (const char* text : {"", "G", "1.5G", "4GiB", "4B", "-1", "99999999T"})
    CHECK_THROWS_AS(parse_slurm_memory(text), BadValue);
}

TEST_CASE("Slurm's dates") {
  CHECK(parse_slurm_date("now+2hours", kNow) == kNow + 7200);
  CHECK(parse_slurm_date("NOW-90", kNow) == kNow - 90);
  CHECK(parse_slurm_date("2035-01-20T12:34", kNow) == parse_date_time("203501201234", kNow));
  CHECK(parse_slurm_date("01/20/35", kNow) == parse_date_time("203501200000", kNow));
  CHECK(parse_slurm_date("4:00pm", kNow) == parse_date_time("1600", kNow));
  CHECK(parse_slurm_date("teatime", kNow) == parse_slurm_date("16:00", kNow));
  CHECK(parse_slurm_date("0305", kNow, true) < kNow);
  CHECK(parse_slurm_date("0305", kNow) > kNow);
  for (const char* text : {"", "soon", "now+", "now+1fortnight", "25:00", "2035-13-01"})
    CHECK_THROWS_AS(parse_slurm_date(text, kNow), BadValue);
}

TEST_CASE("an array has just the indices that its parts name, however they overlap") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::set<std::int64_t> indices;
    std::vector<std::string> parts;
    for (auto left = 1 + random() % 4; left > 0; --left) {
      const auto first = static_cast<std::int64_t>(random() % 20);
      const auto last = first + static_cast<std::int64_t>(random() % 20);
      const auto step = static_cast<std::int64_t>(1 + random() % 4);
      parts.push_back(fmt::format("{}-{}:{}", first, last, step));
      for (std::int64_t index = first; index <= last; index += step) indices.insert(index);
    }
    const ArraySpec array = parse_slurm_array(join(parts, ","));
    INFO(array.text);
    REQUIRE(count_indices(array.ranges) == std::ssize(indices));
    for (const std::int64_t index : indices) REQUIRE(has_index(array.ranges, index));
  }
}

TEST_CASE("#SBATCH lines are read as sbatch reads them") {
  const Submission read = sbatch(
      "#SBATCH --job \"a b\" -t5 # --time=9\n\n# a comment\n  #SBATCH -n 7\n##SBATCH -n 8\n#SBATCH --acco\n#SBATCH "
      "x#y\n"
      "echo\n#SBATCH -n 9");
  CHECK(read.spec.sbatch_options == StringMap{{"job-name", "a b"}, {"time", "5"}, {"account", "x"}});
  CHECK(read.warnings == std::vector<std::string>{"job.sh:10: #SBATCH after the first command is only a comment"});
  CHECK(slurm_job("--res=r").native_options == std::vector<std::string>{"--reservation=r"});
  CHECK(slurm_job("job.sh -n 2").arguments == std::vector<std::string>{"-n", "2"});

  const auto pasted =
      parse_sbatch({"job.sh"}, context_with("\xef\xbb\xbf#!/bin/sh\r\n\r\n#SBATCH\xc2\xa0-n 3\r\ntrue\r\n"));
  CHECK(pasted.spec.resources.total(&Chunk::ranks) == 3);
}

TEST_CASE("the command line overrides SBATCH_ variables, and those the script") {
  const StringMap variables{
      {"SBATCH_ACCOUNT", "b"}, {"SBATCH_TIMELIMIT", "2"}, {"SBATCH_MEM_PER_CPU", "1G"}, {"SBATCH_EXCLUSIVE", "0"}};
  const JobSpec job = sbatch("#SBATCH -A a -t 1 --mem=2G --exclusive", "-t 3", variables).spec;
  CHECK(job.sbatch_options == StringMap{{"account", "b"}, {"time", "3"}, {"mem", "2048M"}});
}

TEST_CASE("a mistake gets sbatch's words and status, then its line and cause") {
  CHECK(sbatch_refusal("#SBATCH --tme=5") ==
        "255 sbatch: unrecognized option '--tme=5'\n  job.sh:2: the nearest is --time");
  CHECK(sbatch_refusal("#SBATCH --mem=1.5G")
            .starts_with("255 sbatch: error: Invalid --mem specification\n  job.sh:2: --mem 1.5G: write"));
  CHECK(sbatch_refusal("#SBATCH -J two words")
            .starts_with("255 sbatch: error: Invalid directive found in batch script: words\n  job.sh:2"));
  CHECK(sbatch_refusal("", "--ntask=2").starts_with("255 sbatch: option '--ntask=2' is ambiguous"));
  CHECK(sbatch_refusal("", "--mem=1 --mem-per-cpu=1").starts_with("1 sbatch: fatal: --mem, --mem-per-cpu"));
  CHECK(sbatch_refusal("#SBATCH hetjob").starts_with("1 sbatch: error: Heterogeneous jobs"));
  CHECK(sbatch_refusal("", "--uid=0").starts_with("1 sbatch: error: --uid is not supported"));
  CHECK(!contains(sbatch_refusal("", "--export=A=secret,1B"), "secret"));
  CHECK_THROWS_WITH(parse_sbatch({}, context_with("true\n")), Catch::Contains("does not look like a batch script"));
}

TEST_CASE("tasks and nodes become chunks") {
  const StringMap shapes{{"", "1x(0r 1c 0g 0G)"},
                         {"-c 4", "1x(1r 4c 0g 0G)"},
                         {"-n 3 -c 2 --mem-per-cpu=1G", "3x(1r 2c 0g 2G)"},
                         {"-n 8 --mem=4G", "1x(8r 8c 0g 4G)"},
                         {"-N 2 -n 5", "1x(3r 3c 0g 0G)+1x(2r 2c 0g 0G) scatter"},
                         {"-N 1 -n 6 --ntasks-per-node=2", "1x(6r 6c 0g 0G)"},
                         {"-N 4 -n 2", "2x(1r 1c 0g 0G) scatter"},
                         {"-n 8 --ntasks-per-node=4 --gres=gpu:2", "2x(4r 4c 2g 0G) scatter"},
                         {"-N 2 -G 3 --cpus-per-gpu=2 --mem-per-gpu=1G", "2x(1r 4c 2g 2G) scatter"},
                         {"-n 2 --gpus-per-task=2", "2x(1r 1c 2g 0G)"},
                         {"-G 2 --ntasks-per-gpu=3", "1x(6r 6c 2g 0G)"},
                         {"--mem=0", "1x(1r 1c 0g 0G) excl"}};
  for (const auto& [options, shape] : shapes) {
    INFO(options);
    CHECK(shape_of(slurm_job(options).resources) == shape);
  }
  CHECK(shape_of(spread_over_nodes(slurm_job("-n 96 --mem=4G"), {.cpus = 40})) == "3x(32r 32c 0g 4G) scatter");
  CHECK(shape_of(spread_over_nodes(slurm_job("-G 8"), {.cpus = 40, .gpus = 4})) == "2x(1r 1c 4g 0G) scatter");
  CHECK(slurm_job("--gres=gpu:a100 -C ib&rome").resources.chunks[0].other ==
        StringMap{{"gpu_type", "a100"}, {"ib", ""}, {"rome", ""}});
}

TEST_CASE("chunks never hold less than was asked for, on nodes of any size") {
  std::mt19937 random(2);
  const auto up_to = [&](unsigned most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int round = 0; round < 200; ++round) {
    const std::int64_t tasks = up_to(60);
    const std::int64_t cpus = up_to(4);
    const std::int64_t gpus = up_to(9);
    const std::int64_t nodes = random() % 2 == 0 ? 0 : up_to(6);
    const JobSpec job = slurm_job(fmt::format("-n {} -c {} -G {} --mem-per-cpu=1G {}", tasks, cpus, gpus,
                                              nodes > 0 ? fmt::format("-N {}", nodes) : ""));
    const Resources resources = spread_over_nodes(job, {up_to(64), up_to(8)});
    INFO(job.submit_arguments);
    REQUIRE(resources.total(&Chunk::ranks) == tasks);
    REQUIRE(resources.total(&Chunk::cpus) == tasks * cpus);
    REQUIRE(resources.total(&Chunk::memory_bytes) == tasks * cpus * kGibibyte);
    REQUIRE(resources.total(&Chunk::gpus) >= gpus);
    if (nodes > 0) REQUIRE(resources.chunk_count() == std::min(nodes, tasks));
  }
}

TEST_CASE("what no other scheduler can be asked for keeps the job to Slurm") {
  for (const std::string option : {"--hint=nomultithread", "--contiguous", "--constraint=a|b", "--gres=gpu:1,nvme:1",
                                   "--time=0", "--nice=-5", "--segment=2", "--mail-type=TIME_LIMIT_90"})
    CHECK(slurm_job(option).native_options == std::vector{option});
  const JobSpec job = slurm_job("--comment=c --wckey=k --signal=B:USR1 -J name -o out -n 2");
  CHECK(job.native_options.empty());
  CHECK(sbatch_options_for_site(job) == StringMap{{"comment", "c"}, {"ntasks", "2"}, {"wckey", "k"}});
  const StringMap plugins{{"CJS_SBATCH_PLUGIN_OPTIONS", "uenv,wra"}};
  CHECK(sbatch("#SBATCH --uenv=gnu", "", plugins).spec.native_options == std::vector<std::string>{"--uenv=gnu"});
  CHECK_THROWS(sbatch("#SBATCH --wra=true", "", plugins));
}

TEST_CASE("file patterns") {
  const auto out = [](const std::string& options, JobId id) {
    return output_paths(slurm_job(options), id, "mars", "n1.lab").out;
  };
  CHECK(out("", {7}) == "/home/me/run/slurm-7.out");
  CHECK(out("-a 1-3", {7, 2}) == "/home/me/run/slurm-7_2.out");
  CHECK(out("-J 5%j -o %x.%u.%N.%4j.%%j.%q", {7}) == "/home/me/run/5%j.me.n1.0007.%j.%q");
  CHECK(out("-a 1-30 -o %A_%3a_%b_%j", {7, 12}) == "/home/me/run/7_012_2_70000012");
  CHECK(out("-o a\\%j%x", {7}) == "/home/me/run/a%j%x");
  CHECK(out("-D /data -o logs/x", {7}) == "/data/logs/x");
  CHECK(out("-o logs", {7}) == "/home/me/run/logs/slurm-7.out");
  CHECK(output_paths(slurm_job("-e err"), {7}, "mars").err == "/home/me/run/err");
  CHECK(subjob_numbered(slurm_job_number({7, 0})) == JobId{7, 0});
}

TEST_CASE("a script with both kinds of directive is read as its command would") {
  const std::string lines = "#SBATCH -J slurm -n 2 -t 1\n#PBS -N pbs -l select=2:ncpus=4:mpiprocs=2:ngpus=1";
  const JobSpec by_qsub = job_of(lines + "\n");
  CHECK((by_qsub.dialect == Dialect::pbspro && by_qsub.sbatch_options.empty() && by_qsub.name == "pbs"));
  CHECK(sbatch(lines, "--ignore-pbs").spec.name == "slurm");
  const Submission both = sbatch(lines);
  CHECK(both.spec.name == "pbs");
  CHECK(shape_of(both.spec.resources) == "2x(1r 4c 0g 0G) scatter");
  CHECK(both.warnings == std::vector<std::string>{"job.sh:3: sbatch passes over -l ngpus=1, which qsub would read"});
}

TEST_CASE("qsub's options override #SBATCH lines") {
  const JobSpec job =
      job_of("#SBATCH -n 2 -t 1 -o %x.out --qos=high\n", {"-N", "given", "-l", "walltime=120", "-q", "long"});
  CHECK((job.dialect == Dialect::slurm && job.start_dir == job.workdir && job.stdout_path == "/home/me/run/given.out"));
  CHECK((job.resources.walltime == 120 && job.resources.other.at("qos") == "high" &&
         job.destinations[0].queue == "long"));
  CHECK(sbatch_options_for_site(job) == StringMap{{"ntasks", "2"}});
  CHECK(sbatch_options_for_site(job_of("#SBATCH -n 2\n", {"-l", "select=3"})).empty());
  CHECK(sbatch_options_for_site(job_of("#SBATCH --nice=9\n", {"-p", "-1"})).empty());
  CHECK(job_of("#SBATCH -n 2\n", {"-I"}).resources.total(&Chunk::cpus) == 2);
}

TEST_CASE("any text on an #SBATCH line is a job or a refusal") {
  const auto pieces = split_words(
      "-n -N -c -G -a -d -t -o -C --mem --gres --signal --begin --export gpu: afterok: now+ 0 1 7 999999 - : , % _ ? @ "
      "= \\ \" ' # & k G");
  std::mt19937 random(3);
  for (int round = 0; round < 1500; ++round) {
    std::string line = "#SBATCH ";
    for (auto left = random() % 7; left > 0; --left)
      line += pieces[random() % pieces.size()] + (random() % 2 == 0 ? " " : "");
    const std::string said = sbatch_refusal(line);
    INFO(line << " -> " << said);
    REQUIRE((said == "accepted" || said.starts_with("1 sbatch: ") || said.starts_with("255 sbatch: ")));
  }
}

}  // namespace cjs::test
