"""The race between clusters: one start, the rest withdrawn, nothing left."""

import pytest
from clusters import wait_until


def queued_everywhere(cjs, job, clusters):
    def all_queued(attributes):
        copies = attributes.get("copy", {})
        return all(copies.get(cluster.name, "").startswith("queued as") for cluster in clusters)

    return cjs.wait_for(job, all_queued)


def holder_of(attributes):
    return next(name for name, state in attributes["copy"].items() if "(holder)" in state)


def copy_files(cluster):
    return cluster.find(cluster.spool, "-mindepth 1 -name '*cjs-*'")


def wait_until_clean(clusters):
    for cluster in clusters:
        cluster.wait_queue(0)
        wait_until(lambda c=cluster: not copy_files(c), lambda c=cluster: f"a clean spool, not {copy_files(c)}")


@pytest.fixture
def busy(cjs, clusters):
    cjs.configure(*clusters)
    for cluster in clusters:
        cluster.occupy()
    return clusters


@pytest.mark.parametrize(
    "count, unattended",
    [
        (8, True),
        pytest.param(4, False, marks=pytest.mark.slow),
        *(pytest.param(200, value, marks=pytest.mark.slow) for value in (True, False)),
    ],
)
def test_jobs_raced_over_idle_clusters_run_once_and_leave_nothing(cjs, clusters, shared, count, unattended):
    cjs.configure(*clusters, unattended_start=unattended)
    cjs.write("input", "data\n")
    script = shared.record_start() + 'cd "$PBS_O_WORKDIR"; cat input'
    jobs = [cjs.submit(script, "-j", "oe") for _ in range(count)]
    wait_until(lambda: not cjs.run("qselect").stdout, "all jobs to end", timeout=120 + 5 * count)
    finished = cjs.jobs()
    assert sorted(shared.starts()) == sorted((job, finished[job]["exec_cluster"]) for job in jobs)
    assert [path.read_text() for path in cjs.work.glob("STDIN.o*")] == ["data\n"] * count
    wait_until_clean(clusters)
    assert len(shared.starts()) == count
    for cluster in clusters:
        assert cluster.find("~", "-maxdepth 1 -name '*cjs-*'") == []


@pytest.mark.parametrize("winner", ["holder", "another"])
def test_the_first_cluster_to_be_freed_wins_and_the_others_lose_their_copies(cjs, busy, shared, winner):
    job = cjs.submit(shared.record_start() + shared.await_release() + "echo done")
    holder = holder_of(queued_everywhere(cjs, job, busy))
    freed = next(cluster for cluster in busy if (cluster.name == holder) == (winner == "holder"))
    (remote_id,) = freed.queue()
    freed.free()
    running = cjs.wait(job, "R")
    assert running["exec_cluster"] == freed.name
    assert running["remote_job_id"].split(".")[0] == remote_id.split(".")[0]
    wait_until_clean(cluster for cluster in busy if cluster is not freed)
    shared.release()
    assert cjs.output(job) == "done\n"
    assert shared.starts(job) == [freed.name]


def test_a_dead_and_a_silent_cluster_delay_no_other(cjs, clusters, shared):
    dead, silent, well = clusters
    dead.stop_sshd()
    silent.freeze_sshd()
    cjs.configure(*clusters)
    job = cjs.submit(shared.record_start())
    assert cjs.wait(job)["Exit_status"] == 0
    assert shared.starts(job) == [well.name]


def test_a_killed_core_loses_nothing_and_repeats_nothing(cjs, clusters, shared):
    cjs.configure(*clusters)
    script = shared.record_start() + shared.await_release() + 'cd "$PBS_O_WORKDIR"; seq 300000 >"result-$CJS_JOBID"'
    jobs = [cjs.submit(script)]
    cjs.wait(jobs[0], "R")
    for _ in range(4):
        jobs.append(cjs.submit(script))
        cjs.kill_core()
    shared.release()
    # Whenever a job's results begin to arrive.
    for count in range(len(jobs)):
        wait_until(lambda n=count: cjs.run("qstat") and len(list(cjs.work.glob("result-*"))) > n, "a result")
        cjs.kill_core()
    expected = "".join(f"{number}\n" for number in range(1, 300001))
    for job in jobs:
        assert cjs.wait(job)["Exit_status"] == 0
        assert (cjs.work / f"result-{job}").read_text() == expected
        assert len(shared.starts(job)) == 1
    assert len(list(cjs.work.iterdir())) == 3 * len(jobs)
    wait_until_clean(clusters)


def test_after_sync_a_job_runs_with_the_core_dead_and_the_next_command_collects_it(cjs, busy, shared):
    job = cjs.submit(shared.record_start() + "echo alone")
    held = cjs.submit("true", "-W", f"depend=afterok:{job}")
    queued_everywhere(cjs, job, busy)
    report = cjs.run("cjs", "sync").stdout
    assert report.startswith("1 job will run without this machine") and held in report
    assert sum(len(cluster.queue()) for cluster in busy) == 1
    cjs.kill_core()
    for cluster in busy:
        cluster.free()
    wait_until(lambda: shared.starts(job), "the job's start")
    for cluster in busy:
        cluster.wait_queue(0)
    assert not list(cjs.work.iterdir())
    assert cjs.output(job) == "alone\n"
    assert len(shared.starts(job)) == 1


