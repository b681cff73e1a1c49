"""Short subjobs that share allocations, beside HyperQueue. It needs uv and PyPI."""

import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

from clusters import wait_until

from .bench import Row
from .throughput import LOG
from .usage import peak_megabytes

HYPERQUEUE = "hyperqueue==0.27.0"
SLOTS = 8
CORES = len(os.sched_getaffinity(0))
SLEEPER = "began=$EPOCHREALTIME; sleep 5; echo $began $EPOCHREALTIME"
DISK = "/tmp/scratch"
NO_OUTPUT = ("-o", "/dev/null", "-j", "oe")


def hyperqueue(bench, tasks, workers, command):
    """Its seconds, and the directory that the tasks ran in."""
    packages, directory = bench.lab.new_directory("hq"), bench.lab.new_directory("tasks")
    subprocess.run(
        ["uv", "pip", "install", "-q", "--python", "/usr/bin/python3", "--target", packages, HYPERQUEUE], check=True
    )
    alone = ["unshare", "--map-root-user", "--net", "--uts", "sh", "-c"]
    alone += ['ip link set lo up && hostname localhost && exec "$@"', "sh"]
    words = [
        "/usr/bin/python3",
        "-P",
        Path(__file__).with_name("hq_tasks.py"),
        directory,
        tasks,
        workers,
        SLOTS,
        command,
    ]
    os.sync()
    env = {"PATH": os.environ["PATH"]} | dict.fromkeys(("HOME", "TMPDIR", "PYTHONPATH"), str(packages))
    done = subprocess.run([*alone, *map(str, words)], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1]), directory


def logging_clusters(bench, count, slots=SLOTS):
    return bench.slurm(count, slots=slots, slurm_conf=[f"SlurmctldLogFile={LOG}"])


def allocations(cluster):
    """The start, end and CPUs of each, from Slurm's log, once all have gone."""
    cluster.wait_queue(0)
    log = cluster.run(f"cat {LOG}")
    zone = cluster.run("date +%z").strip()

    def seconds(stamp):
        return datetime.fromisoformat(stamp + zone).timestamp()

    ends = re.findall(r"\[(\S+)\] .*?(?:_job_complete:|REQUEST_KILL_JOB) JobId=(\d+)", log)
    ended = {job: seconds(stamp) for stamp, job in ends}
    starts = re.findall(r"\[(\S+)\] .*?Allocate JobId=(\d+) .*#CPUs=(\d+)", log)
    return [(seconds(stamp), ended[job], int(cpus)) for stamp, job, cpus in starts]


def run_array(desk, size, script, *options):
    """Returns the seconds from qsub until all results are home."""
    desk.status()
    os.sync()
    start = time.monotonic()
    desk.submit(script, "-N", "a", "-J", f"1-{size}", "-W", "block=true", *options, timeout=None)
    return time.monotonic() - start


def one_liners(bench):
    size = bench.subjobs(10_000, 100)
    (cluster,) = bench.slurm(1, slots=SLOTS)
    with bench.user(cluster) as desk:
        ours = run_array(desk, size, 'echo "$PBS_ARRAY_INDEX" >"$PBS_O_WORKDIR/result.$PBS_ARRAY_INDEX"')
        assert all((desk.work / f"result.{index}").read_text() == f"{index}\n" for index in range(1, size + 1))
        assert len(list(desk.work.iterdir())) == 3 * size
    theirs, directory = hyperqueue(bench, size, 1, 'echo "$HQ_TASK_ID" >"result.$HQ_TASK_ID"')
    assert len(list(directory.glob("result.*"))) == size
    yield Row(
        f"{size:,} one-line subjobs with a result each, on {SLOTS} slots",
        f"{ours:.1f} s: {ours / theirs:.1f} times as long",
        f"HyperQueue: {theirs:.1f} s",
        "at most 5 times",
        ours <= 5 * theirs,
    )


