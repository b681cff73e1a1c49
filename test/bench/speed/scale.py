"""What a long backlog costs this machine, and what it costs a site."""

import os
import re
import shutil
import time
from pathlib import Path

from .bench import Row, median_seconds, milliseconds, multiply_last_job, shell_of, submit_many

STATUS_COMMANDS = ("squeue", "sinfo", "scontrol", "sacct")


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def backlog(bench):
    jobs, few, queued = bench.size((100_000, 100, 100), (1000, 5, 5))
    clusters = bench.slurm(3)
    for cluster in clusters:
        cluster.occupy()

    def time_commands(desk):
        job = desk.submit("true")
        status = median_seconds(shell_of(desk), f"qstat {job}", 100)
        return median_seconds(shell_of(desk), "qsub job.sh", bench.size(30, 3)), status

    def wait_for_copies(count):
        for cluster in clusters:
            cluster.wait_queue(count)

    with bench.user(*(cluster.entry(poll="60s", max_queued=queued) for cluster in clusters)) as desk:
        submit_many(desk, few)
        wait_for_copies(few)
        before = time_commands(desk)
        desk.run("cjs", "stop")
        multiply_last_job(desk, jobs)
        desk.kill_core()
        start = time.monotonic()
        desk.run("qstat", jobs)
        restart = time.monotonic() - start
        time.sleep(bench.size(10, 1))
        pid, idle = desk.status()["pid"], bench.size(60, 2)
        used = cpu_seconds(pid)
        time.sleep(idle)
        share = (cpu_seconds(pid) - used) / idle
        after = time_commands(desk)
        memory = peak_megabytes(pid)

    what = f"{jobs:,} eligible jobs, three busy clusters: the core's peak memory"
    yield Row(what, f"{memory:.0f} MB", "", "under 200 MB", memory < 200)
    yield Row("its idle CPU", f"{share:.2%}", "", "under 1%", share < 0.01)
    yield Row("its restart, to the first answer", milliseconds(restart), "", "under 2 s", restart < 2)
    for name, small, large in zip(("`qsub`", "`qstat ID`"), before, after, strict=True):
        baseline = f"at {few} jobs: {milliseconds(small)}"
        yield Row(f"{name} then", milliseconds(large), baseline, "within 1.5 times", large <= 1.5 * small)


def load_on_a_site(bench):
    """Counted at the site, while jobs start and end: by sshd's log, and by stand-ins that note each call to Slurm."""
    (cluster,) = bench.slurm(1)
    calls = cluster.root / "calls"
    counting = cluster.root / "counting"
    counting.mkdir()
    for command in filter(shutil.which, STATUS_COMMANDS):
        (counting / command).write_text(f'#!/bin/sh\necho "$*" >>{calls}\nexec {shutil.which(command)} "$@"\n')
        (counting / command).chmod(0o755)

    poll, polls = 2, bench.size(7, 2)
    for jobs in (10, bench.size(10_000, 200)):
        with bench.user(cluster.entry(poll=f"{poll}s", path=str(counting))) as desk:
            cluster.occupy()
            submit_many(desk, min(jobs, 101), "sleep 8\n")
            cluster.wait_queue(min(jobs, 100))
            desk.run("cjs", "stop")
            logins = cluster.logins()
            if jobs > 101:
                multiply_last_job(desk, jobs)
            desk.status()
            cluster.free()
            time.sleep(poll)  # on connecting, the core asks once what queues and nodes there are
            calls.write_text("")
            time.sleep(poll * polls)
            # A starting job has its node list spelt out, which asks the controller nothing.
            queries = sum(not call.startswith("show hostnames") for call in calls.read_text().splitlines())
            logins = cluster.logins() - logins
        cluster.reset()
        measured = f"{logins} login, {queries} status queries in {polls} polls"
        yield Row(
            f"load on a site, {jobs:,} jobs", measured, "", "1 login, 1 query a poll", logins == 1 and queries <= polls
        )