@pytest.mark.parametrize("rerunnable", "yn")
def test_a_job_that_slurm_requeues_runs_again_there_only_if_it_is_rerunnable(cjs, clusters, shared, rerunnable):
    if clusters[0].kind != "slurm":
        pytest.skip("needs Slurm")
    cjs.configure(*clusters)
    job = cjs.submit(shared.record_start() + shared.await_release() + "echo done", "-r", rerunnable)
    wait_until(lambda: shared.starts(job), "the first start")
    running = cjs.wait(job, "R")
    winner = next(cluster for cluster in clusters if cluster.name == running["exec_cluster"])
    remote_id = running["remote_job_id"]
    # An administrator can requeue any job.
    winner.run(f"scontrol update JobId={remote_id} Requeue=1 && scontrol requeue {remote_id}")
    wait_until(lambda: winner.run(f"squeue -h -t PD -j {remote_id}", check=False) or not winner.queue(), "the requeue")
    shared.release()
    winner.run(f"sleep 2; scontrol update JobId={remote_id} StartTime=now", check=False)
    finished = cjs.wait(job, timeout=300)
    assert shared.starts(job) == [winner.name] * (2 if rerunnable == "y" else 1)
    assert (finished["Exit_status"] == 0) == (rerunnable == "y")


def test_qdel_in_every_state(cjs, busy, shared):
    record = shared.record_start()
    held, queued = cjs.submit(record, "-h"), cjs.submit(record)
    queued_everywhere(cjs, queued, busy)
    cjs.run("qdel", held, queued, cjs.submit(record))
    wait_until(lambda: not cjs.run("qselect").stdout, "the deletions")
    wait_until_clean(busy)

    busy[0].free()
    running = cjs.submit('cd "$PBS_O_WORKDIR"; echo so far >partial\n' + record + "exec sleep 600")
    wait_until(shared.starts, "the start")
    cjs.run("qdel", running)
    assert cjs.wait(running)["Exit_status"] == 271
    assert (cjs.work / "partial").read_text() == "so far\n"
    assert cjs.run("qdel", running, check=False).returncode == 35
    assert cjs.run("qdel", "999", check=False).returncode == 153
    assert shared.starts() == [(running, busy[0].name)]
    wait_until_clean(busy)


@pytest.mark.parametrize("starts_meanwhile", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_qdel_is_pending_while_the_holder_is_unreachable(cjs, cluster, shared, starts_meanwhile):
    cjs.configure(cluster)
    cluster.occupy()
    job = cjs.submit(shared.record_start() + "echo ran")
    queued_everywhere(cjs, job, [cluster])
    cjs.run("cjs", "sync")
    cluster.stop_sshd()
    cjs.run("qdel", job)
    pending = cjs.wait_for(job, lambda attributes: "unreachable" in attributes["comment"])
    assert pending["job_state"] != "F" and "deletion pending" in pending["comment"]
    if starts_meanwhile:
        cluster.free()
        cluster.wait_queue(0)
    cluster.start_sshd()
    cjs.wait(job)
    assert [path.read_text() for path in cjs.work.glob("STDIN.o*")] == ["ran\n"] * starts_meanwhile
    assert len(shared.starts()) == starts_meanwhile
    wait_until_clean([cluster])


def test_qdel_force_gives_up_on_a_cluster_that_does_not_come_back(cjs, cluster):
    cjs.configure(cluster)
    cluster.occupy()
    job = cjs.submit("true")
    queued_everywhere(cjs, job, [cluster])
    cluster.stop_sshd()
    cjs.run("qdel", "-W", "force", job)
    assert cjs.wait(job)["job_state"] == "F"


def test_a_job_that_every_cluster_refuses_ends_with_their_own_words(cjs, clusters):
    cjs.configure(*(cluster.entry(queues={"big": f"no-such-{cluster.name}"}) for cluster in clusters))
    for cluster in clusters:
        if cluster.kind == "host":
            pytest.skip("a host has no queues")
    at_the_prompt = cjs.run("qsub", "-q", "big", input="true", check=False)
    assert at_the_prompt.returncode != 0 and not cjs.jobs()
    job = cjs.submit("true", "-q", "big", "-h")
    cjs.run("qrls", job)
    words = {"slurm": "invalid partition", "nqsv": "no queue", "nqs": "no queue"}.get(clusters[0].kind, "Unknown queue")
    for text in (at_the_prompt.stderr, cjs.wait(job)["comment"], cjs.output(job, "e")):
        assert text.count(words) >= len(clusters) and all(cluster.name in text for cluster in clusters)
    wait_until_clean(clusters)
