"""cjs as a guest on the login node: processes, surveys and the pace of submissions."""

import contextlib
import sqlite3

import pytest
from clusters import wait_until
from clusters.forks import CountedLogin


def test_jobs_that_wait_or_just_run_cost_only_the_status_queries(cjs, make_cluster):
    cluster = make_cluster("slurm", slots=2)
    login = CountedLogin(cluster)
    cjs.configure(login.entry(poll="1s"))
    cluster.put_in_front("squeue", 'echo "$$" >>~/queries')
    jobs = [cjs.submit("exec sleep 300", "-l", "walltime=2:00:00") for _ in range(8)]
    cluster.wait_queue(8)
    cjs.wait(jobs[0], "R")

    def gaps_between_queries():
        pids = [int(pid) for pid in (cluster.home / "queries").read_text().split()[-4:]]
        return {later - earlier for earlier, later in zip(pids, pids[1:], strict=False)} if len(pids) == 4 else set()

    # Looks come five times as often as queries, and those at all gates half as often: neither adds a process.
    wait_until(lambda: len(gaps := gaps_between_queries()) == 1 and max(gaps) <= 12, gaps_between_queries)


@pytest.mark.parametrize("command", [["cjs", "nodes"], pytest.param(["pbsnodes", "-a"], marks=pytest.mark.slow)])
def test_an_old_survey_is_renewed_by_a_look_at_the_nodes_and_not_by_cron(cjs, make_cluster, command):
    cluster = make_cluster("pbspro")
    cjs.configure(cluster)

    def surveys():
        return sum("pbsnodes" in str(call) for call in cluster.calls())

    cjs.run(*command)
    cjs.run(*command)
    assert surveys() == 1
    cjs.run("cjs", "stop")
    with contextlib.closing(sqlite3.connect(cjs.state / "jobs.db")) as store, store:
        store.execute("UPDATE settings SET value = CAST(value - 700 AS TEXT) WHERE name LIKE 'surveyed %'")
    cjs.status()
    cjs.run("cjs", "poll")
    assert (surveys(), cluster.logins()) == (1, 1)
    cjs.run(*command)
    wait_until(lambda: surveys() == 2, "another survey")


def test_the_first_submissions_are_not_paced_and_the_next_says_why_it_waits(cjs, cluster):
    cluster.occupy()
    cjs.configure(cluster.entry(submits_per_minute=1, submit_burst=3))
    jobs = [cjs.submit("true", "-l", f"walltime={hours}:00:00") for hours in range(1, 5)]
    cluster.wait_queue(3)
    cjs.wait_for(jobs[3], lambda job: "waiting its turn under submits_per_minute" in job["comment"])
    assert len(cluster.queue()) == 3
