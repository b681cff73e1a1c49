"""Many short jobs on three clusters, beside one cluster used directly; and many bytes, beside rsync."""

import math
import re
import time
from datetime import datetime

from clusters import wait_until
from staging import measure as measure_staging

from .bench import Row, submit_many

SCRIPT = "#!/bin/sh\nsleep 5\n"
LOG = "/tmp/slurmctld.events"


def slot_seconds(cluster):
    """By job id, from Slurm's log. It hands out slots once a second, so part of a second counts as a whole one."""
    events = re.findall(
        r"\[(\S+)\] .*?(Allocate|_job_complete:|REQUEST_KILL_JOB) JobId=(\d+)", cluster.run(f"cat {LOG}")
    )
    began, ended = {}, {}
    for stamp, event, job in events:
        if event == "Allocate":
            began[job] = datetime.fromisoformat(stamp)
        elif job in began:
            ended[job] = datetime.fromisoformat(stamp)
    return {job: math.ceil((ended[job] - began[job]).total_seconds()) for job in began}


def seconds_until(condition, start):
    while not condition():
        time.sleep(0.5)
    return time.monotonic() - start


def three_clusters(bench):
    jobs = bench.size(240, 24)
    clusters = bench.slurm(3, slots=8, slurm_conf=[f"SlurmctldLogFile={LOG}"])
    with bench.user(*clusters) as desk:
        start = time.monotonic()
        submit_many(desk, jobs, SCRIPT)
        ours = seconds_until(lambda: desk.status()["unfinished_jobs"] == 0, start)
        finished = desk.jobs().values()
        assert [job["Exit_status"] for job in finished] == [0] * jobs
        wait_until(lambda: not any(cluster.queue() for cluster in clusters), "the losers to go")
    held = {(cluster.name, job): seconds for cluster in clusters for job, seconds in slot_seconds(cluster).items()}
    losers = held.keys() - {(job["exec_cluster"], str(job["remote_job_id"])) for job in finished}
    share = sum(held[loser] for loser in losers) / sum(held.values())

    alone = clusters[0]
    (alone.home / "job.sh").write_text(SCRIPT)
    start = time.monotonic()
    alone.run(f"for _ in $(seq {jobs}); do sbatch -o /dev/null job.sh || exit; done")
    theirs = seconds_until(lambda: not alone.queue(), start)
    yield Row(
        f"{jobs} jobs of `sleep 5` on three clusters of 8 slots",
        f"{ours:.0f} s: {theirs / ours:.2f} times faster",
        f"directly on one: {theirs:.0f} s",
        "2.5 times faster",
        theirs / ours >= 2.5,
    )
    yield Row("slot time taken by their losers", f"{share:.1%}, in {len(losers)} starts", "", "under 3%", share < 0.03)


def staging(bench):
    for name, figures in measure_staging(bench.lab, bench.size(7, 1)).items():
        for way in ("out", "home"):
            ours, theirs = figures[f"cjs {way}"], figures[f"rsync {way}"]
            measured = f"{ours:.1f} s: {theirs / ours:.2f} of its speed"
            yield Row(f"staging {name}, {way}", measured, f"rsync: {theirs:.1f} s", "0.9", theirs / ours >= 0.9)
        share = figures["second job"]
        yield Row("a second job from that directory", f"{share:.3%} of the bytes", "", "under 1%", share < 0.01)
