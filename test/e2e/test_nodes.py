"""A job's other nodes, srun, and Slurm's variables and commands inside a job. See docs/nodes.md.

With CJS_TEST_CLUSTERS these need two nodes, and compare with the same job submitted there directly.
"""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from clusters import wait_until

slow = pytest.mark.slow
IS_NAMED = "CJS_TEST_CLUSTERS" in os.environ
TWO_BY_TWO = "select=2:ncpus=4:mpiprocs=2:ompthreads=2,place=scatter"

MPI_PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
  int rank, size, sum;
  char name[99];
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
#ifndef MPICH /* Once its ranks have talked over TCP, Debian's often hangs in MPI_Finalize, whatever started them. */
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (sum != size * (size - 1) / 2) MPI_Abort(MPI_COMM_WORLD, 1);
#endif
  printf("%s: rank %d of %d, FOO=%s\n", words[1], rank, size, getenv("FOO"));
  sprintf(name, "%s.%d", words[1], rank);
  FILE* file = fopen(name, "w");
  fprintf(file, "%d\n", size);
  fclose(file);
  return MPI_Finalize();
}
"""
# Nodes that are really one machine would share names for shared memory, and have more ranks than CPUs.
MPI_SETTINGS = "export OMPI_MCA_btl=self,tcp OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1\n"


def on(*usual, more=()):
    return pytest.mark.parametrize("each_kind", [*usual, *(pytest.param(k, marks=slow) for k in more)], indirect=True)


@pytest.fixture(scope="module")
def pairs(lab):
    """pairs(kind): a cluster with two nodes."""
    made = {}

    def pair_of(kind):
        if kind not in made:
            # Slurm's PMIx needs a directory for each node.
            options = {"slurm_conf": ["TmpFS=/tmp/%n"]} if kind == "slurm" else {}
            made[kind] = lab.start(kind, f"two{kind}", nodes=2, **options)
            made[kind].run("mkdir " + " ".join(f"/tmp/{node}" for node in made[kind].nodes))
        return made[kind]

    yield pair_of
    for cluster in made.values():
        lab.stop(cluster)


@pytest.fixture
def site(cjs, pairs, each_kind):
    """A cluster of that kind, with two nodes if it can have several, as the only one."""
    cluster = each_kind if IS_NAMED or each_kind.kind in ("host", "nqs") else pairs(each_kind.kind)
    cjs.configure(cluster)
    return cluster


def build_mpi_program(cjs, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    subprocess.run([compiler, "-xc", "-o", cjs.work / "ranks", "-"], input=MPI_PROGRAM, text=True, check=True)


def sbatch(cjs, script, *options, arguments=()):
    cjs.write("job.sh", script)
    return cjs.run(cjs.bin / "slurm/sbatch", "--parsable", *options, "job.sh", *arguments).stdout.strip()


def finished(cjs, job):
    """The output of a #SBATCH job that has succeeded."""
    status = cjs.wait(job, timeout=180)["Exit_status"]
    output = (cjs.work / f"slurm-{job}.out").read_text()
    assert status == 0, output
    return output


def natively(site, script, options, prepare=""):
    """Gives the script to the site's own scheduler. Returns its output, and the text of each *.[0-9] that it made."""
    submit = "sbatch --wait -o out" if site.kind == "slurm" else "qsub -W block=true -k oed -j oe -o out"
    text = site.run(f"""
        cd "$(mktemp -d "$HOME/native.XXXXXX")" && printf %s {shlex.quote(script)} >job.sh || exit
        {prepare}
        {submit} {options} job.sh >/dev/null; cat out; echo FILES; grep -s '' *.[0-9] /dev/null; rm -r "$PWD" """)
    output, files = text.split("FILES\n")
    return output, files.split()


def files_here(cjs):
    return [f"{path.name}:{line}" for path in sorted(cjs.work.glob("*.[0-9]")) for line in path.read_text().split()]


