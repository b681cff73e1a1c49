"""A request means on every cluster what it meant on its own."""

import pytest
import yaml
from test_admin import login_options
from test_sites import verdicts

slow = pytest.mark.slow


def test_whole_nodes_are_carried_to_slurm_at_their_size(cjs, make_cluster):
    home, other = make_cluster("pbspro", name="home", nodes=2, slots=6), make_cluster("slurm", name="other", nodes=2)
    script = "#PBS -l select=2\nsrun -n 12 printenv SLURM_JOB_CPUS_PER_NODE SLURM_GPUS_ON_NODE | sort | uniq -c"
    cjs.configure(home, other)
    refused = cjs.run("qsub", input=script, check=False)
    assert refused.returncode == 188
    assert "other: the script starts 12 ranks with srun, but would get 2 CPUs: give `whole_nodes`" in refused.stderr

    cjs.configure(home.entry(whole_nodes={"cpus": 6, "gpus": 1}), other)
    job = cjs.submit(script, "-q", "@other")
    assert cjs.output(job).split() == ["12", "1", "12", "6(x2)"]
    assert cjs.job(job)["Resource_List"]["ncpus"] == 12
    cjs.wait(cjs.submit("true", "-l", "select=2", "-q", "@home"))
    assert "select=2" in next(call for call in home.calls() if call[0] == "qsub")

    # A larger request needs no key, and qalter looks at the script again.
    held = cjs.submit(script, "-h", "-l", "select=2:ncpus=6")
    assert "would get 4 CPUs" in cjs.run("qalter", "-l", "select=2:ncpus=2", held, check=False).stderr


@pytest.mark.parametrize("kind", ["slurm", *(pytest.param(kind, marks=slow) for kind in ("pbspro", "torque"))])
def test_totals_beyond_one_node_run_on_two(cjs, make_cluster, kind):
    cluster = make_cluster(kind, nodes=2)
    cjs.configure(cluster)
    assert cjs.output(cjs.submit('sort -u "$PBS_NODEFILE"', "-l", "ncpus=16")).split() == cluster.nodes


@slow
def test_cluster_add_finds_the_queues_that_give_whole_nodes(cjs, make_cluster):
    cluster = make_cluster("slurm", queues=["workq", "whole OverSubscribe=EXCLUSIVE"])
    cjs.run("cjs", "cluster", "add", "site", *login_options(cluster))
    entry = yaml.safe_load(cjs.config.read_text())["clusters"]["site"]
    assert entry["whole_nodes"] == {"queues": {"whole": {"cpus": 8, "gpus": 2, "memory": "16GiB"}}}
    script = "#PBS -l select=1\nmpirun -n 8 a"
    assert verdicts(cjs, "-q", "whole", script=script) == {"site": "yes"}
    assert "whole_nodes" in verdicts(cjs, script=script)["site"]


@pytest.mark.parametrize("kind", ["nqsv", pytest.param("pbspro", marks=slow)])
def test_the_scheduler_sees_the_variables_that_it_reads_and_no_others(cjs, make_cluster, kind):
    cluster = make_cluster(kind)
    cjs.configure(cluster.entry(scheduler_variables=["USE_SSH"]))
    job = cjs.submit("echo $NQSV_MPI_VER $TOKEN", "-v", "NQSV_MPI_VER=4.1/gcc,USE_SSH=1,TOKEN=hunter2")
    assert cjs.output(job) == "4.1/gcc hunter2\n"
    (call,) = (call for call in cluster.calls() if call[0] == "qsub")
    assert call[call.index("-v") + 1] == "NQSV_MPI_VER=4.1/gcc,USE_SSH=1"
    assert "hunter2" not in str(cluster.calls())


def test_qsub_names_a_directive_below_the_first_command(cjs):
    done = cjs.run("qsub", "-h", cjs.write("job.sh", "#!/bin/sh\nset -e\n#PBS -l walltime=48:00:00\n"))
    assert "job.sh:3: this directive is ignored" in done.stderr
