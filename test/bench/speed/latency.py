"""How long one job waits for cjs: before its script, at the gate, and after its script."""

import os
import statistics
import threading
import time

from clusters import wait_until
from link_speed import slow_line

from .bench import Row, milliseconds

NOW = "date +%s.%N"
# The core looks at a cluster less often once nothing has happened there for 3 s. That is the case to measure.
QUIET_SECONDS = 3.5
# The wrapper makes `pulse` just after taking its go, and changes it a second later. So its birth is wanted, and its
# last change stands in only where the file system gives 0 for that.
GATE_TIMES = 'cd "$CJS_DIRECTORY/gate" && stat -c %.9Y claim && stat -c "%.9W %.9Y" pulse\n'


def first_line(bench):
    """Slurm starts jobs once a second, so submissions are spread evenly over that second, and the mean is taken."""
    (cluster,) = bench.slurm(1)
    mark = bench.shared.path / "began"
    script = bench.shared.path / "job.sh"
    script.write_text(f"#!/bin/sh\n{NOW} >{mark}.new; mv {mark}.new {mark}\n")

    def began():
        wait_until(mark.exists, "the script")
        seconds = float(mark.read_text())
        mark.unlink()
        cluster.wait_queue(0)
        return seconds

    def mean_delay(submit, runs):
        submit()
        tick, delays = began(), []
        for run in range(runs):
            time.sleep((tick + run / runs - time.time()) % 1)
            submitted = submit()
            tick = began()
            delays.append(tick - submitted)
        return statistics.mean(delays)

    runs = bench.size(50, 2)
    theirs = mean_delay(lambda: float(cluster.run(f"{NOW}; sbatch -o /dev/null {script} >/dev/null")), runs)
    with bench.user(cluster) as desk:
        ours = mean_delay(lambda: float(desk.run("sh", "-c", f"{NOW}; qsub -z {script}").stdout), runs)
    what = "`qsub` to the script's first line, idle cluster"
    yield Row(
        what, milliseconds(ours), f"`sbatch`: {milliseconds(theirs)}", "at most 100 ms more", ours - theirs <= 0.1
    )


def gate_waits(bench, holder, winner, around_each, **ports):
    """Jobs are queued on the busy `holder` first. Their copies on `winner` are then let start, one at a time."""
    entries = [
        cluster.entry(ssh=f"{cluster.user}@{cluster.address}:{ports.get(cluster.name, cluster.port)}")
        for cluster in (holder, winner)
    ]
    with bench.user(entries[0]) as desk:
        winner.occupy()
        jobs = [desk.submit(GATE_TIMES) for _ in range(bench.size(9, 2))]
        holder.wait_queue(len(jobs))
        desk.configure(*entries)
        desk.status()
        winner.wait_queue(len(jobs))
        copies = winner.queue()
        winner.run(f"scontrol uhold {','.join(copies)}")
        winner.free()
        for copy in copies:
            around_each(desk, lambda copy=copy: release(winner, copy))
        times = [map(float, desk.output(job).split()) for job in jobs]
        return statistics.median((born or changed) - claimed for claimed, born, changed in times)


def release(cluster, copy):
    cluster.run(f"scontrol release {copy}")
    wait_until(lambda: copy not in cluster.queue(), "the copy to run")


def after_a_pause(_desk, start):
    time.sleep(QUIET_SECONDS)
    start()


def during_a_transfer(bench, cluster):
    directory = bench.lab.new_directory("large")
    large = directory / "large"
    large.write_bytes(os.urandom(10**6) * bench.size(1000, 50))

    def around_each(desk, start):
        def sent():
            return desk.status()["clusters"][cluster.name]["bytes_sent"]

        with open(large, "r+b") as file:
            file.write(os.urandom(16))
        sent_before = sent()
        job = desk.submit("true", "-q", f"@{cluster.name}", cwd=directory)
        wait_until(lambda: sent() > sent_before + 10**6, "the transfer to begin")
        start()
        assert bench.quick or sent() < sent_before + large.stat().st_size, "the transfer was over too soon"
        desk.run("qdel", job, check=False)
        desk.wait(job)

    return around_each


def gate(bench):
    holder, winner = bench.slurm(2)
    holder.occupy()
    threading.excepthook = lambda _: None  # a slow line's threads end with a reset connection
    slow = {cluster.name: slow_line(cluster, 100e6, 0.05) for cluster in (holder, winner)}
    cases = [
        ("a winner's wait at the gate when it is not the holder", 0.25, after_a_pause, {}),
        ("the same, with a round trip of 50 ms on both links", 0.5, after_a_pause, slow),
        ("the same, during a 1 GB transfer to that cluster", 0.5, during_a_transfer(bench, winner), {}),
    ]
    for what, limit, around_each, ports in cases:
        wait = gate_waits(bench, holder, winner, around_each, **ports)
        holder.wait_queue(0)
        yield Row(what, milliseconds(wait), "", f"under {milliseconds(limit)}", wait < limit)


def finish(bench):
    (cluster,) = bench.slurm(1)
    delays = []
    with bench.user(cluster) as desk:
        for run in range(bench.size(9, 2)):
            script = f'sleep {QUIET_SECONDS + run / 45}; cd "$PBS_O_WORKDIR"; {NOW} >ended'
            desk.submit(script, "-W", "block=true")
            delays.append(time.time() - float((desk.work / "ended").read_text()))
    delay = statistics.median(delays)
    yield Row("script's end to job finished, small results", milliseconds(delay), "", "under 300 ms", delay < 0.3)
