"""cjs report, beside what qstat says of the same jobs."""

import csv
import json

import pytest
from test_formats import restore


def report(cjs, *options):
    return json.loads(cjs.run("cjs", "report", "--json", *options).stdout)


def seconds(duration):
    hours, minutes, rest = map(int, duration.split(":"))
    return 3600 * hours + 60 * minutes + rest


def test_the_report_agrees_with_qstat_and_outlasts_the_jobs(cjs):
    assert report(cjs) == [] and "No job" in cjs.run("cjs", "report").stdout
    endless = cjs.submit("sleep 500")
    cjs.wait(endless, "R")
    never_started = cjs.submit("true", "-h")
    cjs.run("qdel", endless, never_started)
    for job in [endless, cjs.submit("sleep 1", "-l", "ncpus=2"), cjs.submit("exit $PBS_ARRAY_INDEX", "-J", "0-2")]:
        cjs.wait(job)

    (row,) = report(cjs, "--by", "cluster")
    used = [job["resources_used"] for job in cjs.jobs("-t").values() if "resources_used" in job]
    assert (row["jobs"], row["failed"], row["cancelled"], row["races"]) == (len(used), 2, 1, 0) == (5, 2, 1, 0)
    assert round(row["cpu_hours"] * 3600) == sum(one["ncpus"] * seconds(one["walltime"]) for one in used) >= 2
    (line,) = csv.DictReader(cjs.run("cjs", "report", "--by", "cluster", "--csv").stdout.splitlines())
    assert line.pop("cluster") == row["cluster"]
    assert {name: float(cell) if cell else None for name, cell in line.items()} | {"cluster": row["cluster"]} == row
    assert report(cjs, "--until", "2001") == [] and report(cjs, "--from", "2001-02", "--by", "cluster") == [row]

    cjs.run("qdel", "-x", *cjs.jobs())
    cjs.kill_core()
    assert cjs.jobs() == {} and report(cjs, "--by", "cluster") == [row]
    cjs.run("cjs", "report", "--html", "use.html")
    assert "<dt>Jobs</dt><dd>5</dd>" in (cjs.work / "use.html").read_text()


def test_a_job_is_recorded_though_nobody_asks_before_it_is_forgotten(cjs):
    job = cjs.submit("true", "-W", "block=true")
    cjs.run("qdel", "-x", job)
    cjs.kill_core()
    assert [row["jobs"] for row in report(cjs)] == [1]


def test_a_race_is_won_by_one_cluster_and_entered_by_all(cjs, clusters):
    cjs.configure(*clusters[:2])
    for cluster in clusters[:2]:
        cluster.occupy()
    job = cjs.submit("true")
    for cluster in clusters[:2]:
        cluster.wait_queue(1)
    clusters[1].free()
    cjs.wait(job)
    races = {row["cluster"]: (row["races"], row["races_won"], row["waits_measured"]) for row in report(cjs)}
    assert races == {clusters[0].name: (1, 0, 0), clusters[1].name: (1, 1, 1)}


def test_jobs_from_before_there_was_a_record_count(cjs):
    restore(cjs, "jobs", 1)
    assert [(row["jobs"], row["failed"]) for row in report(cjs)] == [(1, 1)]


def test_a_damaged_record_stops_no_job_and_is_made_again(cjs):
    cjs.state.mkdir(mode=0o700, exist_ok=True)
    (cjs.state / "report.db").write_text("not a database" * 100)
    cjs.wait(cjs.submit("true"))
    failed = cjs.run("cjs", "report", check=False)
    assert failed.returncode == 1 and "report.db" in failed.stderr
    (cjs.state / "report.db").unlink()
    assert [row["jobs"] for row in report(cjs)] == [1]


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--from March", 2, "write a month as 2026-03"),
        ("--json --csv", 2, "excludes"),
        ("--html missing/use.html", 1, "missing/use.html: No such file"),
    ],
)
def test_a_mistake_is_named(cjs, options, status, said):
    done = cjs.run("cjs", "report", *options.split(), check=False)
    assert (done.returncode, done.stdout) == (status, "") and said in done.stderr


@pytest.mark.slow
def test_use_against_request_is_what_the_job_measured_of_itself(cjs):
    script = """#!/usr/bin/python3
import resource, time
held = b"x" * (200 << 20)
while time.process_time() < 8:
    pass
time.sleep(6)
print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    job = cjs.submit(script, "-l", "select=1:ncpus=2:mem=800mb,walltime=600")
    cpu, kilobytes = map(float, cjs.output(job).split())
    ran = seconds(cjs.job(job)["resources_used"]["walltime"])
    (row,) = report(cjs)
    assert row["cpu_percent"] / 100 * 2 * ran == pytest.approx(cpu, abs=2)
    assert row["memory_percent"] / 100 * 800 == pytest.approx(kilobytes / 1024, rel=0.1)
    assert row["walltime_percent"] == pytest.approx(100 * ran / 600, abs=0.1)


def test_a_retry_is_another_job_and_no_second_counts_twice(cjs, shared):
    job = cjs.submit(f"sleep 1; test -e {shared.path}/mended", "-W", "block=true", check=False)
    (shared.path / "mended").touch()
    cjs.run("cjs", "retry", "--anywhere", job)
    ran = seconds(cjs.wait(job)["resources_used"]["walltime"])
    (row,) = report(cjs, "--by", "cluster")
    assert (row["jobs"], row["failed"], round(row["cpu_hours"] * 3600)) == (2, 1, ran)