PBSDSH_JOB = """#!/bin/bash
export MADE=here
cd "$PBS_O_WORKDIR"
pbsdsh -- sh -c 'echo "task $FOO ${MADE-unset} $NCPUS $OMP_NUM_THREADS $PBS_JOBNAME"; [ $PWD = ~ -a -d "$TMPDIR" ]'
pbsdsh -s -- sh -c 'echo "on $PBS_NODENUM"; cd "$PBS_O_WORKDIR"; echo $FOO >>node.$PBS_NODENUM'
pbsdsh -n 2 -- sh -c 'echo to the job >&2; exit 3' 2>/dev/null; echo "status $?"
pbs_tmrsh "$(tail -n 1 "$PBS_NODEFILE")" sh -c 'echo "$1" $PBS_NODENUM; exit 4' sh "it's  \\$HOME"; echo "status $?"
pbs_tmrsh nowhere true 2>&1 | cut -d '<' -f 1
"""
# What OpenPBS 23.06 printed for it.
PBSDSH_OUTPUT = (
    "task bar unset 2 2 job.sh\n" * 4
    + "on 0\non 0\non 1\non 1\nto the job\npbsdsh: task 0x00000000 exit status 3\nstatus 0\n"
    + 'it\'s  $HOME 1\nstatus 4\npbs_tmrsh: host "nowhere" is not a node in job \n'
)


@on("slurm", more=["pbspro", "torque", "nqsv"])
def test_pbsdsh_tasks_have_the_jobs_variables_and_their_output_comes_home(cjs, site):
    options = f"-l {TWO_BY_TWO} -v FOO=bar"
    cjs.write("job.sh", PBSDSH_JOB)
    assert cjs.output(cjs.run("qsub", "-j", "oe", *options.split(), "job.sh").stdout.strip()) == PBSDSH_OUTPUT
    assert files_here(cjs) == ["node.0:bar"] * 2 + ["node.1:bar"] * 2
    if IS_NAMED and site.kind == "pbspro":
        output, files = natively(site, PBSDSH_JOB, options)
        assert (sorted(output.splitlines()), files) == (sorted(PBSDSH_OUTPUT.splitlines()), files_here(cjs))


@slow
@on("slurm", "pbspro")
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_an_mpi_job_on_two_nodes_gives_what_it_does_natively(cjs, site, mpi):
    if site.kind == "pbspro" and not IS_NAMED:
        pytest.skip("needs the real pbs_tmrsh")
    build_mpi_program(cjs, f"mpicc.{mpi}")
    through_pbs = {
        "openmpi": '--hostfile "$PBS_NODEFILE" --mca plm_rsh_agent "$PWD/agent"',
        "mpich": '-f "$PBS_NODEFILE" -launcher rsh -launcher-exec "$PWD/agent"',
    }
    launch = f"mpirun.{mpi} {through_pbs[mpi] if site.kind == 'pbspro' else ''} -n 4 ./ranks result | sort"
    # A launcher's words are meant for a shell, and pbs_tmrsh starts none.
    agent = """echo 'node=$1; shift; exec pbs_tmrsh $node sh -c "$*"' | sed '1i#!/bin/sh' >agent; chmod +x agent"""
    script = f'#!/bin/bash\n{MPI_SETTINGS}cd "${{PBS_O_WORKDIR:-.}}"\n{agent}\n{launch}\n'
    output = cjs.output(cjs.submit(script, "-j", "oe", "-l", TWO_BY_TWO, "-v", "FOO=bar"))
    assert output == "".join(f"result: rank {rank} of 4, FOO=bar\n" for rank in range(4))
    options = "-N2 -n4 -c2 --export=ALL,FOO=bar" if site.kind == "slurm" else f"-l {TWO_BY_TWO} -v FOO=bar"
    build = f"printf %s {shlex.quote(MPI_PROGRAM)} | mpicc.{mpi} -xc -o ranks -"
    assert natively(site, script, options, build) == (output, files_here(cjs))


