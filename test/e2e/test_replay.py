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
        ["home site", "random site", "least loaded", "race all 2", "race and pack"], "4"
    )
    assert "home site            2.4       9.7" in cjs.run("cjs", "replay", busy, quiet).stdout


def test_sweeps_are_compared_with_and_without_packing(cjs):
    log = cjs.write("one.swf", swf((0, 4200, 1), (3700, 10, 1)))
    lines = cjs.run("cjs", "replay", "--sweep", "20,1,60", "--every", "1", log).stdout.splitlines()
    rows = {line[:13].strip(): line[13:].split() for line in lines[4:]}
    assert {name: row[0] for name, row in rows.items()} == dict.fromkeys(
        ("alone", "cjs, unpacked", "cjs, packed"), "10.0"
    )
    assert rows["alone"][4] == "20"
    assert "JOBS,SECONDS,WALLTIME" in cjs.run("cjs", "replay", "--sweep", "20,61,60", log, check=False).stderr


def test_one_log_needs_splitting(cjs):
    done = cjs.run("cjs", "replay", cjs.write("one.swf", swf((0, 1, 1))), check=False)
    assert done.returncode == 2 and "--split" in done.stderr
