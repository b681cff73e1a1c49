"""cjs pipeline, on PCs that are real sshd hosts."""

import contextlib
import json
import os
import random
import sqlite3
import stat
from xml.etree import ElementTree

import pytest
import yaml
from clusters import paths_in, wait_until
from clusters.lab import remove_tree

CLOSED = ["2001-01-01..2001-01-02"]


@pytest.fixture
def pcs(cjs, borrow):
    pcs = borrow("host", ["pc1", "pc2", "pc3"])
    configure(cjs, pcs)
    return pcs


def configure(cjs, pcs, closed=(), slots=1):
    cjs.configure(*(pc.entry(pool="lab", slots=slots, **({"windows": CLOSED} if pc in closed else {})) for pc in pcs))


def segment(name, before="", **keys):
    """Adds its name to the item's text."""
    return {"name": name, "run": f'{before}\n{{ cat "$IN"; echo {name}; }} >"$OUT"'} | keys


def write_pipeline(cjs, items, *segments, name="p", **keys):
    for item in items:
        cjs.write(f"{name}-in/{item}", os.fsencode(f"{item}\n"))
    (cjs.work / f"{name}-in").mkdir(exist_ok=True)
    document = {"input": f"{name}-in/*", "output": f"{name}-out", "segments": list(segments)} | keys
    return cjs.write(f"{name}.yaml", yaml.safe_dump(document))


def start(cjs, *arguments, **keys):
    return cjs.run("cjs", "pipeline", "run", write_pipeline(cjs, *arguments, **keys)).stdout.strip()


def wait(cjs, run, check=True):
    return cjs.run("cjs", "pipeline", "wait", run, check=check, timeout=300)


def status(cjs, run):
    return json.loads(cjs.run("cjs", "pipeline", "status", "--json", run).stdout)


def results(cjs, name="p"):
    return {path.name: os.fsdecode(path.read_bytes()) for path in (cjs.work / f"{name}-out").iterdir()}


def expected(items, *segments):
    return {item: "\n".join([item, *segments, ""]) for item in items}


def numbered(count):
    return [f"{number:03}" for number in range(count)]


def leftovers(pc):
    return paths_in(pc.home, ".cjs/*/pipelines/*/*.*")


def computing(pc):
    return [process for process in pc.processes() if "/programs/" in process.arguments or process.name == "sleep"]


@pytest.mark.parametrize("in_place", [False, True], ids=["copied", "restored"])
def test_a_store_that_repeats_a_number_does_not_use_the_other_runs_work(cjs, pcs, shared, in_place):
    configure(cjs, pcs[:1])
    wait(cjs, start(cjs, ["x"], segment("a"), name="first"))
    cjs.run("cjs", "stop")
    store = cjs.state / "pipelines.db"
    backup = cjs.home / "backup.db"
    with contextlib.closing(sqlite3.connect(store)) as live, contextlib.closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)

    cjs.write("word", "theirs\n")
    waiting = {"name": "a", "run": f'{shared.await_release()}\ncat word >"$OUT"'}
    assert start(cjs, ["x"], waiting, name="theirs") == "2"
    wait_until(lambda: paths_in(pcs[0].home, ".cjs/*/pipelines/*/step.2.*/begun"), "its step")
    cjs.run("cjs", "stop")
    shared.release()
    wait_until(lambda: paths_in(pcs[0].home, ".cjs/*/pipelines/*/step.2.*/ended"), "its result")
    theirs = set(leftovers(pcs[0]))
    for journal in cjs.state.glob("pipelines.db-*"):
        journal.unlink()
    store.write_bytes(backup.read_bytes()) if in_place else backup.replace(store)

    configure(cjs, pcs[:1], closed=pcs[:1])
    cjs.write("word", "ours\n")
    run = start(cjs, ["x"], waiting)
    configure(cjs, pcs[:1])
    wait(cjs, run)
    assert (run, results(cjs)) == ("2", {"x": "ours\n"})
    assert in_place or theirs <= set(leftovers(pcs[0]))