@on("pbspro")
def test_a_command_sent_by_ssh_to_one_of_the_jobs_nodes_has_its_variables(cjs, site):
    if not IS_NAMED:  # a double's nodes have no sshd, so this shows the command and runs it with no variables
        site.put_in_front("ssh", 'shift 4; echo "$*" >&2; exec env -i PATH=/usr/bin:/bin sh -c "$*"')
    script = """#!/bin/sh
        ssh -o BatchMode=yes "$(tail -n 1 "$PBS_NODEFILE")" -n 'cd "$PBS_O_WORKDIR"; echo "$SECRET" | tee seen'"""
    job = cjs.submit(script, "-l", TWO_BY_TWO, "-v", "SECRET=sesame")
    assert cjs.output(job) + (cjs.work / "seen").read_text() == "sesame\n" * 2
    assert "sesame" not in cjs.output(job, "e")


def test_threads_are_the_jobs_or_else_the_sites_or_else_its_cpus(cjs, make_cluster):
    script = "echo $NCPUS ${OMP_NUM_THREADS-unset} # mpirun"
    cjs.configure(make_cluster(profile="[ $PBS_JOBNAME = plain ] || export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}"))
    cases = {
        "-l select=1:ncpus=8:ompthreads=4": "4 4",
        "-l select=1:ncpus=8:mpiprocs=8": "8 1",
        "-l select=1:ncpus=8 -v OMP_NUM_THREADS=3": "8 3",
        "-l select=1:ncpus=8 -N plain": "8 8",
        "-l nodes=1:ppn=8 -N plain": "8 unset",
    }
    jobs = [cjs.submit(script, *options.split()) for options in cases]
    assert [cjs.output(job).strip() for job in jobs] == list(cases.values())


READ_VARIABLES = """JOB_NAME JOB_NUM_NODES NNODES NTASKS NPROCS NTASKS_PER_NODE TASKS_PER_NODE CPUS_PER_TASK
    CPUS_ON_NODE JOB_CPUS_PER_NODE MEM_PER_NODE MEM_PER_CPU PROCID LOCALID NODEID JOB_PARTITION
    ARRAY_TASK_ID""".split()
SHOW_VARIABLES = "#!/bin/sh\n" + "".join(f"echo {name}=${{SLURM_{name}-unset}}\n" for name in READ_VARIABLES)


@on("pbspro", more=["slurm"])
def test_slurms_variables_are_those_that_slurm_sets(cjs, pairs, site):
    shapes = ["", "-N2 --ntasks-per-node=2 -c2 --mem=100 -J x", "-N2 -n3 --mem-per-cpu=10"]
    reference = pairs("slurm")
    jobs = [sbatch(cjs, SHOW_VARIABLES, *shape.split()) for shape in shapes]
    submit = "".join(f"sbatch --wait -o {at}.out {shape} job.sh >/dev/null &\n" for at, shape in enumerate(shapes))
    native = reference.run(f"printf %s {shlex.quote(SHOW_VARIABLES)} >job.sh\n{submit}wait; cat [0-2].out")
    assert "".join(finished(cjs, job) for job in jobs).split() == native.split()


@on("slurm", more=["host", "pbspro", "torque", "nqsv", "nqs"])
def test_a_job_and_its_tasks_know_it_by_the_number_that_sbatch_printed(cjs, site):
    cjs.submit("true", "-h")  # so that the numbers are not the site's by chance
    cjs.write("in", "read\n")
    script = """#!/bin/bash
        echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_{ID,COUNT,MIN,MAX,STEP} "$@" $(cat) $(scontrol show hostname | wc -l)
        test "$SLURM_SUBMIT_DIR" = "$PWD" && echo $SLURM_JOB_ID >id.$SLURM_ARRAY_TASK_ID
        srun -n1 -o %A_%a_%j_%t.log --open-mode=append sh -c 'echo $SLURM_JOB_ID $SLURM_PROCID'
        srun -n1 -o slurm-%A_%a.out --open-mode=append echo by name"""
    job = sbatch(cjs, script, "--array=2-6:4", "--input=in", arguments=["a  b", "$c"])
    assert cjs.wait(f"{job}[]")["Exit_status"] == 0
    for index in (2, 6):
        assert (cjs.work / f"slurm-{job}_{index}.out").read_text() == f"{job} {index} 2 2 6 4 a  b $c read 1\nby name\n"
        own = (cjs.work / f"id.{index}").read_text().strip()
        assert (cjs.work / f"{job}_{index}_{own}_0.log").read_text() == f"{own} 0\n"


