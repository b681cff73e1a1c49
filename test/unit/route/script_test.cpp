#include <catch2/catch.hpp>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "route/route.hpp"

using namespace cjs;

namespace {

std::string needs_in(const std::string& script, const std::string& workdir = "/nowhere") {
  std::vector<std::string> texts;
  for (const Need& need : needs_of({.script = script, .workdir = workdir})) texts.push_back(to_string(need));
  return join(texts, "; ");
}

const ClusterConfig kMapping{.modules = {{"gcc", "GCC"}, {"mpi/4", "intel impi/2021"}, {"craype", ""}},
                             .paths = {{"/proj", "/work"}, {"/proj/big", "/lustre"}, {"/work", "/w2"}}};

}  // namespace

TEST_CASE("modules and directories that a script surely uses are needs") {
  CHECK(needs_in("module -q load gcc/12 'fftw' $X 2>&1 # why\nml R && module swap a b") ==
        "module gcc/12; module fftw; module R; module b");
  CHECK(needs_in("cd \"/proj/a b\" || exit 1\nsource /opt/env.sh\n/apps/x/run -v") ==
        "/proj/a b; /opt/env.sh; /apps/x/run");
  CHECK(needs_in("cd /scratch/$USER/run\nsim /data/set/1/in > /tmp/log 2>/dev/null") ==
        "/scratch; /data/set; the command sim");
  CHECK(needs_in("mkdir -p /scratch/me/1\ncd /scratch/me/1") == "/scratch");
  CHECK(needs_in("if ($a) then\nelse if ($b) then\n module load x\nendif\nmodule load \\\n y") == "module y");
  CHECK(needs_in("cat <<-'E'\ncd /a\n\tE\n((n = 1 << 2))\ncd /b") == "/b");
}

TEST_CASE("what a script may do without is no need") {
  for (const char* script :
       {"# module load x", "echo 'module load x; cd /a'", "if true; then module load x; fi", "[ -d /a/b ] && cd /a/b",
        "module load x || true", "module load x ||\n module load y", "f() {\n cd /a\n}", "function f {\n cd /a\n}",
        "case $h in a) cd /a;; esac", "module use mine; module load x", "#!/bin/cat\nmodule load x", "/bin/sleep 1",
        "cd $PBS_O_WORKDIR", "ml purge"}) {
    CHECK(needs_in(script).empty());
  }
}

TEST_CASE("a program in the submit directory needs its processor, unless the script builds it") {
  const std::string directory = std::filesystem::temp_directory_path() / ("cjs-" + random_hex(12));
  std::filesystem::create_directory(directory);
  write_file(directory + "/sim", std::string("\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\xb7\0", 20));
  write_file(directory + "/run.sh", "#!/bin/sh\necho a script for any processor\n");
  CHECK(needs_in("mpirun -n 2 ./sim", directory) == "the command mpirun; the aarch64 processor");
  CHECK(needs_in("make\n./sim", directory) == "the command make");
  CHECK(needs_in("./run.sh ./missing ./", directory).empty());
  std::filesystem::remove_all(directory);
}

TEST_CASE("the probe finds modules under the site's names, in a hierarchy too") {
  ClusterConfig cluster = kMapping;
  cluster.paths = {{"/proj", "/usr"}};
  cluster.setup = {"exit 1",
                   R"(module() { case $2$seen in GCC/9) seen=1;; fftw1) ;; old*) echo ERROR;; *) false;; esac; })"};
  const auto needs = needs_of({.script = "module load gcc/9 fftw old nosuch craype; cd /proj; cd '/$(true)'"});
  FILE* shell = popen(("HOME=/nowhere; " + probe_command(cluster, needs)).c_str(), "r");
  const auto has = parse_probe({0, read_all(fileno(shell), "probe", 100'000)}, needs);
  pclose(shell);
  std::string answers;
  for (const Need& need : needs) answers += has.at(need) ? "y" : "n";
  CHECK(answers == "yynnyyn");
}

TEST_CASE("modules are renamed where they are loaded, and nowhere else") {
  CHECK(script_for(kMapping, "gcc x.c\n  module load gcc/12 craype \"$M\" mpi/4 >log # gcc\n") ==
        "gcc x.c\n  module load GCC/12 \"$M\" intel impi/2021 >log # gcc\n");
  CHECK(script_for(kMapping, "if x; then module load craype; fi") == "if x; then true; fi");
  CHECK(script_for(kMapping, "module swap craype gcc") == "module load GCC");
  CHECK(script_for(kMapping, "module  load  other") == "module  load  other");
}

TEST_CASE("paths are renamed once, whole and by the longest match") {
  CHECK(script_for(kMapping, "/proj \"/proj/big/x\" A=/proj/bigger:/work -I/proj ${D:-/proj}") ==
        "/work \"/lustre/x\" A=/work/bigger:/w2 -I/work ${D:-/work}");
  const std::string untouched = "/project /proj.old a/proj \"$HOME\"/proj ${H}/proj ~/proj ./proj http://proj";
  CHECK(script_for(kMapping, untouched) == untouched);
}

TEST_CASE("any text is scanned, and comes through unchanged where no map applies") {
  const std::vector<std::string> pieces{"module ", "load ", "ml ", "x ",  "/a/b", "cd ", "'", "\"",
                                        "\\",      "\n",    "$(",  ")",   "((",   "${",  "`", "<<",
                                        "2>",      "||",    "&&",  "if ", "fi ",  "{ ",  "#", {'\0'}};
  std::mt19937 random(4);
  for (int round = 0; round < 2000; ++round) {
    std::string script;
    for (auto count = random() % 14; count > 0; --count) script += pieces[random() % pieces.size()];
    CHECK_NOTHROW(probe_command(kMapping, needs_of({.script = script})));
    CHECK(script_for(kMapping, script) == script);
  }
}