def test_items_flow_through_the_segments_and_only_the_last_results_come_home(cjs, pcs):
    items = ["plain.png", "it's a $(touch x) `y`; *", "-n", "two\nlines", "back\\slash", os.fsdecode(b"caf\xe9")]
    cjs.write("tool", '#!/bin/sh\nls -A >"$HOME/seen"\n', 0o755)
    path = write_pipeline(
        cjs, items, segment("a", "./tool", hosts=["pc1"]), segment("b", hosts=["pc2"]), segment("c", hosts=1)
    )
    done = cjs.run("cjs", "pipeline", "run", path, "--wait")
    assert done.stdout == "1\n" and "6 of 6 delivered" in done.stderr
    assert results(cjs) == expected(items, "a", "b", "c")
    assert stat.S_IMODE((cjs.work / "p-out/-n").stat().st_mode) == stat.S_IMODE(path.parent.stat().st_mode) & 0o666
    assert (pcs[0].home / "seen").read_text().split() == [".cjsroot", "tool"]

    picture = ElementTree.fromstring(cjs.run("cjs", "pipeline", "timeline", "1").stdout)
    # The others stand in for pc3 until it has logged in, and may be done by then.
    assert {"pc1", "pc2", "a", "b", "c"} <= {element.text for element in picture}
    assert "All 6 items" in cjs.run("cjs", "pipeline", "plan", path).stdout
    wait_until(lambda: not any(map(leftovers, pcs)) and not paths_in(cjs.state, "pipelines/*"), "the clearing up")


def test_large_items_go_directly_from_pc_to_pc(cjs, pcs):
    pcs[0].allow_login_to(pcs[1])
    logins = pcs[1].logins()
    text = random.Random(1).randbytes(1_500_000).hex()
    cjs.write("p-in/large", text)
    wait(cjs, start(cjs, [], segment("a", hosts=["pc1"]), segment("b", hosts=["pc2"]), segment("c", hosts=["pc2"])))
    assert results(cjs) == {"large": text + "a\nb\nc\n"}
    assert pcs[1].logins() > logins + 1


def test_a_full_buffer_holds_back_the_segment_before_and_cancel_stops_all(cjs, pcs, shared):
    first = segment("a", f"echo $CJS_ITEM >>{shared.path}/starts", hosts=["pc1"])
    run = start(cjs, numbered(20), first, segment("b", shared.await_release(), hosts=["pc2"]), buffer=1)
    wait_until(lambda: [each["items"] for each in status(cjs, run)["segments"]] == [3, 2] and len(shared.starts()) == 5)
    wait_until(lambda: "pipeline 1 b, computing 000" in cjs.run("cjs", "nodes").stdout)
    assert len(shared.starts()) == 5
    cjs.run("cjs", "pipeline", "cancel", run)
    assert "cancelled" in wait(cjs, run, check=False).stderr
    wait_until(lambda: not any(computing(pc) or leftovers(pc) for pc in pcs), "the PCs to be left as they were")


def test_an_item_that_keeps_failing_is_set_aside_and_a_broken_pc_costs_none(cjs, pcs):
    faults = """case $SITE_NAME-$CJS_ITEM in
        *-bad) echo no good >&2; exit 3 ;; *-silent) exit ;; pc1-*) exit 9 ;; esac"""
    run = start(cjs, [*numbered(4), "bad", "silent"], segment("a", faults, hosts=3), tries=2)
    done = wait(cjs, run, check=False)
    assert done.returncode == 1 and "4 of 6 delivered in" in done.stderr and ", 2 set aside" in done.stderr
    assert results(cjs) == expected(numbered(4), "a")
    assert {item: error.split(": ")[1] for item, error in status(cjs, run)["set_aside"].items()} == {
        "bad": "exit status 3\nno good",
        "silent": "it made no file at $OUT or beside it",
    }

    run = start(cjs, ["slow"], segment("a", "sleep 1000", timeout="1s"), name="q", tries=1)
    assert "it ran past its timeout" in wait(cjs, run, check=False).stderr


def test_two_runs_share_this_machine_and_overwrite_nothing(cjs):
    cjs.write("p-out/000", "mine")
    runs = [start(cjs, numbered(3), segment("a"), segment(name), name=name, code=[f"{name}.yaml"]) for name in "pq"]
    assert "000.pipeline1" in wait(cjs, runs[0]).stderr
    wait(cjs, runs[1])
    assert results(cjs) == expected(numbered(3), "a", "p") | {"000": "mine", "000.pipeline1": "000\na\np\n"}
    assert results(cjs, "q") == expected(numbered(3), "a", "q")