SRUN_JOB = """#!/bin/bash
#SBATCH -N2 --ntasks-per-node=2
shout() { echo "$1!"; }; export -f shout; export MADE="it's
here"
mkdir sub; cd sub
srun --mpi=none -l bash -c 'echo $SLURM_{PROCID,LOCALID,NODEID,NTASKS,STEP_ID} ${PWD##*/} $(shout "$MADE")' | sort
srun --mpi=none -n2 -N2 sh -c 'exit $((SLURM_PROCID * 3))' 2>/dev/null; echo "status $?"
echo fed | srun --mpi=none -n2 -N2 cat
srun -N1 -n1 -w "$(scontrol show hostnames | tail -n 1)" sh -c 'echo "$1"; echo error >&2' sh 'a  $b' 2>/dev/null
srun -n$((SLURM_NTASKS * 9)) true 2>&1 | grep -c 'More processors requested than permitted'
srun --mpi=none -n3 -N2 -o part.%t sh -c 'echo $SLURM_NODEID' 2>/dev/null; cat part.*
srun --mpi=none awk 'BEGIN { for (i = 0; i < 2000; i++) printf "%099d\\n", i }' | awk '{ print length }' | uniq -c
"""


@on("pbspro", more=["slurm", "torque", "nqsv"])
def test_srun_does_what_slurms_does(cjs, pairs, site):
    reference = pairs("slurm")
    job = sbatch(cjs, SRUN_JOB)
    native, _ = natively(reference, SRUN_JOB, "")
    assert native.endswith("8000 99\n")
    assert finished(cjs, job).splitlines() == native.splitlines()


@on(more=["host", "pbspro"])
def test_steps_in_the_background_share_out_the_jobs_cpus(cjs, site):
    script = """#!/bin/sh
        for step in 1 2 3 4 5; do
          srun -n1 --exclusive sh -c 'touch on.$0; echo $SLURMD_NODENAME $(ls on.* | wc -l); sleep 2; rm on.$0' $step &
        done; wait"""
    size = ["-n2"] if site.kind == "host" else ["-N2", "-n2"]
    steps = [line.split() for line in finished(cjs, sbatch(cjs, script, *size)).splitlines()]
    assert len(steps) == 5
    assert max(int(together) for _, together in steps) == 2
    assert len({node for node, _ in steps}) == len(size)


@slow
@on("slurm", "pbspro", "host")
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_an_mpi_array_runs_on_any_kind_of_cluster(cjs, site, mpi):
    build_mpi_program(cjs, f"mpicc.{mpi}")
    # Debian's MPICH has no PMI that Slurm's srun offers.
    direct = "srun --mpi=pmix ./ranks s$SLURM_ARRAY_TASK_ID | sort" if (site.kind, mpi) != ("slurm", "mpich") else ""
    script = f"#!/bin/bash\n{MPI_SETTINGS}export FOO=bar\nmpirun.{mpi} ./ranks m$SLURM_ARRAY_TASK_ID | sort\n{direct}\n"
    job = sbatch(cjs, script, "--array=1-2", *(["-n4"] if site.kind == "host" else ["-N2", "--ntasks-per-node=2"]))
    assert cjs.wait(f"{job}[]", timeout=180)["Exit_status"] == 0
    for index in (1, 2):
        names = [f"{how}{index}" for how in ("ms" if direct else "m")]
        lines = [f"{name}: rank {rank} of 4, FOO=bar\n" for name in names for rank in range(4)]
        assert (cjs.work / f"slurm-{job}_{index}.out").read_text() == "".join(lines)
        assert all((cjs.work / f"{name}.{rank}").read_text() == "4\n" for name in names for rank in range(4))


