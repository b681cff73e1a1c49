"""What the rows share: clusters, users, and ways to time and to fill a queue."""

import contextlib
import os
import shlex
import sqlite3
import statistics
from pathlib import Path
from typing import NamedTuple

import yaml
from clusters import Desk, Lab, Shared
from clusters.cluster import NamedCluster


class Row(NamedTuple):
    what: str
    measured: str
    baseline: str
    target: str
    met: bool

    def __str__(self):
        return f"| {' | '.join(self[:-1])} | {'yes' if self.met else '**no**'} |"


class Bench(contextlib.ExitStack):
    def __init__(self, quick, subjobs=None):
        super().__init__()
        self.quick = quick
        self._subjobs = subjobs
        self.lab = self.enter_context(Lab())
        self.shared = Shared(self.lab.shared)

    def size(self, full, quick):
        return quick if self.quick else full

    def subjobs(self, full, quick):
        return self._subjobs or self.size(full, quick)

    def slurm(self, count, **options):
        return self.lab.start_many("slurm", ["alpha", "beta", "gamma"][:count], **options)

    def named_cluster(self):
        if "CJS_TEST_CLUSTERS" not in os.environ:
            return None
        entries = yaml.safe_load(Path(os.environ["CJS_TEST_CLUSTERS"]).read_text())["clusters"]
        cluster = NamedCluster(*next(iter(entries.items())))
        cluster.prepare()
        self.callback(cluster.reset)
        return cluster

    @contextlib.contextmanager
    def user(self, *clusters, **settings):
        with contextlib.closing(Desk(self.lab.new_directory("user"))) as desk:
            desk.configure(*clusters, **settings)
            yield desk


def milliseconds(seconds):
    return f"{seconds * 1000:,.{1 if abs(seconds) < 0.1 else 0}f} ms"


def median_seconds(run_shell, command, runs, pause=0):
    """Times a command in a shell's loop, which is the same here and on a cluster. `run_shell` returns its output."""
    timed = f"a=$EPOCHREALTIME; {command} >/dev/null || exit; echo $a $EPOCHREALTIME"
    loop = f"for _ in $(seq {runs}); do {f'sleep {pause}; ' if pause else ''}{timed}; done"
    lines = run_shell(f"LC_NUMERIC=C bash -c {shlex.quote(loop)}").splitlines()
    return statistics.median(float(end) - float(start) for start, end in map(str.split, lines))


def shell_of(desk):
    return lambda script: desk.run("sh", "-c", script, timeout=None).stdout


def submit_many(desk, count, script="true\n"):
    path = desk.write("job.sh", script)
    return shell_of(desk)(f"for _ in $(seq {count}); do qsub {path} || exit; done").split()


def multiply_last_job(desk, total):
    """Repeats the last job's rows in the store, as more qsubs would. It must have no copy, and the core be stopped."""
    with contextlib.closing(sqlite3.connect(desk.state / "jobs.db")) as store, store:
        (last,) = store.execute("SELECT max(number) FROM jobs").fetchone()
        # Whatever the store's format, a job's rows are those with its number.
        for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = [column[1] for column in store.execute(f"PRAGMA table_info({table})")]
            if "number" in columns:
                values = ", ".join("?1" if name == "number" else f'"{name}"' for name in columns)
                statement = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE number = {last}"
                store.executemany(statement, ((number,) for number in range(last + 1, total + 1)))
        store.execute("UPDATE settings SET value = ? WHERE name = 'last_number'", (str(total),))
    assert desk.status()["unfinished_jobs"] == total
    assert "copy" not in desk.job(total), "the job that was repeated had a copy"
