"""Arrays, dependencies, destinations and jobs that submit jobs, across clusters."""

import os
import pty
import signal
import subprocess

import pytest
from clusters import wait_until


def subjobs(cjs, array):
    return [job for job in cjs.jobs("-t", array).values() if "array_index" in job]


def test_an_array_spreads_over_the_clusters(cjs, clusters, shared):
    cjs.configure(*(cluster.entry(max_queued=1) for cluster in clusters))
    script = shared.record_start() + shared.await_release() + "echo $PBS_ARRAY_INDEX"
    array = cjs.submit(script, "-J", "1-5:2", "-l", "select=1:ncpus=8")
    wait_until(lambda: len(shared.starts()) == 3, "a subjob on each cluster")
    shared.release()
    assert cjs.wait(array)["Exit_status"] == 0
    assert sorted(name for _, name in shared.starts()) == sorted(cluster.name for cluster in clusters)
    assert [(cjs.work / f"STDIN.o1.{index}").read_text() for index in (1, 3, 5)] == ["1\n", "3\n", "5\n"]


def test_an_array_keeps_to_its_limit_and_shows_a_failure(cjs, shared):
    cjs.configure({"here": {"kind": "host", "slots": 4}})
    script = f"mkdir {shared.path}/alone || exit 9; sleep 0.1; rmdir {shared.path}/alone; [ $PBS_ARRAY_INDEX != 2 ]"
    array = cjs.submit(script, "-J", "1-4%1", "-m", "e")
    assert cjs.wait(array)["Exit_status"] == 1
    assert [job["Exit_status"] for job in subjobs(cjs, array)] == [0, 1, 0, 0]
    assert len(wait_until(cjs.mails, "the array's mail")) == 1


def test_a_huge_array_is_accepted_and_a_larger_one_refused(cjs):
    array = cjs.submit("sleep 600", "-J", "1-100000%1")
    cjs.wait(array, "B")
    assert cjs.job("1[100000]")["job_state"] == "Q"
    cjs.run("qdel", array)
    cjs.wait(array)
    refused = cjs.run("qsub", "-J", "0-1000000", input="true", check=False)
    assert refused.returncode == 3 and "the limit is 1000000 subjobs" in refused.stderr


def test_a_dependent_job_on_another_cluster_sees_its_parents_results(cjs, clusters):
    first, second, third = clusters
    cjs.configure(*clusters)
    parent = cjs.submit("cd $PBS_O_WORKDIR; echo $CJS_CLUSTER >made", "-h", "-q", f"@{first.name}")
    both = f"@{second.name},@{third.name}"
    child = cjs.submit("cat $PBS_O_WORKDIR/made", "-q", both, "-W", f"depend=afterok:{parent}")
    never = cjs.submit("true", "-W", f"depend=afternotok:{parent}")
    assert parent in cjs.run("qstat", "-s", child).stdout.splitlines()[-1]
    cjs.run("qrls", parent)
    assert cjs.output(child) == f"{first.name}\n"
    assert cjs.job(child)["exec_cluster"] in (second.name, third.name)
    assert "Exit_status" not in cjs.wait(never)


def test_a_script_that_resubmits_itself_sees_what_it_wrote(cjs, clusters):
    cjs.configure(*clusters[:2])
    cjs.write("count", "0\n")
    cjs.write(
        "chain.sh",
        '#!/bin/bash\ncd "$PBS_O_WORKDIR"\ncount=$(($(cat count) + 1))\necho $count >count\n'
        '[ $count = 3 ] || qstat "$(qsub -N "step$count" chain.sh)"\n',
    )
    cjs.run("qsub", "chain.sh")
    wait_until(lambda: len(cjs.jobs()) == 3, "the chain's last job")
    assert [cjs.wait(job)["Exit_status"] for job in cjs.jobs()] == [0, 0, 0]
    assert (cjs.work / "count").read_text() == "3\n"
    assert "2.mars            step1" in cjs.output("1")


def test_a_job_can_delete_its_child_but_no_other_job(cjs, cluster):
    cjs.configure(cluster)
    stranger = cjs.submit("true", "-h")
    job = cjs.submit(f'cd "$PBS_O_WORKDIR"; qdel "$(echo true | qsub -h)"; echo $?; qdel {stranger} || echo refused')
    assert cjs.output(job) == "0\nrefused\n"
    assert [job["job_state"] for job in cjs.jobs().values()] == ["H", "F", "F"]