@on(more=["host", "slurm", "pbspro"])
def test_the_script_is_warned_before_its_time_is_up_and_can_pass_that_on(cjs, site):
    task = """trap "echo task warned; exit 0" USR1; touch up.$SLURM_PROCID; while :; do sleep 1; done 2>/dev/null"""
    script = f"""#!/bin/bash
        trap 'until [ -e up.0 -a -e up.1 ]; do sleep 1; done; echo script warned; kill -USR1 $step' USR1
        srun --mpi=none sh -c '{task}' & step=$!
        wait; wait"""
    size = ["-n2"] if site.kind == "host" else ["-N2", "-n2"]
    job = sbatch(cjs, script, *size, "--time=5", "--signal=B:USR1@295")
    assert finished(cjs, job) == "script warned\n" + "task warned\n" * 2


@on(more=["host", "pbspro"])
def test_without_b_only_the_tasks_are_warned(cjs, site):
    task = """trap "echo warned; exit 0" USR2; while :; do sleep 1; done 2>/dev/null"""
    size = ["-n2"] if site.kind == "host" else ["-N2", "-n2"]
    job = sbatch(cjs, f"#!/bin/sh\nsrun sh -c '{task}'; echo after", *size, "--time=5", "--signal=USR2@280")
    assert finished(cjs, job) == "warned\nwarned\nafter\n"


@on(more=["slurm", "pbspro"])
def test_a_deleted_jobs_other_node_has_its_output_brought_home(cjs, site):
    script = """#!/bin/sh\npbsdsh -n 2 -- sh -c 'echo so far; touch "$PBS_O_WORKDIR/up"; sleep 600'"""
    job = cjs.submit(script, "-l", TWO_BY_TWO)
    wait_until(lambda: "up" in cjs.run("cjs", "ls", job, check=False).stdout.split(), "the task")
    cjs.run("qdel", job)
    assert cjs.output(job).startswith("so far\n")


@on("slurm", more=["host", "pbspro"])
def test_slurms_commands_in_a_job_are_views_of_our_jobs(cjs, site):
    cjs.submit("true", "-h")
    cjs.write("child.sh", '#!/bin/sh\necho "child $1 $(cat made)"\n')
    script = """#!/bin/bash
        echo new >made
        squeue -h -j $SLURM_JOB_ID -o '%i %j %T'
        scontrol show job $SLURM_JOB_ID | head -n 1
        sacct -nXP -j $SLURM_JOB_ID -o jobid,state
        scancel $(sbatch --parsable -H --wrap true)
        sbatch -J next -d afterok:$SLURM_JOB_ID child.sh one
        sbatch missing.sh || srun echo "status $?" """
    job = int(sbatch(cjs, script))
    assert finished(cjs, job).splitlines() == [
        f"{job} job.sh RUNNING",
        f"JobId={job} JobName=job.sh",
        f"{job}|RUNNING",
        f"Submitted batch job {job + 2}",
        "sbatch: error: Unable to open file missing.sh",
        "status 1",
    ]
    assert cjs.job(job + 1)["job_state"] == "F"
    assert finished(cjs, job + 2) == "child one new\n"


@on("slurm")
def test_the_sites_own_slurm_is_not_hidden_from_a_pbs_script(cjs, site):
    assert cjs.output(cjs.submit("squeue -h -j $SLURM_JOB_ID -o %j")).startswith("cjs-")


