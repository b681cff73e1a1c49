#include "route/srun.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

using namespace cjs;

namespace {

JobSpec for_slurm(const std::string& script) { return {.script = script, .dialect = Dialect::slurm}; }

std::string objection_to_srun(const std::string& script) { return srun_needs_slurm(for_slurm(script)).value_or(""); }

}  // namespace

TEST_CASE("the common forms of srun need no Slurm") {
  const std::string line =
      GENERATE(as<std::string>{}, "srun ./a.out --multi-prog", "srun -n $SLURM_NTASKS -c$C --cpu_bind=cores $EXE -t 5",
               "time srun -lN2 --ntasks-per-node=4 --mpi=pmix python x.py", "srun --exclusive -n1 --mem 1G ./a $i &",
               "srun --unbuf --output \"$D/%j_%t.out\" -m block:cyclic prog", "srun --gres=gpu:1 python train.py",
               "# srun --pty bash", "echo srun --pty", "O='-n 4'; srun $O prog");
  CHECK(objection_to_srun(line + "\n").empty());
}

TEST_CASE("any other form names its line and option") {
  CHECK(objection_to_srun("#!/bin/sh\n\nsrun -n2 --multi-prog conf\n") == "line 3: only Slurm has srun --multi-prog");
  CHECK(objection_to_srun("X=1 /usr/bin/srun --container-image=x p") ==
        "line 1: only Slurm has srun --container-image=x");
  const std::string line =
      GENERATE(as<std::string>{}, "srun -m cyclic p", "srun -t 5 p", "srun -n1 a : -n2 b", "srun --gres=gpu:1 p >log &",
               "x=$(srun --bcast p)", "x=`srun -C big p`", "O=\"--gpu-bind=closest\"\nsrun ${O} p", "RUN='srun --pty'",
               "sbcast a /tmp/a", "srun -w 'n[1-2]' p");
  CHECK_THAT(objection_to_srun(line), Catch::Contains("only Slurm has"));
  CHECK(!srun_needs_slurm({.script = line}));
}

TEST_CASE("a job is given only the commands that it may use") {
  CHECK(provided_commands({.script = "srun x"}) == std::vector<std::string>{"qsub", "qstat", "qdel"});
  CHECK(std::ranges::count(provided_commands({.script = "pbsdsh x"}), "pbs_tmrsh") == 1);
  CHECK(std::ranges::count(provided_commands(for_slurm("")), "srun") == 1);
}

TEST_CASE("launchers lead to ours where PATH would not") {
  const std::string ours = R"(/usr/bin/env PATH="${CJS_COMMANDS}:$PATH" )";
  const auto changed = [](const JobSpec& job) { return with_provided_commands(job, job.script); };
  const std::string plain = "export PATH=$HOME/bin:$PATH\nsrun a; mpirun b\n";
  CHECK(changed(for_slurm(plain)) == plain);
  CHECK(changed(for_slurm("module load slurm\ntime srun a; mpirun b; echo srun")) ==
        "module load slurm\ntime " + ours + "srun a; " + ours + "mpirun b; echo srun");
  CHECK(changed({.script = "$PBS_EXEC/bin/pbsdsh -- a\nexport RSH=/opt/pbs/bin/pbs_tmrsh"}) ==
        ours + "pbsdsh -- a\nexport RSH=\"${CJS_COMMANDS}/pbs_tmrsh\"");
  CHECK(changed({.script = "#!/bin/bash -l\nsrun a"}) == "#!/bin/bash -l\nsrun a");
}

TEST_CASE("any script is read without harm, and keeps its lines") {
  const std::vector<std::string> pieces{
      "srun ", "-n",  "--pty ", " ",     "\n", "$(", ")",  "`",   "\"",        "'",
      "=",     "$O ", "O=-",    "PATH=", "&",  "\\", "<<", "-- ", "/usr/bin/", "pbs_tmrsh"};
  std::mt19937 random(18);  // NOLINT
  for (int round = 0; round < 2000; ++round) {
    std::string script;
    for (int count = 0; count < 12; ++count) script += pieces[random() % pieces.size()];
    CAPTURE(script);
    const std::string objection = objection_to_srun(script);
    REQUIRE((objection.empty() || objection.starts_with("line ")));
    REQUIRE(std::ranges::count(with_provided_commands(for_slurm(script), script), '\n') ==
            std::ranges::count(script, '\n'));
  }
}
