"""One script, many sites: maps, needs, limits and caps."""

import time

import pytest
from clusters import wait_until


def verdicts(cjs, *options, script="true"):
    """What `cjs explain` says first of each cluster."""
    lines = cjs.run("cjs", "explain", *options, cjs.write("job.sh", script), check=False).stdout.splitlines()
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith(" "))


@pytest.fixture
def two_hosts(make_cluster):
    return make_cluster(name="bare", modules=()), make_cluster(name="rich", modules=("GCC/12",))


def test_a_script_runs_under_the_sites_own_names(cjs, cluster):
    cjs.configure(
        cluster.entry(
            queues={"normal": "long"},
            resources={"jobfs": ""},
            modules={"compiler": "gcc", "cray": ""},
            paths={"/g/data": "/usr"},
            setup=["export FROM_SETUP=yes"],
        )
    )
    script = """#!/bin/bash -l
#PBS -q normal -l jobfs=1gb -v INPUT=/g/data/share
module load cray compiler/12
cd /g/data/bin && echo "$PWD $INPUT $LOADEDMODULES $FROM_SETUP"
"""
    assert cjs.output(cjs.submit(script)) == "/usr/bin /usr/share gcc/12 yes\n"


def test_explain_shows_what_would_be_sent_and_submits_nothing(cjs, cluster):
    cjs.configure(
        cluster.entry(
            queues={"normal": "long"},
            accounts={"ours": "ab1234"},
            modules={"compiler": "gcc"},
            directives=["#SITE hello"],
        ),
        {"here": {"kind": "host"}},
    )
    cjs.write("job.sh", "#PBS -q normal\nmodule load compiler\n")
    shown = cjs.run("cjs", "explain", "-A", "ours", "job.sh").stdout
    for text in (
        f"{cluster.name}: yes",
        "long",
        "ab1234",
        "#SITE hello",
        "DIRECTORY/batch",
        "line 2: module load gcc",
        "files: 1 copied",
    ):
        assert text in shown
    assert "here: no: it has no queue normal" in shown
    assert cjs.jobs() == {} and cluster.queue() == []

    job = cjs.submit("true", "-q", "normal")
    remote_id = cjs.wait(job)["remote_job_id"]
    assert f"copy: {remote_id}" in cjs.run("cjs", "explain", job).stdout


def test_a_named_queue_leads_only_to_clusters_that_have_it(cjs, cluster):
    cjs.configure({"here": {"kind": "host"}}, cluster)
    assert cjs.wait(cjs.submit("true", "-q", "long"))["exec_cluster"] == cluster.name
    assert verdicts(cjs, "-q", "workq") == {"here": "yes", cluster.name: "yes"}
    assert cjs.run("qsub", "-q", "nosuch", input="true", check=False).returncode == 170


def test_limits_leave_a_cluster_out(cjs):
    cjs.configure({"short": {"kind": "host", "slots": 4, "max_walltime": "1h"}, "small": {"kind": "host", "slots": 1}})
    assert cjs.run("qsub", "-l", "mem=999tb", input="true", check=False).returncode == 188
    assert verdicts(cjs, "-l", "walltime=2:00:00") == {
        "short": "no: walltime 02:00:00 is beyond its limit of 01:00:00",
        "small": "yes",
    }
    assert cjs.wait(cjs.submit("true", "-l", "walltime=2:00:00"))["exec_cluster"] == "small"
    assert cjs.wait(cjs.submit("true", "-l", "ncpus=3"))["exec_cluster"] == "short"
    assert cjs.run("qsub", "-l", "ncpus=3,walltime=2:00:00", input="true", check=False).returncode == 188


def test_a_cluster_that_would_only_fail_stays_out(cjs, two_hosts):
    bare, rich = two_hosts
    cjs.configure(bare, rich.entry(modules={"gcc": "GCC"}))
    for script in ("module load gcc/12", f"cd {rich.home}"):
        job = cjs.wait(cjs.submit(script))
        assert (job["exec_cluster"], job["Exit_status"]) == ("rich", 0)
    assert verdicts(cjs, script="module load gcc/12")["bare"] == "no: it lacks module gcc/12, which rich has"
    assert verdicts(cjs, script="module load nosuch") == {"bare": "yes", "rich": "yes"}

    rich.stop_sshd()
    cjs.run("cjs", "stop")
    assert cjs.wait(cjs.submit("module load other"))["exec_cluster"] == "bare"


def test_max_queued_holds_the_rest_in_the_core(cjs, cluster):
    cjs.configure(cluster.entry(max_queued=2))
    cluster.occupy()
    jobs = [cjs.submit("true") for _ in range(4)]
    cjs.run("cjs", "sync", check=False)
    assert len(cluster.queue()) == 2
    cluster.free()
    assert [cjs.wait(job)["Exit_status"] for job in jobs] == [0] * 4


def test_max_copies_caps_the_race(cjs, clusters):
    cjs.configure(*clusters, max_copies=2)
    for cluster in clusters:
        cluster.occupy()

    def copies():
        return sum(len(cluster.queue()) for cluster in clusters)

    for count in (2, 4):
        cjs.submit("true")
        wait_until(lambda count=count: copies() >= count, "the copies")
        assert copies() == count


def test_submissions_are_paced(cjs, cluster):
    cjs.configure(cluster.entry(submits_per_minute=1))
    cjs.wait(cjs.submit("true"))
    second = cjs.submit("true")
    time.sleep(2)  # were it not paced, it would be submitted by now
    assert cjs.job(second)["job_state"] == "Q" and cluster.queue() == []


def test_export_all_leaves_this_machines_variables_behind(cjs, cluster):
    cjs.configure(cluster)
    job = cjs.submit(
        'echo "$MINE ${SSH_AUTH_SOCK-none} $HOME"', "-V", env={"MINE": "a b", "SSH_AUTH_SOCK": "/no/agent"}
    )
    assert cjs.output(job) == "a b none " + cluster.run('echo "$HOME"')