def run_sleepers(bench, size, clusters):
    """Returns the seconds from the first allocation's start, and the row for the time that allocations were idle."""
    with bench.user(*clusters) as desk:
        run_array(desk, size, SLEEPER, "-S", "/bin/bash", "-l", "walltime=60")
        finished = time.time()
        spans = [path.read_text().replace(",", ".").split() for path in desk.work.glob("a.o*")]
        assert len(spans) == size
        held = [allocation for cluster in clusters for allocation in allocations(cluster)]
    used = sum(float(end) - float(start) for start, end in spans)
    idle = 1 - used / sum((end - start) * cpus for start, end, cpus in held)
    what = f"node time with no script running, with {sum(cluster.slots for cluster in clusters)} slots on {CORES} cores"
    row = Row(what, f"{idle:.1%}, in {len(held)} allocations", "", "under 3%", idle < 0.03)
    return finished - min(start for start, _, _ in held), row


def sleepers(bench):
    size = bench.subjobs(240, 24)
    clusters = logging_clusters(bench, 3)
    ours, idle = run_sleepers(bench, size, clusters)
    theirs, _ = hyperqueue(bench, size, len(clusters), SLEEPER)
    yield Row(
        f"{size} subjobs of `sleep 5` on three clusters of {SLOTS} slots",
        f"{ours:.1f} s: {ours / theirs - 1:+.1%}",
        f"HyperQueue: {theirs:.1f} s",
        "within 5%",
        ours <= 1.05 * theirs,
    )
    yield idle


def idle_nodes(bench):
    """As on a real node, where each slot has a core."""
    yield run_sleepers(bench, max(bench.subjobs(10 * CORES, 0), 16), logging_clusters(bench, 1, CORES))[1]


def scheduler_jobs(bench):
    size = bench.subjobs(100_000, 300)
    clusters = logging_clusters(bench, 3)
    with bench.user(*clusters) as desk:
        seconds = run_array(desk, size, bench.shared.record_start(), *NO_OUTPUT)
    starts = bench.shared.starts()
    assert len(starts) == len({job for job, _ in starts}) == size
    count = sum(cluster.run(f"cat {LOG}").count("_slurm_rpc_submit_batch_job: JobId=") for cluster in clusters)
    what = f"scheduler jobs for {size:,} short subjobs on three clusters"
    yield Row(what, f"{count}, in {seconds:.0f} s", "", "under 100", 0 < count < 100)


def footprint(bench, cluster, size):
    """The core's peak memory, and the most inodes that the spool's file system had in use, looked at twice a second."""

    def inodes():
        total, free = map(int, cluster.run(f"stat -f -c '%c %d' {DISK}").split())
        return total - free

    with bench.user(cluster.entry(spool=f"{DISK}/{size}")) as desk:
        pid, before, most = desk.status()["pid"], inodes(), 0
        words = ["qsub", "-J", f"1-{size}", "-W", "block=true", *NO_OUTPUT, desk.write("job.sh", "true\n")]
        with desk.popen(*words, stdout=subprocess.DEVNULL) as qsub:
            while qsub.poll() is None:
                most = max(most, inodes() - before)
                time.sleep(0.5)
        assert qsub.returncode == 0
        memory = peak_megabytes(pid)
        wait_until(lambda: not cluster.queue(), "the allocations to leave")
    return memory, most


def million(bench):
    many = bench.subjobs(1_000_000, 1000)
    few = min(10_000, many // 10)
    (cluster,) = bench.slurm(1, slots=SLOTS, tmpfs={DISK: "2g,nr_inodes=4000000"})
    (memory, inodes), (more_memory, more_inodes) = footprint(bench, cluster, few), footprint(bench, cluster, many)
    yield Row(
        f"{many:,} subjobs: the core's peak memory",
        f"{more_memory:.0f} MB",
        f"of {few:,}: {memory:.0f} MB",
        "within 1.5 times",
        more_memory <= 1.5 * memory,
    )
    yield Row(
        "their most inodes on the cluster",
        f"{more_inodes:,}",
        f"of {few:,}: {inodes:,}",
        "within 1.5 times",
        more_inodes <= 1.5 * inodes,
    )