def test_a_watched_file_is_taken_when_whole_and_again_when_changed(cjs, pcs):
    run = start(cjs, [], segment("a"), watch=True, settle="0s")
    with open(cjs.work / "p-in/slow", "w") as slow:
        print("sl", end="", file=slow, flush=True)
        cjs.write("p-in/quick", "first\n")
        wait_until(lambda: status(cjs, run)["delivered"] == 1)
        assert results(cjs) == {"quick": "first\na\n"}
        print("ow", file=slow)
    cjs.kill_core()
    cjs.write("p-in/quick", "quick\n")
    cjs.write("p-in/last", "last\n")
    cjs.run("cjs", "pipeline", "cancel", "--finish", run)
    wait(cjs, run)
    assert results(cjs) == expected(["quick", "slow", "last"], "a")


def test_an_idle_pc_runs_a_rerunnable_job_until_an_item_arrives(cjs, pcs, shared):
    configure(cjs, pcs[:1])
    run = start(cjs, ["first"], segment("a"), watch=True, settle="0s")
    wait_until(lambda: status(cjs, run)["delivered"] == 1)
    precious = cjs.submit("true", "-r", "n")
    job = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(lambda: shared.starts(job))
    cjs.write("p-in/second", "second\n")
    wait_until(lambda: len(shared.starts(job)) == 2 and status(cjs, run)["delivered"] == 2)
    shared.release()
    assert cjs.wait(job)["Exit_status"] == 0
    assert cjs.job(precious)["job_state"] == "Q"
    cjs.run("cjs", "pipeline", "cancel", run)
    assert cjs.wait(precious)["Exit_status"] == 0


def test_a_run_goes_on_the_next_night_with_the_code_and_work_that_it_had(cjs, pcs, shared):
    cjs.write("word", "old")
    first = segment("a", f"echo $CJS_ITEM >>{shared.path}/starts", hosts=["pc1"])
    second = segment("b", shared.await_release() + 'test "$(cat word)" = old', hosts=["pc2", "pc3"])
    configure(cjs, pcs, closed=pcs[2:])
    run = start(cjs, numbered(3), first, second)
    wait_until(lambda: [each["items"] for each in status(cjs, run)["segments"]] == [0, 3] and computing(pcs[1]))
    # pc1 goes first, or it might be given pc2's items again before its own closing is noticed.
    configure(cjs, pcs, closed=[pcs[0], pcs[2]])
    wait_until(lambda: status(cjs, run)["troubles"] == ["pc1, pc3: its window is closed"])
    configure(cjs, pcs, closed=pcs)
    wait_until(lambda: status(cjs, run)["troubles"] == ["pc1, pc2, pc3: its window is closed"])
    wait_until(lambda: not computing(pcs[1]))
    cjs.kill_core()
    cjs.write("word", "new")
    shared.release()
    configure(cjs, pcs, closed=pcs[:1])
    wait(cjs, run)
    assert results(cjs) == expected(numbered(3), "a", "b")
    assert len(shared.starts()) == 3


def power_cut(pc):
    """Every process ends, and the files that were written last are empty."""
    pc.stop_sshd()
    while pids := [str(process.pid) for process in pc.processes()]:
        pc.run(f"kill -KILL {' '.join(pids)}", check=False)
    for path in paths_in(pc.home, ".cjs/*/pipelines/*/step.*/*.tar"):
        path.write_text("")


