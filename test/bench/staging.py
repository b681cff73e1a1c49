"""Staging against rsync over ssh, on a loopback cluster: /usr/bin/python3 test/bench/staging.py [RUNS]

Out is from qsub to the script's first line, home from its last line to the end of `qsub -W block=true`. So cjs's times
hold all of a job's overhead, the private copy and the sync to disk; rsync's hold its login, and no sync.
"""

import mmap
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from clusters import Desk, Lab  # noqa: E402

LIMIT_SECONDS = 900


def make_large(directory):
    block = os.urandom(10**6)
    with open(directory / "large", "wb") as file:
        file.writelines(block for _ in range(1000))


def make_small(directory):
    sizes = random.Random(1)
    for number in range(10_000):
        path = directory / f"d{number // 100}" / f"f{number}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(sizes.randrange(200, 8000)))


WORKLOADS = {"one 1 GB file": make_large, "10,000 small files": make_small}


def level_the_field(size):
    """A guest may hand free memory back to its host, and then pays seconds a gigabyte for its first use."""
    os.sync()
    mmap.mmap(-1, 3 * size, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def run_job(desk, script, *options):
    """Returns the seconds before the script's first line, and after its last."""
    stamp = "date +%s.%N\n"
    began = time.time()
    text = f'{stamp}cd "$PBS_O_WORKDIR" && {script} || exit\n{stamp}'
    job = desk.submit(text, "-W", "block=true", *options, timeout=LIMIT_SECONDS)
    ended = time.time()
    first, last = map(float, desk.output(job).split())
    return first - began, ended - last


def time_rsync(cluster, source, target, *options):
    *ssh, login = cluster.ssh_command()
    began = time.time()
    ends = [f"{end}/".replace("THERE", login) for end in (source, target)]
    subprocess.run(["rsync", "-a", *options, "-e", shlex.join(ssh), *ends], check=True)
    return time.time() - began


def bytes_sent(desk):
    return desk.status()["clusters"]["far"]["bytes_sent"]


def one_run(lab, cluster, make):
    desk = Desk(lab.new_directory("user"))
    data = desk.work / "data"
    figures = {}
    try:
        desk.configure(cluster)
        run_job(desk, "true")
        data.mkdir()
        make(data)
        size = sum(path.stat().st_size for path in data.rglob("*"))
        level_the_field(size)
        figures["rsync out"] = time_rsync(cluster, data, f"THERE:{cluster.home}/data")
        level_the_field(size)
        before = bytes_sent(desk)
        figures["cjs out"] = run_job(desk, "true")[0]
        first = bytes_sent(desk)
        run_job(desk, "true")
        figures["second job"] = (bytes_sent(desk) - first) / (first - before)

        original = data.rename(desk.root / "original")
        level_the_field(size)
        figures["rsync home"] = time_rsync(cluster, f"THERE:{cluster.home}/data", desk.root / "fetched")
        shutil.rmtree(desk.root / "fetched")
        level_the_field(size)
        figures["rsync --fsync home"] = time_rsync(
            cluster, f"THERE:{cluster.home}/data", desk.root / "synced", "--fsync"
        )
        shutil.rmtree(desk.root / "synced")
        level_the_field(size)
        figures["cjs home"] = run_job(desk, f"mv {cluster.home}/data .")[1]
        subprocess.run(["diff", "-r", original, data], check=True)
    finally:
        desk.close()
        cluster.reset()
    return figures


def measure(lab, runs=7):
    """For each workload, the median of each figure: seconds, and the second job's share of the first's bytes."""
    cluster = lab.start("host", "far")
    try:
        results = {name: [one_run(lab, cluster, make) for _ in range(runs)] for name, make in WORKLOADS.items()}
    finally:
        lab.stop(cluster)
    return {name: {key: statistics.median(run[key] for run in all) for key in all[0]} for name, all in results.items()}


def main():
    with Lab() as lab:
        for name, figures in measure(lab, *map(int, sys.argv[1:])).items():
            for way in ("out", "home"):
                ours, theirs = figures[f"cjs {way}"], figures[f"rsync {way}"]
                print(f"{name}, {way}: cjs {ours:.2f} s, rsync {theirs:.2f} s, {theirs / ours:.2f} of rsync's speed")
            print(f"{name}, home: rsync --fsync {figures['rsync --fsync home']:.2f} s")
            print(f"{name}: a second job sends {figures['second job']:.3%} of the bytes")


if __name__ == "__main__":
    main()