def test_an_outage_hides_no_job_and_qstat_says_why_it_waits(cjs):
    cjs.configure({"far": {"kind": "slurm", "command": ["false"]}})
    job = cjs.submit("true")
    wait_until(lambda: "far" in cjs.run("qstat", "-s").stdout, "the reason")
    assert cjs.run("qselect", "-s", "Q").stdout == f"{job}\n"
    assert "far" in cjs.run("pbsnodes", "-l").stdout


def test_qalter_reaches_the_copies_that_wait(cjs, cluster):
    cjs.configure(cluster)
    cluster.occupy()
    job = cjs.submit('echo "$PBS_JOBNAME $NCPUS"')
    cluster.wait_queue(1)
    (cjs.work / "logs").mkdir()
    cjs.run("qalter", "-N", "wider", "-l", "ncpus=2", "-o", "logs", job)
    cjs.run("cjs", "sync")
    cluster.free()
    cjs.wait(job)
    assert (cjs.work / f"logs/{job}.OU").read_text() == "wider 2\n"


def test_qsig_and_tail_reach_a_running_job(cjs, cluster):
    cjs.configure(cluster)
    job = cjs.submit("#!/bin/sh\ntrap 'echo caught; exit 4' USR1\necho ready\nwhile :; do sleep 0.1; done")
    cjs.wait(job, "R")
    wait_until(lambda: cjs.run("cjs", "tail", job).stdout == "ready\n", "the first line")
    cjs.run("qsig", "-s", "USR1", job)
    status = cjs.wait(job)["Exit_status"]
    if cluster.kind not in ("pbspro", "torque"):  # there the signal also ends the site's login shell, and so the job
        assert (cjs.output(job), status) == ("ready\ncaught\n", 4)


def test_a_blocking_qsub_outlasts_the_core(cjs, shared):
    cjs.write("job.sh", shared.await_release() + "exit 7")
    with cjs.popen("qsub", "-W", "block=true", "job.sh", stdout=subprocess.PIPE) as qsub:
        cjs.wait(qsub.stdout.readline().strip(), "R")
        cjs.kill_core()
        shared.release()
    assert qsub.returncode == 7


def test_interrupting_a_blocking_qsub_deletes_the_job(cjs):
    cjs.write("job.sh", "true")
    with cjs.popen("qsub", "-h", "-W", "block=true", "job.sh", stdout=subprocess.PIPE) as qsub:
        job = qsub.stdout.readline().strip()
        qsub.send_signal(signal.SIGTERM)
        assert qsub.stdout.read() == f"Job {job} is being deleted\n"
    assert qsub.returncode == 2
    cjs.wait(job)


def test_an_interactive_job_gives_a_terminal_on_the_named_cluster(cjs, clusters):
    cjs.configure(*clusters)
    ours, theirs = pty.openpty()
    with cjs.popen("qsub", "-I", "-q", f"@{clusters[1].name}", stdin=theirs, stdout=theirs, stderr=theirs) as qsub:
        os.close(theirs)
        os.write(ours, b'test -t 0 && echo "on-$SITE_NAME"; exit\n')
        screen = b""
        while f"on-{clusters[1].name}".encode() not in screen:
            try:
                screen += os.read(ours, 4096)
            except OSError:
                pytest.fail(screen.decode())
    os.close(ours)
    assert qsub.returncode == 0


def test_called_by_our_own_agent_we_step_aside(cjs):
    theirs = cjs.write("site/qsub", '#!/bin/sh\necho "theirs: $*"', 0o755).parent
    agent = {"CJS_AGENT": "1", "PATH": f"{cjs.bin}:{theirs}"}
    assert cjs.run("qsub", "--version", env=agent).stdout == "theirs: --version\n"
    assert cjs.run("qstat", env=agent, check=False).returncode == 127
    assert not cjs.state.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
@pytest.mark.parametrize("owner, status", [(0, "0"), (54321, "159")])
def test_only_the_users_own_cjsroot_widens_what_a_job_may_reach(cjs, owner, status):
    (cjs.work / "run").mkdir()
    (cjs.work / ".cjsroot").touch()
    os.chown(cjs.work / ".cjsroot", owner, -1)
    script = 'cd "$PBS_O_WORKDIR"; echo true | qsub -h -z -o ../out; echo $? >status'
    cjs.wait(cjs.submit(script, cwd=cjs.work / "run"))
    assert (cjs.work / "run/status").read_text().strip() == status
