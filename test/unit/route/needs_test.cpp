#include <catch2/catch.hpp>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "route/elf.hpp"
#include "route/route.hpp"

using namespace cjs;

namespace {

std::string texts_of(const std::vector<Need>& needs) {
  std::vector<std::string> texts;
  texts.reserve(needs.size());
  for (const Need& need : needs) texts.push_back(replace_all(to_string(need), "the command ", ""));
  return join(texts, "; ");
}

std::string needs_of_script(const std::string& script) {
  return texts_of(needs_of({.script = script, .workdir = "/w"}));
}

std::string output_of(const std::string& command) {
  FILE* shell = popen(command.c_str(), "r");
  std::string output = read_all(fileno(shell), "sh", 100'000);
  pclose(shell);
  return output;
}

// A letter for each.
std::string probe_here(const std::vector<Need>& needs, const ClusterConfig& cluster, const std::string& home) {
  const auto has = parse_probe({0, output_of("HOME=" + home + "; " + probe_command(cluster, needs))}, needs);
  std::string answers;
  for (const Need& need : needs) answers += has.at(need) ? "y" : "n";
  return answers;
}

struct Scratch {
  const std::string path = std::filesystem::temp_directory_path() / ("cjs-" + random_hex(12));
  Scratch() { std::filesystem::create_directories(path + "/bin"); }
  ~Scratch() { std::filesystem::remove_all(path); }
};

}  // namespace

TEST_CASE("commands that a script plainly runs are needs") {
  CHECK(needs_of_script("set -e\ncd $PBS_O_WORKDIR\nOMP=1 gmx mdrun | gzip >o && plot\ngmx") == "gmx; plot");
  CHECK(needs_of_script("for f in a b; do\n samtools index $f\ndone") == "samtools");
  CHECK(needs_of_script("time mpirun -np $N --bind-to core -x A=1 lmp -in x") == "mpirun; lmp");
  CHECK(needs_of_script("/usr/bin/env A=1 timeout -k 5 1h nice -n 5 orca in") == "orca");
  CHECK(needs_of_script("mpirun --unheard-of value vasp") == "mpirun");
  CHECK(needs_of_script("apptainer exec /images/a.sif inside --data /in/there") == "apptainer");
  CHECK(needs_of_script("[ a ] && (x; y)\n(cd d && first)\nsecond") == "first; second");
  CHECK(needs_of_script("mpicc -o hello hello.c\nmpirun hello") == "mpicc; mpirun");
  CHECK(needs_of_script("./image.sif") == "singularity");
  CHECK(needs_of_script("#!/usr/bin/env python3\nimport os") == "python3");
  CHECK(needs_of_script("#!/bin/tcsh\nset names = (a b)\nforeach n ($names)\n g16 $n\nend") == "/bin/tcsh; g16");
  CHECK(needs_of_script("SIM=cp2k.psmp\n$SIM -i x || exit 1") == "cp2k.psmp");
  CHECK(texts_of(needs_of({.command = {"Rscript", "a.R"}})) == "Rscript");
}

TEST_CASE("a command is looked for after the modules and PATH that precede it") {
  const auto needs = needs_of({.script = "first\nmodule load a\nexport PATH=\"$HOME/bin:/opt/x:$PATH\"\nsecond"});
  REQUIRE(needs.size() == 3);
  CHECK(needs[0] == Need{Need::Kind::command, "first"});
  CHECK(needs[2] == Need{Need::Kind::command, "second", "", {"a"}, {"~/bin", "/opt/x"}});
}

TEST_CASE("files that a script sources, enters or runs in the home directory are needs") {
  CHECK(needs_of_script("source ~/miniconda3/etc/profile.d/conda.sh\nconda activate x\nbwa") ==
        "~/miniconda3/etc/profile.d/conda.sh");
  CHECK(needs_of_script("B=${HOME}/spack\n. \"$B/setup.sh\"") == "~/spack/setup.sh");
  CHECK(needs_of_script("cd $HOME/case\n~/bin/solve ~/out/x") == "~/case; ~/bin/solve");
  CHECK(needs_of_script("source ~/.bashrc\n. /etc/profile.d/modules.sh\nnamd") == "namd");
  const JobSpec job{.script = "cd ~/proj\n. ~/proj/env.sh",
                    .workdir = "/h/proj",
                    .aliases = {{"/h/proj", "/h/proj"}},
                    .origin = {{"PBS_O_HOME", "/h"}}};
  CHECK(needs_of(job).empty());
}

TEST_CASE("what only looks like a command, or may come into view, is no need") {
  const char* script = GENERATE(
      "echo a; hostname; date; sleep 1; nvidia-smi; qsub next", "names=(alpha beta\ngamma)", "diff <(sort a) other",
      "step() { work; }\nstep", "function step {\n work\n}\nstep", "step() (\n work\n)\nstep", "alias go=ls\ngo",
      "if x; then y; fi", "while more; do x; done", "case $a in one) x;; two|three) y;; esac", "[ -f a ] && x",
      "x || true", "command -v x >/dev/null || exit 1\nx", "[[ ( a ) && b ]]", "((n > 1)) && x", "(true) || x",
      "[ a ] &&\n x", "cat <<E\nsome words\nE", "exit 0\nnotes follow", "exec 3<&0", "source env.sh\nx",
      "eval \"$(y init)\"\nx", "module load $M\nx", "if a; then module load b; fi\nx",
      "export PATH=$OTHER/bin:$PATH\nx", "set path = ($path /a)\nx", "$PROGRAM a", "P=a\nread P\n$P",
      "if a; then P=b; fi\n$P", "tar xf a.tar -C ~/code\n~/code/run", "label:", "cd /tmp/work/$USER", "a[1]=b", "n+=1",
      "[ -d ~/env ] || sh install.sh\n. ~/env/activate", "for a in b; do if c; then d; fi; done");
  CAPTURE(script);
  CHECK(needs_of_script(script).empty());
}

TEST_CASE("what the job brings, or its software provides, is no need") {
  const Scratch scratch;
  write_file(scratch.path + "/bin/tool", "#!/bin/sh\n", 0700);
  write_file(scratch.path + "/values.sh", "N=4\nexport M=5\n");
  JobSpec job{.script = "cd $PBS_O_WORKDIR\n. values.sh\nPATH=$PWD/bin:$PATH\ntool\npython\nother",
              .workdir = scratch.path};
  CHECK(texts_of(needs_of(job, [](const std::string& name) { return name == "python"; })) == "other");
  job = {.script = "tool", .exported = {{"PATH", scratch.path + "/bin"}}};
  CHECK(probe_here(needs_of(job), {}, "/nowhere") == "y");
  CHECK(probe_here(needs_of(job), {.login = {"far"}}, "/nowhere") == "n");
}

TEST_CASE("the probe finds a command only after its module, and files below the home directory") {
  const Scratch scratch;
  write_file(scratch.path + "/bin/early", "", 0700);
  write_file(scratch.path + "/bin/late", "", 0700);
  const ClusterConfig cluster{.modules = {{"ours", "theirs"}},
                              .setup = {"module() { [ $2 = theirs ] && PATH=$PATH:~/bin; }"}};
  CHECK(probe_here(needs_of({.script = "early\nmodule load ours\nlate\nnosuch"}), cluster, scratch.path) == "nyyn");
  CHECK(probe_here(needs_of({.script = "PATH=~/bin:$PATH early\n~/bin/late\n~/'a b'"}), {}, scratch.path) == "yyn");
  CHECK_THROWS(parse_probe({0, "the profile has ended the shell\n"}, {}));
}

TEST_CASE("this program needs what this machine has, and no later version of it") {
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  const Binary binary = read_binary(self);
  CHECK(binary.processor + "\n" == output_of("uname -m"));
  CHECK(binary.glibc.starts_with("2."));
  CHECK_FALSE(binary.libraries.contains("libc.so.6"));
  std::vector<Need> needs = needs_of({.script = "." + self, .workdir = "/", .exported = environment()});
  CHECK(needs.size() >= 2);
  CHECK(probe_here(needs, {}, "/nowhere") == std::string(needs.size(), 'y'));
  needs = {{Need::Kind::glibc, "2.9"},
           {Need::Kind::glibc, "2.999"},
           {Need::Kind::library, "libc.so.6", "GLIBC_2.17"},
           {Need::Kind::library, "libc.so.6", "GLIBC_2.999"},
           {Need::Kind::library, "libnosuch.so.1"}};
  CHECK(probe_here(needs, {}, "/nowhere") == "ynynn");
}

TEST_CASE("a damaged binary is read to an end") {
  const Scratch scratch;
  const std::string whole = read_file("/bin/sh");
  std::mt19937 random(5);
  for (int round = 0; round < 60; ++round) {
    std::string bytes = whole.substr(0, round % 3 == 0 ? random() % 8000 : whole.size());
    for (int count = 0; count < 200 && bytes.size() > 20; ++count)
      bytes[20 + random() % (std::min<std::size_t>(bytes.size(), 8000) - 20)] = static_cast<char>(random());
    write_file(scratch.path + "/sim", bytes);
    CHECK(needs_of({.script = "./sim", .workdir = scratch.path}).size() <= 40);
  }
}

TEST_CASE("srun is a need only where cjs does not stand in for it") {
  CHECK(needs_of_script("srun hostname\n/opt/pbs/bin/pbsdsh hostname") == "srun");
  CHECK(needs_of({.script = "srun hostname; squeue", .dialect = Dialect::slurm}).empty());
  const std::vector<Need> needs = needs_of({.script = "srun --multi-prog a.conf", .dialect = Dialect::slurm});
  Config config{.clusters = {{.name = "a", .kind = ClusterKind::pbspro}, {.name = "b", .kind = ClusterKind::slurm}}};
  CHECK(routes_for({}, needs, config, {})[0].reason == "line 1: only Slurm has srun --multi-prog");
  CHECK(routes_for({}, needs, config, {})[1].verdict == Route::Verdict::yes);
  config.clusters.pop_back();
  CHECK(routes_for({}, needs, config, {})[0].verdict == Route::Verdict::yes);
}

TEST_CASE("jobs are alike whatever their data") {
  CHECK(outline_of({.script = "#PBS -N a\nN=1\npython fit.py a\n./run1 x"}) ==
        outline_of({.script = "#PBS -N b\nN=2\npython fit.py b\n./run2 y"}));
  CHECK(outline_of({.script = "python fit.py"}) != outline_of({.script = "python plot.py"}));
}

TEST_CASE("the user hears of needs only if no cluster that has answered meets them all") {
  const Need a{Need::Kind::command, "a"};
  const Need b{Need::Kind::module, "b"};
  const std::vector<Route> routes{{"x", Route::Verdict::yes}, {"y", Route::Verdict::yes}};
  const auto has = [&](bool first, bool second) { return ClusterFacts{true, {}, {{a, first}, {b, second}}}; };
  CHECK(unmet_needs(routes, {a, b}, {}).empty());
  CHECK(unmet_needs(routes, {a, b}, {{"x", has(false, false)}, {"y", has(true, true)}}).empty());
  CHECK(unmet_needs(routes, {a, b}, {{"x", {true, {}, has(false, false).has, true}}}).empty());
  CHECK(unmet_needs(routes, {a, b}, {{"x", has(true, false)}, {"y", has(false, true)}}) ==
        "no cluster has all that the script needs, so it may fail: x lacks module b; y lacks the command a");
  CHECK(unmet_needs(routes, {a}, {{"x", has(false, false)}}) ==
        "no cluster is known to have all that the script needs, so it may fail: x lacks the command a; no answer yet "
        "from y");
}
