"""Flows of many steps, beside the same for Snakemake, which must be on PATH or named by $SNAKEMAKE."""

import os
import shutil
import statistics
import time

from .bench import Row, milliseconds

FLOW = """steps:
  - name: shout
    each: in/{n}.txt
    out: out/{n}.txt
    run: tr a-z A-Z <"$IN" >"$OUT"
"""
SNAKEFILE = """(NAMES,) = glob_wildcards("in/{n}.txt")

rule all:
    input: expand("out/{n}.txt", n=NAMES)

rule shout:
    input: "in/{n}.txt"
    output: "out/{n}.txt"
    shell: "tr a-z A-Z <{input} >{output}"
"""
CORES = len(os.sched_getaffinity(0))


class Rivals:
    """The same inputs in two directories."""

    def __init__(self, desk, count):
        self.desk, self.count = desk, count
        self.snakemake = os.environ.get("SNAKEMAKE") or shutil.which("snakemake")
        assert self.snakemake, "this row needs Snakemake; test/clients/requirements.txt names a version"
        for number in range(count):
            desk.write(f"ours/in/{number}.txt", f"item {number}\n")
        shutil.copytree(desk.work / "ours", desk.work / "theirs")
        desk.write("ours/flow.yaml", FLOW)
        desk.write("theirs/Snakefile", SNAKEFILE)
        desk.status()

    def timed(self, directory, *words):
        began = time.monotonic()
        done = self.desk.run(*words, cwd=self.desk.work / directory, timeout=None)
        return time.monotonic() - began, done.stdout + done.stderr

    def ours(self):
        return self.timed("ours", "cjs", "flow", "run", "flow.yaml", "--wait")

    def theirs(self, *options):
        return self.timed("theirs", self.snakemake, "--cores", CORES, *options)

    def check(self, directory):
        for number in range(self.count):
            assert (self.desk.work / f"{directory}/out/{number}.txt").read_text() == f"ITEM {number}\n"


def up_to_date(bench):
    count = bench.size(10_000, 20)
    with bench.user() as desk:
        rivals = Rivals(desk, count)
        rivals.ours()
        rivals.check("ours")
        # Snakemake goes by times, so newer files will do. It then has no records of its own to read.
        shutil.copytree(desk.work / "ours/out", desk.work / "theirs/out", copy_function=shutil.copy)
        pairs = [(rivals.ours(), rivals.theirs("--dry-run")) for _ in range(bench.size(5, 1))]
    assert all("up to date" in ours[1] and "Nothing to be done" in theirs[1] for ours, theirs in pairs), pairs[0]
    ours, theirs = (statistics.median(seconds for seconds, _ in runs) for runs in zip(*pairs, strict=True))
    yield Row(
        f"`cjs flow run` of {count:,} steps that are up to date",
        f"{milliseconds(ours)}: {theirs / ours:.1f} times sooner",
        f"Snakemake's dry run: {theirs:.1f} s",
        "under 1 s, and 10 times sooner",
        ours < 1 and theirs >= 10 * ours,
    )


def short_steps(bench):
    count = bench.size(1000, 20)
    with bench.user() as desk:
        rivals = Rivals(desk, count)
        (ours, _), (theirs, _) = rivals.ours(), rivals.theirs()
        rivals.check("ours")
        rivals.check("theirs")
    yield Row(
        f"{count:,} short steps of a flow on this machine's {CORES} cores",
        f"{ours:.1f} s: {theirs / ours:.2f} times faster",
        f"Snakemake: {theirs:.1f} s",
        "5 times faster",
        theirs >= 5 * ours,
    )
