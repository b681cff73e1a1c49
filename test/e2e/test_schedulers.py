"""What a job gets from each kind of scheduler, and each kind's own traps."""

import pytest
from clusters import wait_until
from test_admin import login_options
from test_race import queued_everywhere, wait_until_clean

slow = pytest.mark.slow


def test_a_job_has_the_sites_login_environment_and_a_true_node_file(cjs, each_kind):
    if "SITE_NAME" not in each_kind.run("bash -lc env"):
        pytest.skip("needs the test clusters' login environment")
    cjs.configure(each_kind)
    cjs.write("input", "data\n")
    script = """#!/bin/bash
#PBS -N facts
#PBS -l select=1:ncpus=4:mpiprocs=2:mem=100mb,walltime=10:00
[ "$PWD" = "$HOME" ] && module load gcc && cd "$PBS_O_WORKDIR" && cat input
echo "$SITE_NAME $CJS_CLUSTER $CJS_JOBID $PBS_JOBNAME $PBS_ENVIRONMENT ${LC_ALL-unset} ${CJS_AGENT-unset}"
wc -l <"$PBS_NODEFILE"
getent hosts "$(sort -u "$PBS_NODEFILE")" >/dev/null && exit 7
"""
    job = cjs.submit(script)
    name = each_kind.name
    assert cjs.output(job) == f"data\n{name} {name} {job} facts PBS_BATCH unset unset\n2\n"
    assert cjs.output(job, "e") == ""
    assert cjs.job(job)["Exit_status"] == 7
    wait_until_clean([each_kind])


@slow
def test_chunks_that_may_go_anywhere_share_a_node(cjs, each_kind):
    cjs.configure(each_kind)
    shapes = {"select=4:ncpus=1:mpiprocs=1": 4, "select=3": 3, "select=2:ncpus=2:mpiprocs=2": 4, "select=2:ncpus=2": 2}
    jobs = [cjs.submit('wc -l <"$PBS_NODEFILE"', "-l", shape) for shape in shapes]
    assert [int(cjs.output(job)) for job in jobs] == list(shapes.values())


@slow
def test_qdel_reaches_all_of_a_jobs_processes(cjs, each_kind, shared):
    cjs.configure(each_kind)
    # As mpirun's ranks do, one is in a process group of its own. They also ignore SIGTERM.
    job = cjs.submit(f"#!/bin/bash\nset -m\ntrap '' TERM\nsleep 6001 &\n{shared.record_start()}wait")
    wait_until(shared.starts, "the start")
    cjs.run("qdel", job)
    assert cjs.wait(job)["Exit_status"] != 0
    wait_until(lambda: "sleep 600" not in each_kind.run("ps -A -o args="), "the end of its processes")
    wait_until_clean([each_kind])


@slow
def test_a_copy_that_someone_else_deletes_is_forwarded_again(cjs, each_kind, shared):
    cjs.configure(each_kind)
    each_kind.occupy()
    job = cjs.submit(shared.record_start())
    queued_everywhere(cjs, job, [each_kind])
    (first,) = each_kind.queue()
    each_kind.run(f"{'scancel' if each_kind.kind == 'slurm' else 'qdel'} {first}")
    wait_until(lambda: each_kind.queue() not in ([], [first]) or cjs.job(job)["job_state"] == "F", "another copy")
    each_kind.free()
    assert cjs.wait(job)["Exit_status"] == 0
    assert shared.starts(job) == [each_kind.name]


@slow
def test_a_lost_reply_to_a_submission_makes_no_second_copy(cjs, each_kind, shared):
    each_kind.occupy()
    command = "sbatch" if each_kind.kind == "slurm" else "qsub"
    cjs.configure(each_kind.entry(commands={command: f"sh -c '{command} \"$@\" >/dev/null; exit 1' {command}"}))
    job = cjs.submit(shared.record_start())
    queued_everywhere(cjs, job, [each_kind])
    assert len(each_kind.queue()) == 1
    each_kind.free()
    assert cjs.wait(job)["Exit_status"] == 0
    assert shared.starts(job) == [each_kind.name]


@slow
def test_a_scheduler_that_is_down_says_nothing_about_its_jobs(cjs, each_kind, shared):
    cjs.configure(each_kind.entry(poll="1s"))
    each_kind.occupy()
    first = cjs.submit(shared.record_start())
    queued_everywhere(cjs, first, [each_kind])
    copies = each_kind.queue()
    each_kind.stop_scheduler()
    second = cjs.submit(shared.record_start())

    def queries():
        return cjs.status()["clusters"][each_kind.name]["status_queries"]

    asked = queries()
    wait_until(lambda: queries() >= asked + 3, "some failed queries")
    each_kind.start_scheduler()
    queued_everywhere(cjs, second, [each_kind])
    assert set(copies) < set(each_kind.queue())
    each_kind.free()
    assert [cjs.wait(job)["Exit_status"] for job in (first, second)] == [0, 0]
    assert len(shared.starts()) == 2


@pytest.mark.parametrize("kind", ["pbspro", pytest.param("torque", marks=slow)])
def test_too_many_jobs_means_later(cjs, make_cluster, shared, kind):
    cluster = make_cluster(kind, max_jobs=1)
    cjs.configure(cluster)
    cluster.occupy()
    jobs = [cjs.submit(shared.record_start()) for _ in range(2)]
    wait_until(lambda: sum(call[0] == "qsub" for call in cluster.calls()) >= 2, "a refusal")
    cluster.free()
    assert [cjs.wait(job)["Exit_status"] for job in jobs] == [0, 0]
    assert len(shared.starts()) == 2