@pytest.mark.parametrize("items", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_killing_pcs_and_the_core_and_closing_windows_delivers_every_item_once_and_right(cjs, pcs, items):
    choose = random.Random(items)
    # No two computations give the same bytes, so a second delivery would be kept beside the first.
    last = {"name": "c", "run": 'sleep 0.1; { cat "$IN"; date +%N; } >"$OUT"'}
    run = start(cjs, numbered(items), segment("a", "sleep 0.1"), segment("b", "sleep 0.2"), last, tries=100)
    seen = {}

    def await_results(count):
        wait_until(lambda: status(cjs, run)["delivered"] >= min(len(seen) + count, items))
        delivered = {path.name: path.read_text() for path in cjs.work.glob("p-out/[0-9]*")}
        assert seen.items() <= delivered.items()
        seen.update(delivered)

    while len(seen) < items:
        off, closed = choose.sample(pcs, 2)
        await_results(1)
        power_cut(off)
        await_results(1)
        configure(cjs, pcs, closed=[closed])
        await_results(1)
        off.start_sshd()
        cjs.kill_core()
        configure(cjs, pcs)
    wait(cjs, run)
    assert results(cjs) == seen
    assert {item: text[:-10] for item, text in seen.items()} == expected(numbered(items), "a", "b")


def test_results_wait_on_the_pc_while_they_cannot_come_home(cjs, pcs, shared):
    run = start(cjs, numbered(2), segment("a", shared.await_release()))
    remove_tree(cjs.work / "p-out")
    blocker = cjs.write("p-out", "")
    shared.release()
    wait_until(lambda: any("p-out" in trouble for trouble in status(cjs, run)["troubles"]))
    blocker.unlink()
    wait(cjs, run)
    assert results(cjs) == expected(numbered(2), "a")


def test_a_pc_with_a_full_disk_is_replaced(cjs, pcs, make_cluster):
    full = make_cluster(name="full", tmpfs={"/tmp/small": "256k"})
    small = full.entry(pool="lab", spool="/tmp/small")
    cjs.configure(small, pcs[0].entry(pool="lab", windows=CLOSED))
    cjs.write("p-in/large", "x" * 400_000)
    run = start(cjs, [], segment("a"))
    wait_until(lambda: "full: rested after failures" in status(cjs, run)["troubles"])
    cjs.configure(small, pcs[0].entry(pool="lab"))
    wait(cjs, run)
    assert results(cjs) == {"large": "x" * 400_000 + "a\n"}


def test_a_result_of_format_1_that_was_landing_when_the_core_died_is_put_in_place_and_not_computed_again(cjs, pcs):
    configure(cjs, pcs, closed=pcs)
    run = start(cjs, ["fetched", "renamed"], segment("a"))
    cjs.kill_core()
    cjs.write("p-out/.cjs-part-fetched", "result")
    cjs.write("p-out/renamed", "result")
    with contextlib.closing(sqlite3.connect(cjs.state / "pipelines.db")) as store, store:
        store.execute("UPDATE items SET state = 1, temporary = ? || name", [f"{cjs.work}/p-out/.cjs-part-"])
    wait(cjs, run)
    assert results(cjs) == {"fetched": "result", "renamed": "result"}


def test_plan_and_refusals(cjs, pcs):
    path = write_pipeline(cjs, ["one"], *map(segment, "abcd"))
    times = "--receive 0.1 --compute 3 --send 0.1 --allocate 0.3 --collect 0.5".split()
    assert "First result: 13.6 s" in cjs.run("cjs", "pipeline", "plan", path, *times).stdout
    for words, cause in (
        (["plan", path], "not been measured"),
        (["plan", path, "--compute", "1,2"], "one for each segment"),
        (["run", write_pipeline(cjs, [], segment("a"), name="empty")], "nothing matches"),
        (["run", write_pipeline(cjs, ["one"], segment("a"), name="q", code=["absent"])], "absent is not among"),
        (["status", "7"], "no pipeline 7"),
    ):
        done = cjs.run("cjs", "pipeline", *words, check=False)
        assert done.returncode != 0 and cause in done.stderr
    assert cjs.run("cjs", "pipeline", "status").stdout == ""


@pytest.mark.skipif("CJS_RELEASED_BIN" not in os.environ, reason="needs the last release's programs")
def test_runs_that_the_last_release_began_are_finished(cjs, pcs, shared):
    released = {"PATH": f"{os.environ['CJS_RELEASED_BIN']}:{cjs.env['PATH']}"}
    held = segment("b", f"if ! mkdir {shared.path}/first; then\n{shared.await_release()}\nfi")
    noted = segment("a", f"echo $CJS_ITEM >>{shared.path}/starts")
    # One after the other, since the held items may come to have every PC.
    cjs.run("cjs", "pipeline", "run", write_pipeline(cjs, ["x", "y"], noted, name="w", watch=True), env=released)
    wait_until(lambda: all((cjs.work / "w-out" / name).exists() for name in "xy"))
    cjs.run("cjs", "pipeline", "run", write_pipeline(cjs, numbered(5), segment("a"), held), env=released)
    wait_until(lambda: any(cjs.work.glob("p-out/0*")))
    cjs.run("cjs", "stop", env=released)

    cjs.write("w-in/y", "changed\n")
    cjs.run("cjs", "pipeline", "cancel", "--finish", "1")
    shared.release()
    wait(cjs, "1")
    wait(cjs, "2")
    assert results(cjs) == expected(numbered(5), "a", "b")
    assert results(cjs, "w") == {"x": "x\na\n", "y": "changed\na\n"}
    assert sorted((shared.path / "starts").read_text().split()) == ["x", "y", "y"]
    wait_until(lambda: not any(map(leftovers, pcs)), "the clearing up")
