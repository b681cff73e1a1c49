"""A copy that loses at its gate passes its node on to a like job that waits, on real Slurm."""

import os
import signal

import pytest
from clusters import wait_until
from test_race import queued_everywhere, wait_until_clean


class Tie:
    """Two clusters of one slot start the first of two jobs at the same moment."""

    def __init__(self, cjs, make_cluster, shared, *second_options):
        prologue = shared.path / "prologue"
        prologue.write_text(
            f"#!/bin/sh\nPATH=/usr/bin:/bin\necho print Prologue of $SLURM_JOB_ID\n"
            f"mktemp {shared.path}/ready.XXXXXX >/dev/null\n{shared.await_release('nodes')}"
        )
        prologue.chmod(0o755)
        self.sites = [make_cluster("slurm", slots=1, slurm_conf=[f"TaskProlog={prologue}"]) for _ in range(2)]
        cjs.configure(*self.sites, unattended_start=False)
        self.first = cjs.submit(shared.record_start() + shared.await_release("first"))
        wait_until(lambda: len(list(shared.path.glob("ready.*"))) == 2, "a node on each cluster")
        self.started = {site.name: site.queue()[0] for site in self.sites}
        self.second = cjs.submit(shared.record_start() + shared.await_release("second") + "echo done", *second_options)
        queued_everywhere(cjs, self.second, self.sites)
        core = cjs.status()["pid"]
        os.kill(core, signal.SIGSTOP)
        try:
            shared.release("nodes")
            for site in self.sites:
                site.run(f"until [ -h {site.spool}/*/copies/*/cjs-*-1-*/gate/claim ]; do sleep 0.05; done")
        finally:
            os.kill(core, signal.SIGCONT)
        winner = cjs.wait(self.first, "R")["exec_cluster"]
        (self.loser,) = (site for site in self.sites if site.name != winner)
        self.lost_start = self.started[self.loser.name]


def test_a_loser_runs_the_next_job(cjs, make_cluster, shared):
    tie = Tie(cjs, make_cluster, shared)
    assert cjs.wait(tie.second, "R")["remote_job_id"] == tie.lost_start
    wait_until(lambda: tie.loser.queue() == [tie.lost_start], "the job's own copy to be deleted")
    shared.release("first")
    assert cjs.wait(tie.first)["Exit_status"] == 0
    # As if its own copy had started before it was deleted.
    tie.loser.run(f"for file in {tie.loser.spool}/*/copies/*/.site/cjs-*-2-*.out; do echo CANCELLED >>$file; done")
    cjs.kill_core()
    shared.release("second")
    assert cjs.output(tie.second) == f"Prologue of {tie.lost_start}\ndone\n"
    assert shared.starts(tie.second) == [tie.loser.name]
    assert len(shared.starts(tie.first)) == 1
    wait_until_clean(tie.sites)


@pytest.mark.slow
def test_the_next_job_is_requeued_and_deleted_as_any_other(cjs, make_cluster, shared):
    tie = Tie(cjs, make_cluster, shared)
    assert cjs.wait(tie.second, "R")["remote_job_id"] == tie.lost_start
    wait_until(lambda: shared.starts(tie.second), "its first start")
    tie.loser.run(f"scontrol requeue {tie.lost_start}")
    wait_until(lambda: "PD" in tie.loser.run(f"squeue -h -o %t -j {tie.lost_start}"), "the requeue")
    tie.loser.run(f"scontrol update job {tie.lost_start} StartTime=now")
    wait_until(lambda: len(shared.starts(tie.second)) == 2, "its second start", 300)
    cjs.run("qdel", tie.second)
    assert cjs.wait(tie.second)["remote_job_id"] == tie.lost_start
    tie.loser.wait_queue(0)
    shared.release("first")
    assert cjs.wait(tie.first)["Exit_status"] == 0
    wait_until_clean(tie.sites)


@pytest.mark.slow
def test_a_job_with_another_request_waits_for_its_own_start(cjs, make_cluster, shared):
    tie = Tie(cjs, make_cluster, shared, "-l", "walltime=300")
    assert cjs.wait(tie.second, "R")["remote_job_id"] != tie.lost_start
    shared.release("first")
    shared.release("second")
    assert cjs.wait(tie.second)["Exit_status"] == 0
    wait_until_clean(tie.sites)
