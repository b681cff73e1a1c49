#!/usr/bin/env python3
"""Times `cjs bank show` through the gateway with a million ledger entries, beside a ledger of one entry.

Then times an array of one-line subjobs that are each charged, beside the same with no account.
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(os.environ.get("CJS_BIN") or Path(__file__).resolve().parents[2] / "build/bin").resolve()
DEPOSIT, RESERVE, RELEASE, CHARGE = range(4)


class Gateway:
    def __init__(self, root):
        self.root = root
        root.mkdir(0o700)
        (root / "clusters.yaml").write_text(f"site: {root}/socket\n")
        self.env = {"HOME": str(root), "CJS_HOME": str(root / "state"), "CJS_CONFIG": str(root / "clusters.yaml")}

    @contextlib.contextmanager
    def serving(self):
        with subprocess.Popen([PROGRAMS / "cjs", "site", "serve"], env=self.env, stderr=subprocess.PIPE) as service:
            try:
                service.stderr.readline()
                yield
            finally:
                service.kill()

    def milliseconds(self, *words):
        began = time.perf_counter()
        subprocess.run([PROGRAMS / "cjs", "bank", *words], env=self.env, check=True, stdout=subprocess.DEVNULL)
        return (time.perf_counter() - began) * 1000

    def add_jobs(self, jobs):
        """Writes what that many finished jobs would leave, in one transaction. `audit` then vouches for it."""

        def entries(available):
            for job in range(1, jobs + 1):
                yield RESERVE, 57600, job, 0, available - 57600
                yield RELEASE, 57600, job, 0, available
                available -= 19744
                yield CHARGE, 19744, job, 1234, available

        with contextlib.closing(sqlite3.connect(self.root / "state/gateway/bank.db")) as database, database:
            (available,) = database.execute("SELECT available FROM balances").fetchone()
            database.executemany(
                "INSERT INTO entries VALUES (NULL, ?, 'main', ?, unixepoch(), 'u', 's', ?, -2, 'a', ?, 0, '', ?)",
                entries(available),
            )
            database.execute("UPDATE balances SET available = ?, spent = ?", (available - jobs * 19744, jobs * 19744))


def array_seconds(root, subjobs, is_charged):
    """From qsub until all have ended and been charged."""
    gateway = Gateway(root)

    def run(program, *words, script=""):
        how = {"env": gateway.env | {"PATH": "/usr/bin:/bin"}, "cwd": root / "work", "input": script}
        return subprocess.run([PROGRAMS / program, *words], check=True, capture_output=True, text=True, **how).stdout

    (root / "work").mkdir()
    with gateway.serving():
        if is_charged:
            run("cjs", "bank", "open", "main", "--hours", "1000000", "--until", "2099-12-31")
        try:
            began = time.perf_counter()
            run("qsub", "-J", f"1-{subjobs}", "-j", "oe", "-l", "walltime=60", script="true")
            while run("qselect") or (is_charged and f",{subjobs}," not in run("cjs", "bank", "totals", "--csv")):
                time.sleep(0.2)
            return time.perf_counter() - began
        finally:
            run("cjs", "stop")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--subjobs", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="cjs-bench-") as directory:
        small, large = (Gateway(Path(directory) / name) for name in ("small", "large"))
        for gateway in (small, large):
            with gateway.serving():
                gateway.milliseconds("open", "main", "--hours", "100000000", "--until", "2099-12-31")
        large.add_jobs(-(-options.entries // 3))
        with small.serving(), large.serving():
            first = large.milliseconds("show")
            pairs = [(small.milliseconds("show"), large.milliseconds("show")) for _ in range(options.runs)]
            totals = large.milliseconds("totals")
            audit = large.milliseconds("audit")
        free, charged = (array_seconds(Path(directory) / f"array{n}", options.subjobs, n) for n in (False, True))
    baseline, measured = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"show, 1 entry: {baseline:.1f} ms (median of {options.runs})")
    print(
        f"show, {options.entries:,} entries: {measured:.1f} ms, ratio {measured / baseline:.2f} (target: under 50 ms)"
    )
    print(f"  the first after a start: {first:.1f} ms; the slowest: {max(pair[1] for pair in pairs):.1f} ms")
    print(f"audit, which adds them all up: {audit:.0f} ms; totals: {totals:.1f} ms")
    print(f"{options.subjobs:,} subjobs: {charged:.1f} s charged, {free:.1f} s not, ratio {charged / free:.2f}")


if __name__ == "__main__":
    main()