@pytest.mark.parametrize("kind", ["nqsv", "slurm", *(pytest.param(kind, marks=slow) for kind in ("pbspro", "torque"))])
def test_a_script_on_two_nodes_starts_as_often_as_its_own_dialect_means(cjs, make_cluster, shared, kind):
    cluster = make_cluster(kind, nodes=2)
    cjs.configure(cluster)
    script = shared.record_start() + 'cat "$PBS_NODEFILE"'
    first, second = cluster.nodes
    cases = {
        cjs.submit(script, "-b", "2"): [first, second] * 2,
        cjs.submit(script, "-b", "2", "-T", "openmpi"): [first, second],
        cjs.submit(script, "-l", "select=2:ncpus=3:mpiprocs=2,place=scatter"): [first, first, second, second],
    }
    assert [cjs.output(job).split() for job in cases] == list(cases.values())
    assert [len(shared.starts(job)) for job in cases] == [2, 1, 1]
    wait_until_clean([cluster])


def test_nqsvs_sigkill_at_the_walltime_ends_the_job_and_its_files_come_home(cjs, make_cluster):
    cjs.configure(make_cluster("nqsv").entry(poll="1s"))
    job = cjs.submit('cd "$PBS_O_WORKDIR"; echo so far >partial; sleep 600', "-l", "elapstim_req=3")
    assert cjs.wait(job)["Exit_status"] != 0
    assert (cjs.work / "partial").read_text() == "so far\n"


def test_a_host_removes_the_tmpdir_of_a_job_that_it_has_to_kill(cjs, borrow):
    (host,) = borrow("host", ["pc1"])
    cjs.configure(host)
    job = cjs.submit("""#!/bin/sh\ntrap '' TERM; touch "$TMPDIR/scratch"; echo $TMPDIR; sleep 600""", "-lwalltime=1")
    tmpdir = cjs.output(job).strip()
    assert tmpdir.startswith("/tmp/cjs-")
    wait_until(lambda: not host.run(f"ls -d {tmpdir}", check=False), f"{tmpdir} to go")


def test_srun_starts_a_task_per_rank_with_the_jobs_environment(cjs, cluster):
    if cluster.kind != "slurm":
        pytest.skip("needs Slurm")
    cjs.configure(cluster)
    script = "export MADE=here; srun sh -c 'echo $MADE $GIVEN $SITE_NAME'; wc -l <$PBS_NODEFILE"
    shapes = ("select=1:ncpus=4:mpiprocs=4", "select=2:ncpus=2:mpiprocs=2")
    for job in [cjs.submit(script, "-l", shape, "-v", "GIVEN=v") for shape in shapes]:
        assert cjs.output(job) == f"here v {cluster.name}\n" * 4 + "4\n"
        assert cjs.output(job, "e") == ""


@pytest.mark.parametrize("kind", ["pbspro", pytest.param("torque", marks=slow)])
def test_a_job_that_names_no_queue_goes_to_the_sites_default(cjs, make_cluster, kind):
    cluster = make_cluster(kind, queues=["route", "workq"])
    cjs.run("cjs", "cluster", "add", "site", *login_options(cluster))
    assert cjs.wait(cjs.submit("true"))["Exit_status"] == 0
    (submission,) = [call for call in cluster.calls() if call[0] == "qsub"]
    assert "-q" not in submission


def test_a_job_too_long_for_the_default_partition_is_left_to_the_site(cjs, make_cluster):
    cluster = make_cluster("slurm", queues=["short MaxTime=1", "long"])
    # As a submit plugin would, this moves it.
    cjs.configure(cluster.entry(commands={"sbatch": "sbatch --partition=long"}))
    assert "short" in cjs.run("cjs", "nodes", "--refresh", cluster.name).stdout
    assert cjs.output(cjs.submit("echo $SLURM_JOB_PARTITION", "-l", "walltime=10:00")) == "long\n"


def test_cluster_add_knows_a_scheduler_whose_commands_print_a_banner(cjs, make_cluster):
    cluster = make_cluster("pbspro")
    add_banner(cluster)
    cjs.run("cjs", "cluster", "add", "site", *login_options(cluster))
    assert "kind: pbspro" in cjs.config.read_text()


def add_banner(cluster):
    for program in cluster.bin.glob("q*"):
        banner = f"echo '2 days to the next maintenance'; echo '{program.name}: warning: quota error' >&2"
        program.write_text(program.read_text().replace("\nexec ", f"\n{banner}\nexec "))


@pytest.mark.parametrize("kind", ["slurm", "pbspro", *(pytest.param(kind, marks=slow) for kind in ("torque", "nqsv"))])
def test_clients_that_decorate_every_answer_still_work(cjs, make_cluster, shared, kind):
    if kind == "slurm":
        habits = "export SBATCH_WAIT=1 SBATCH_ARRAY_INX=1-3 SCANCEL_WCKEY=other"
        cluster = make_cluster(kind, slurm_conf=["ControlMachine=obsolete"], profile=habits)
        assert "error:" in cluster.run("squeue 2>&1")
    else:
        cluster = make_cluster(kind)
        add_banner(cluster)
    cjs.configure(cluster.entry(poll="1s"))
    cluster.occupy()
    deleted, kept = [cjs.submit(shared.record_start()) for _ in range(2)]
    for job in (deleted, kept):
        queued_everywhere(cjs, job, [cluster])
    cjs.run("qdel", deleted)
    cjs.wait(deleted)
    cluster.free()
    assert cjs.wait(kept)["Exit_status"] == 0
    assert shared.starts() == [(kept, cluster.name)]
    assert "error" not in cjs.log()
