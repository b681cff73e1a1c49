"""What the record behind `cjs report` costs a job, and how long a report of very many takes.

PYTHONPATH=test /usr/bin/python3 test/bench/report.py [JOBS RUN] [JOBS REPORTED]
"""

import contextlib
import json
import sqlite3
import sys
import time

from clusters import Desk, Lab


def timed(work):
    began = time.monotonic()
    result = work()
    return time.monotonic() - began, result


def seconds_to_report(desk, jobs):
    desk.status()
    seconds, done = timed(lambda: desk.run("cjs", "report", "--json", timeout=None))
    assert sum(row["jobs"] for row in json.loads(done.stdout)) == jobs
    return seconds


def multiply(record, times):
    """Repeats every row under new job numbers, over five years. Returns how long SQLite takes to add them up."""
    with contextlib.closing(sqlite3.connect(record)) as store, store:
        changed = {"number": "?1", "ended": "ended - ?1 % 60 * 30 * 86400"}
        values = ", ".join(changed.get(name, name) for _, name, *_ in store.execute("PRAGMA table_info(uses)"))
        store.executemany(f"INSERT INTO uses SELECT {values} FROM uses WHERE number = 1", zip(range(2, times + 1)))
        query = "SELECT sum(cpus * seconds) FROM uses GROUP BY strftime('%Y-%m', ended, 'unixepoch'), cluster"
        return timed(lambda: store.execute(query).fetchall())[0]


def main(jobs=1000, reported=1_000_000):
    with Lab() as lab, contextlib.closing(Desk(lab.new_directory("user"))) as desk:
        record = desk.state / "report.db"
        running, _ = timed(lambda: desk.submit("true", "-J", f"1-{jobs}", "-W", "block=true", timeout=None))
        desk.run("cjs", "stop")
        record.unlink()
        recording = seconds_to_report(desk, jobs)
        print(
            f"fetching, recording and reporting {jobs:,} jobs: {recording / jobs * 1e6:.0f} us each, "
            f"{recording / running:.1%} of the time that they took to run `true`"
        )
        desk.run("cjs", "stop")
        reported -= reported % jobs
        summing = multiply(record, reported // jobs)
        reporting = seconds_to_report(desk, reported)
        print(
            f"a report of {reported:,} jobs: {reporting:.2f} s, {reporting / summing:.1f} times SQLite's sum of their "
            f"hours alone; {record.stat().st_size / reported:.0f} bytes each"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
