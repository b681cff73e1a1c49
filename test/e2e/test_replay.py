import csv


def swf(*jobs):
    """Each job is (submitted, run time, user), on a machine of one processor."""
    lines = [f"1 {at} 0 {run} 1 -1 -1 1 {run} -1 1 {user} 1 -1 -1 -1 -1 -1\n" for at, run, user in jobs]
    return "; MaxProcs: 1\n" + "".join(lines)


def test_every_strategy_is_reported(cjs):
    busy = cjs.write("busy.swf", swf((0, 600, 1), (20, 600, 2)))
    quiet = cjs.write("quiet.swf", swf((0, 10, 1), (20, 10, 1)))
    rows = csv.DictReader(cjs.run("cjs", "replay", "--csv", "--latency=0", busy, quiet).stdout.splitlines())
    assert {row["strategy"]: row["jobs"] for row in rows} == dict.fromkeys(
        ["home site", "random site", "least loaded", "race all 2"], "4"
    )
    assert "home site            2.4       9.7" in cjs.run("cjs", "replay", busy, quiet).stdout


def test_one_log_needs_splitting(cjs):
    done = cjs.run("cjs", "replay", cjs.write("one.swf", swf((0, 1, 1))), check=False)
    assert done.returncode == 2 and "--split" in done.stderr