@on(more=["slurm", "host"])
def test_srun_is_found_after_the_script_has_reset_its_path(cjs, site):
    cjs.submit("true", "-h")
    script = """#!/bin/bash -l
        export PATH=/usr/bin:/bin
        echo $SLURM_JOB_ID; srun printenv SLURM_JOB_ID; time /usr/bin/srun echo $(echo ran)"""
    job = sbatch(cjs, script)
    assert finished(cjs, job).split()[:3] == [job, job, "ran"]


@slow
def test_a_directory_that_the_site_made_for_the_job_keeps_its_name(cjs, make_cluster):
    cluster = make_cluster("slurm")
    cluster.run("mkdir -p /tmp/local/1")
    cjs.configure(cluster)
    cjs.submit("true", "-h")
    job = sbatch(cjs, '#!/bin/sh\nls -d "/tmp/local/${SLURM_JOB_ID}"; squeue -h -j $SLURM_JOB_ID -o %i')
    assert finished(cjs, job) == f"/tmp/local/1\n{job}\n"


@on(more=["host"])
def test_a_form_of_srun_that_the_script_does_not_show_fails_aloud(cjs, site):
    job = sbatch(cjs, "#!/bin/sh\nsrun $(echo --multi-prog) conf")
    assert cjs.wait(job)["Exit_status"] == 1
    assert re.search("does not have Slurm.* --multi-prog", (cjs.work / f"slurm-{job}.out").read_text())


@on(more=["host", "pbspro"])
def test_a_step_ends_with_its_tasks_and_can_be_ended_by_one(cjs, site):
    script = """#!/bin/sh
        srun --mpi=none sh -c 'sleep 600 & echo left behind'
        for how in --mpi=none --mpi=pmix; do
          srun $how -K sh -c '[ $SLURM_PROCID = 0 ] || exit 200; sleep 600' >/dev/null 2>&1; echo "status $?"
        done
        srun -n1 no-such-program 2>/dev/null; echo "status $?" """
    size = ["-n2"] if site.kind == "host" else ["-N2", "-n2"]
    assert finished(cjs, sbatch(cjs, script, *size)) == "left behind\n" * 2 + "status 200\n" * 2 + "status 2\n"


@slow
@pytest.mark.parametrize("shell", ["/bin/dash", "/usr/bin/tcsh"])
def test_steps_need_no_bash_and_no_plain_path(cjs, make_cluster, shell):
    cjs.configure(make_cluster("pbspro", nodes=2, shell=shell).entry(spool="~/it's a spool"))
    script = (
        """#!/bin/sh\nsrun -l sh -c 'echo $SLURM_JOB_NAME $SLURM_NODEID' | sort; pbsdsh -n 1 printenv SLURM_JOB_NAME"""
    )
    assert finished(cjs, sbatch(cjs, script, "-N2", "-n2", "-J", "a b")).endswith("0: a b 0\n1: a b 1\na b\n")


@on(more=["slurm"])
def test_a_form_of_srun_that_only_slurm_has_keeps_the_job_there(cjs, far, site):
    cjs.configure(far, site)
    cjs.write("conf", "0 echo first\n1 echo second\n")
    script = "#!/bin/sh\n#SBATCH -n2\nsrun --multi-prog conf | sort\n"
    assert finished(cjs, sbatch(cjs, script)) == "first\nsecond\n"
    assert "line 3: only Slurm has srun --multi-prog" in cjs.run("cjs", "explain", "job.sh").stdout


@on(more=["slurm"])
def test_with_this_machine_off_a_question_is_put_to_the_sites_slurm(cjs, site, shared):
    cjs.configure(site.entry(gate_timeout="2s"))
    question = "squeue -h -j $SLURM_JOB_ID -o %T; scontrol show partition long | head -n 1"
    job = sbatch(cjs, f"#!/bin/sh\n{shared.record_start()}{shared.await_release()}{question}\n{shared.record_start()}")
    wait_until(shared.starts)
    cjs.kill_core()
    shared.release()
    wait_until(lambda: len(shared.starts()) == 2)
    assert finished(cjs, job) == "RUNNING\nPartitionName=long\n"
