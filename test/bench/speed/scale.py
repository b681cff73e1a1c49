"""What a long backlog costs this machine, and what it costs a site."""

import contextlib
import shutil
import time

from .bench import Row, median_seconds, milliseconds, multiply_last_job, shell_of, submit_many
from .usage import cpu_share, peak_megabytes

STATUS_COMMANDS = ("squeue", "sinfo", "scontrol", "sacct")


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
        pid = desk.status()["pid"]
        share = cpu_share(pid, bench.size(60, 2))
        after = time_commands(desk)
        memory = peak_megabytes(pid)

    what = f"{jobs:,} eligible jobs, three busy clusters: the core's peak memory"
    yield Row(what, f"{memory:.0f} MB", "", "under 200 MB", memory < 200)
    yield Row("its idle CPU", f"{share:.2%}", "", "under 1%", share < 0.01)
    yield Row("its restart, to the first answer", milliseconds(restart), "", "under 2 s", restart < 2)
    for name, small, large in zip(("`qsub`", "`qstat ID`"), before, after, strict=True):
        baseline = f"at {few} jobs: {milliseconds(small)}"
        yield Row(f"{name} then", milliseconds(large), baseline, "within 1.5 times", large <= 1.5 * small)


def differing_walltimes(bench):
    jobs, queued, idle = bench.size((10_000, 10, 15), (100, 5, 1))
    clusters = bench.slurm(3)
    entries = [cluster.entry(poll="15s", max_queued=queued) for cluster in clusters]

    def submit(desk, first, last, walltime):
        """`walltime` is a word in which {} is a number of its own for each job."""
        desk.write("job.sh", "true\n")
        shell_of(desk)(f"seq {3600 + first} {3600 + last} | xargs -P2 -I{{}} qsub -z -l walltime={walltime} job.sh")

    @contextlib.contextmanager
    def user_with_full_clusters(walltime):
        with bench.user(*entries) as desk:
            for cluster in clusters:
                cluster.occupy()
            submit(desk, 1, queued, walltime)
            for cluster in clusters:
                cluster.wait_queue(queued)
            yield desk

    def time_qsub(desk, walltime):
        time.sleep(1)
        return median_seconds(shell_of(desk), f"qsub -l walltime={walltime} job.sh", bench.size(100, 3))

    with user_with_full_clusters("3600") as desk:
        submit(desk, 1, 1, "3600")
        desk.run("cjs", "stop")
        multiply_last_job(desk, jobs)
        alike = time_qsub(desk, "3600")
    for cluster in clusters:
        cluster.reset()
    with user_with_full_clusters("{}") as desk:
        submit(desk, queued + 1, jobs, "{}")
        differing = time_qsub(desk, "$((20000 + RANDOM))")
        status = desk.status()
        assert status["unfinished_jobs"] > jobs
        share = cpu_share(status["pid"], idle)

    what = f"{jobs:,} waiting jobs that all differ in walltime: `qsub`"
    baseline = f"all alike: {milliseconds(alike)}"
    yield Row(what, milliseconds(differing), baseline, "within 1.5 times", differing <= 1.5 * alike)
    yield Row("the core's idle CPU then", f"{share:.2%}", "", "under 1%", share < 0.01)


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
