#include "route/sizes.hpp"

#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <random>

#include "../job/submit.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "route/launch.hpp"

namespace cjs::test {
namespace {

using Catch::Contains;
using Catch::StartsWith;

JobSpec launched(const std::string& script) {
  JobSpec job = job_of(script + "\n");
  read_launch(job);
  return job;
}

Survey four_nodes_of(std::int64_t cpus) { return {.nodes = std::vector<NodeInfo>(4, {.cpus = cpus, .gpus = 4})}; }

// For each cluster "COUNTxCPUS", with what else is asked, or the reason why it is left out.
std::vector<std::string> sizes_for(const std::string& script, const std::string& entries,
                                   const std::optional<Survey>& survey = Survey{}) {
  const Config config = read_config({Yaml::parse("clusters: {" + entries + "}", "c")});
  JobSpec job = launched(script);
  settle_size(config, job);
  std::map<std::string, ClusterFacts> facts;
  for (const ClusterConfig& cluster : config.clusters) facts[cluster.name].survey = survey;
  std::vector<std::string> sizes;
  for (const Route& route : routes_for(job, {}, config, facts)) {
    const Chunk& chunk = route.request.resources.chunks.at(0);
    std::string text = fmt::format("{}x{}", chunk.count, chunk.default_cpus ? "site's" : std::to_string(chunk.cpus));
    if (chunk.ranks > 0) text += fmt::format(" ranks={}", chunk.ranks);
    if (chunk.gpus > 0) text += fmt::format(" gpus={}", chunk.gpus);
    if (chunk.memory_bytes > 0) text += fmt::format(" GiB={}", chunk.memory_bytes >> 30);
    if (!route.request.resources.place.empty()) text += " " + route.request.resources.place;
    sizes.push_back(route.verdict == Route::Verdict::yes ? text : route.reason);
  }
  return sizes;
}

using Sizes = std::vector<std::string>;

TEST_CASE("the ranks that a script plainly starts") {
  const auto [commands, ranks] = GENERATE(table<std::string, int>({
      {"mpirun -n 152 ./a", 152},
      {"time /opt/bin/mpiexec.hydra -genv A b -f hosts -np 12 ./a -n 99", 12},
      {"mpirun ${NQSV_MPIOPTS} --mca btl self --bind-to core -np 8 ./a", 8},
      {"aprun -n32 -N16 -d2 ./a", 32},
      {"srun -N 9 --ntasks=6 ./a", 6},
      {"mpirun -np 2 ./a : -np 6 ./b", 8},
      {"mpirun -np 2 a; mpirun -np 7 b || exit", 7},
      {"mpiexec --ppn 4 ./a", 8},
      {"mpirun --map-by ppr:3:node ./a", 6},
      {"torchrun --nproc_per_node=8 train.py", 16},
      {"N=`wc -l < $PBS_NODEFILE`\nexport R=4\nT=$(( N * (R + 1) ))\nmpiexec -n ${T} ./a", 10},
      {"A=3; B=$(expr $A \\* 5); RUN=\"mpirun -np $B\"; $RUN ./a", 15},
      {"set a = 4\n@ b = $a * 3\nsetenv C $b\nmpirun -np $C ./a", 12},
      {"mpirun -np ${NP:-5} ./a", 5},
      {"for i in 1 2; do mpirun -n 9 a; done; mpirun -n 3 b", 9},
      {"if a; then mpirun -n 4 a; else mpirun -n 99 a; fi", 4},
      {"N=4; if a; then N=99; fi; mpirun -n $N a", 0},
      {"n=99; for n in 1 2; do mpirun -n $n a; done", 0},
      {"mpirun ./a -n 99; mpirun $PROGRAM -n 99", 0},
      {"echo mpirun -n 99\n# mpirun -n 99\ncat <<END\nmpirun -n 99\nEND", 0},
  }));
  CAPTURE(commands);
  CHECK(launched("#PBS -l select=2\n" + commands).resources.launch.ranks == ranks);
}

TEST_CASE("no text makes the search for ranks fail") {
  const std::vector<std::string> pieces{"mpirun ", "-n ", "$((", ")", "(",    "`",  "\"",       "'",  "${",
                                        "}",       "A=",  "$A",  "*", "/",    "0",  " : ",      "\n", " ",
                                        "@",       "=",   "$",   "-", "set ", ":-", "999999999"};
  std::mt19937 random(4);
  for (int round = 0; round < 2000; ++round) {
    std::string text = "#PBS -l select=2\n";
    for (int piece = 0; piece < 14; ++piece) text += pieces[random() % pieces.size()];
    CAPTURE(text);
    REQUIRE(launched(text).resources.launch.ranks >= 0);
  }
}

TEST_CASE("whole nodes go as written to their own site, and at that size to the others") {
  const std::string entries =
      "home: {kind: pbspro, whole_nodes: {cpus: 12, gpus: 4, memory: 2GiB, queues: {fat: 24, small: false}}},"
      "b: {kind: slurm}, c: {kind: pbspro, resources: {mem: }}, d: {kind: nqsv, whole_nodes: 8}";
  CHECK(sizes_for("#PBS -l select=13\nmpirun -n 152 a", entries) ==
        Sizes{"13xsite's", "13x12 ranks=12 gpus=4 GiB=2 scatter", "13x12 ranks=12 gpus=4 scatter",
              "its `whole_nodes` have 8 CPUs, not 12"});
  CHECK(sizes_for("#PBS -l select=2:ngpus=1 -q fat", entries)[1] == "2x24 gpus=1 scatter");
  CHECK(sizes_for("#PBS -l select=2 -q small", entries)[1] == "2x1");
  CHECK(sizes_for("#PBS -l select=2:ncpus=3", entries) == Sizes(4, "2x3"));
  CHECK(sizes_for("true", entries) == Sizes(4, "1x1"));
  CHECK(sizes_for("#PBS -l select=2\nmpirun -n $(wc -l <$PBS_NODEFILE) a", entries)[1] == "2x12 gpus=4 GiB=2 scatter");
  for (const std::string& size : sizes_for("#PBS -l select=2\nmpirun -n 25 a", entries))
    CHECK_THAT(size, StartsWith("the script starts 25 ranks with mpirun, but would get 24 CPUs"));
}

TEST_CASE("each dialect has its own sites") {
  const std::string entries =
      "v: {kind: nqsv, whole_nodes: 76}, t: {kind: torque, whole_nodes: 16, queues: [batch]},"
      "p: {kind: pbspro, default_chunk: 4}, s: {kind: slurm}";
  CHECK(sizes_for("#PBS -b 2 -T intmpi\nmpirun $NQSV_MPIOPTS -np 152 a", entries)[3] == "2x76 ranks=76 scatter");
  CHECK(sizes_for("#PBS -l elapstim_req=60", entries)[3] == "1x76");
  CHECK(sizes_for("#PBS -l nodes=2", entries) ==
        Sizes{"2x16 scatter", "2xsite's scatter", "2x16 scatter", "2x16 scatter"});
  CHECK(sizes_for("#PBS -l nodes=2 -q other", entries)[3] == "2x1 scatter");
  CHECK(sizes_for("#PBS -l select=2", entries)[3] == "2x4");
}

TEST_CASE("a size that cannot be known leaves a cluster out, with the key") {
  const std::string script =
      GENERATE("#PBS -l select=13\nmpirun -n 152 a", "#PBS -l select=1\nmpiexec -n $(./count) a",
               "#PBS -l select=1 -v RTYPE=rt_HF", "#PBS -l select=1\nmodule load cuda/12",
               "#PBS -l select=1\nexport OMP_NUM_THREADS=8", "#PBS -b 2 -q SQUID",
               "#PBS -b 2 -T openmpi\nmpirun $NQSV_MPIOPTS a", "#PBS -l nodes=2\naprun -n 32 a", "mpirun -np 4 a",
               "#PBS -l nodes=2\naprun -n 2 a", "#PBS -l select=1:system=True");
  CAPTURE(script);
  CHECK_THAT(sizes_for(script, "s: {kind: slurm}")[0], Contains("give `whole_nodes`"));
  CHECK_THAT(sizes_for(script, "s: {kind: slurm, whole_nodes: 32}")[0], Contains("x32"));
}

TEST_CASE("a site's own kind of script is short only where that is known") {
  const std::string script = "#PBS -l select=2\nmpirun -n 16 a";
  CHECK_THAT(sizes_for(script, "p: {kind: pbspro}")[0], Contains("would get 2 CPUs: give `whole_nodes`"));
  CHECK_THAT(sizes_for(script, "p: {kind: pbspro}", std::nullopt)[0], Contains("not yet said"));
  CHECK(sizes_for(script, "p: {kind: pbspro}", Survey{{{.name = "q", .default_chunk = {8}}}}) == Sizes{"2xsite's"});
  const Sizes shared =
      sizes_for("#PBS -l select=2\nmpirun --oversubscribe -n 16 a", "p: {kind: pbspro}, s: {kind: slurm}");
  CHECK((shared[0] == "2xsite's" && contains(shared[1], "whole_nodes")));
  CHECK(sizes_for("#PBS -b 2 -T openmpi\nmpirun -n 152 a", "v: {kind: nqsv}") == Sizes{"2xsite's scatter"});
  const Sizes disputed =
      sizes_for(script, "a: {kind: pbspro, whole_nodes: 8}, b: {kind: pbspro, whole_nodes: 16}, s: {kind: slurm}");
  CHECK((disputed[0] == "2xsite's" && disputed[1] == "2xsite's"));
  CHECK_THAT(disputed[2], Contains("8 on a but 16 on b"));
}

TEST_CASE("ranks have room if the job names them, shares CPUs, or has nodes to itself") {
  const auto on_slurm = [](const std::string& script) {
    return sizes_for(script, "s: {kind: slurm}", four_nodes_of(8))[0];
  };
  CHECK_THAT(on_slurm("#PBS -l select=1:ncpus=2\nmpirun -n 4 a"), Contains("would get 2 CPUs: ask for more"));
  CHECK(on_slurm("#PBS -l select=1:ncpus=2\nmpirun --oversubscribe -n 4 a") == "1x2");
  CHECK(on_slurm("#PBS -l select=1:ncpus=2:mpiprocs=4\nmpirun -n 4 a") == "1x2 ranks=4");
  CHECK(on_slurm("#PBS -l select=2:mpiprocs=4:ompthreads=2") == "2x8 ranks=4");
  CHECK(on_slurm("#PBS -l select=2:ncpus=8\nmpirun -n 16 a") == "2x8 ranks=8");
  CHECK(on_slurm("#PBS -l select=4\nmpirun -n 4 a") == "4x1");
  CHECK(on_slurm("#PBS -l select=2,place=scatter:excl\nmpirun -n 16 a") == "2x8 ranks=8 scatter:excl");
  CHECK_THAT(on_slurm("#PBS -l select=2,place=scatter:excl\nmpirun -n 18 a"), Contains("no node there has 9 CPUs"));
}

TEST_CASE("totals take as few nodes as hold them") {
  const auto on_both = [](const std::string& script) {
    return sizes_for(script, "p: {kind: pbspro}, s: {kind: slurm}", four_nodes_of(8));
  };
  CHECK(on_both("#PBS -l ncpus=8") == Sizes(2, "1x8"));
  CHECK(on_both("#PBS -l ncpus=16,mem=4gb") == Sizes(2, "2x8 GiB=2 scatter"));
  CHECK(on_both("#PBS -l ncpus=20") == Sizes(2, "4x5 scatter"));
  CHECK(on_both("#PBS -l ncpus=17") == Sizes(2, "3x6 scatter"));
  CHECK(on_both("#PBS -l ncpus=4,ngpus=8") == Sizes(2, "2x2 gpus=4 scatter"));
  CHECK(on_both("#PBS -l ncpus=16\nmpirun a") == Sizes(2, "2x8 ranks=8 scatter"));
  CHECK(on_both("#PBS -l ncpus=33") == Sizes(2, "in all it has less than 33 CPUs"));
  CHECK(sizes_for("#PBS -l ncpus=96", "v: {kind: nqsv, whole_nodes: 48}") == Sizes{"2x48 scatter"});
}

TEST_CASE("no cluster is asked for fewer CPUs than were written or started") {
  std::mt19937 random(6);
  const std::vector<std::string> forms{"-l select={}", "-l select={}:ncpus=3", "-l nodes={}", "-l ncpus={}",
                                       "-b {} -T a"};
  for (int round = 0; round < 300; ++round) {
    const auto count = static_cast<std::int64_t>(1 + random() % 20);
    const auto ranks = static_cast<std::int64_t>(1 + random() % 30);
    const std::string script = fmt::format(
        "#PBS {}\nmpirun -n {} a", replace_all(forms[random() % forms.size()], "{}", std::to_string(count)), ranks);
    const std::string entries = fmt::format("s: {{kind: slurm}}, h: {{kind: {}, whole_nodes: {}}}",
                                            kind_names()[random() % 3], 1 + random() % 8);
    const std::string size = sizes_for(script, entries, four_nodes_of(8))[0];
    CAPTURE(script, entries, size);
    const auto factors = split(split_words(size)[0], 'x');
    if (factors.size() == 2) REQUIRE(std::stoi(factors[0]) * std::stoi(factors[1]) >= std::max(count, ranks));
  }
}

TEST_CASE("a job counts as the CPUs that it stands for") {
  JobSpec job = launched("#PBS -l select=2");
  settle_size(read_config({Yaml::parse("clusters: {a: {kind: pbspro, whole_nodes: 48}}", "c")}), job);
  CHECK(job.resources.total(&Chunk::cpus) == 96);
  CHECK(job.resource_list.at("ncpus") == "96");
}

TEST_CASE("a job that an earlier release stored keeps its size") {
  const Config config =
      read_config({Yaml::parse("clusters: {a: {kind: pbspro, whole_nodes: 48}, b: {kind: slurm}}", "c")});
  const JobSpec job{.script = "mpirun -n 99 a", .resources = {.chunks = {{.count = 2}}}};
  for (const Route& route : routes_for(job, {}, config, {})) CHECK(route.request.resources == job.resources);
}

TEST_CASE("the scheduler sees only the variables that are named for it") {
  const Config config =
      read_config({Yaml::parse("clusters: {a: {kind: pbspro, scheduler_variables: [USE_SSH]}}", "c")});
  const JobSpec job{.variables = {{"RTYPE", "rt_HF"}, {"TOKEN", "x"}}, .exported = {{"USE_SSH", "1"}, {"KEY", "y"}}};
  CHECK(routes_for(job, {}, config, {})[0].request.variables == StringMap{{"RTYPE", "rt_HF"}, {"USE_SSH", "1"}});
}

}  // namespace
}  // namespace cjs::test
