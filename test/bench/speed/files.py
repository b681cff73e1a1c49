"""What a job's directory costs."""

import os
import statistics
import time

from staging import make_small, run_job

from .bench import Row, median_seconds, milliseconds, shell_of
from .usage import cpu_seconds

GIT = "git -c user.name=bench -c user.email=bench@localhost"


def snapshots(bench):
    (cluster,) = bench.slurm(1)
    cluster.occupy()
    runs = bench.size(51, 3)
    with bench.user(cluster.entry(poll="60s", max_queued=1)) as desk:

        def qsub_seconds(name, megabytes=0):
            for number in range(10):
                desk.write(f"{name}/{number}", os.urandom(megabytes * 10**6 or 1000))
            time.sleep(1)
            os.sync()
            return median_seconds(shell_of(desk), f"cd {desk.work}/{name}; qsub -- true", runs)

        # The cluster's one place is taken first, so that nothing is being sent meanwhile.
        desk.submit("true")
        cluster.wait_queue(1)
        small = qsub_seconds("small")
        large = qsub_seconds("large", bench.size(100, 1))
        (desk.work / "many").mkdir()
        make_small(desk.work / "many")
        desk.write("many/.cjsignore", ".git\n")
        shell_of(desk)(f"cd many && git init -q && git add . && {GIT} commit -qm all")
        many = qsub_seconds("many")
        git = median_seconds(shell_of(desk), f"git -C {desk.work}/many status", runs)
        desk.delete_all()
    yield Row(
        "`qsub` from 10 unchanged files of 100 MB",
        milliseconds(large),
        f"of 1 kB: {milliseconds(small)}",
        "within 1.2 times",
        large < 1.2 * small,
    )
    yield Row(
        "`qsub` from 10,000 unchanged files",
        milliseconds(many),
        f"`git status`: {milliseconds(git)}",
        "within 2 times",
        many < 2 * git,
    )


def array_of_results(bench):
    host = bench.lab.start("host", "far")
    sizes = bench.size((100, 1000), (3, 30))
    figures = []
    for size in sizes:
        with bench.user(host.entry(slots=8)) as desk:
            desk.write("input", "1\n")
            pid = desk.status()["pid"]
            script = 'cd "$PBS_O_WORKDIR"; find . -type f | wc -l; cp input "result.$PBS_ARRAY_INDEX"'
            desk.submit(script, "-N", "a", "-J", f"1-{size}", "-W", "block=true", timeout=None)
            assert len(list(desk.work.glob("result.*"))) == size
            figures.append((cpu_seconds(pid), sum(int(path.read_text()) for path in desk.work.glob("a.o*"))))
    (cpu, copied), (more_cpu, more_copied) = figures
    what = f"an array of {sizes[1]:,} with a result each: "
    yield Row(
        what + "the core's CPU",
        f"{more_cpu:.1f} s",
        f"of {sizes[0]}: {cpu:.2f} s",
        "within 12 times",
        more_cpu <= 12 * cpu,
    )
    yield Row(
        "files copied for it",
        f"{more_copied:,}",
        f"of {sizes[0]}: {copied}",
        "within 12 times",
        more_copied <= 12 * copied,
    )


def read_only_data(bench):
    host = bench.lab.start("host", "far")
    megabytes = bench.size(1000, 1)
    with bench.user(host) as desk:
        without = statistics.median(run_job(desk, "true")[0] for _ in range(5))
        for number in range(10):
            block = os.urandom(10**6)
            with desk.write(f"data/{number}", "").open("wb") as file:
                file.writelines(block for _ in range(megabytes))
        starts = [run_job(desk, "test -s data/9", "-W", "readonly=data")[0] for _ in range(6)]
    start = statistics.median(starts[1:])
    what = f"`qsub` to the first line, on {megabytes / 100:g} GB of read-only data that are there"
    yield Row(what, milliseconds(start), f"without: {milliseconds(without)}", "at most 1 s more", start < without + 1)
