"""Flows that were stored in format 1 go on to their ends."""

import os
import shutil
from pathlib import Path

import pytest
from clusters import wait_until

SAMPLE = Path(__file__).resolve().parents[1] / "formats/flow-1.tar.gz"
FLOW = """steps:
  - {name: first, script: first.sh, in: [seed], out: [a]}
  - {name: second, script: second.sh, in: [a], out: [b]}
  - {name: third, script: third.sh, in: [a, b], out: [c]}
"""


def test_a_flow_of_format_1_finishes(cjs, make_cluster):
    # Its first step has left an intermediate in the spool, its second is on hold, and its third waits. Its paths are
    # absolute, so it needs a machine of its own.
    desk = make_cluster(tmpfs={"/tmp/sample": "20m"}, visible=[cjs.root])
    cjs.configure({"far": {"kind": "host", "command": ["sh"], "spool": "/tmp/sample/spool"}}, history="36500d")
    desk.run(f"tar -xzf {shutil.copy(SAMPLE, cjs.root)} -C /tmp/sample")
    at_desk = cjs.shell_on(desk, "/tmp/sample/work", CJS_HOME="/tmp/sample/state")

    at_desk("qrls 2 && cjs flow status 1 --wait")
    assert at_desk("cat c ../starts") == "seed\nSEED\nfirst\nsecond\nthird\n"


@pytest.mark.skipif("CJS_RELEASED_BIN" not in os.environ, reason="needs the programs of the last release")
@pytest.mark.parametrize("place", ["here", "cluster"])
@pytest.mark.parametrize("left", ["running", "failed", "failed and edited"])
def test_a_flow_that_the_last_release_left_is_carried_through(request, cjs, shared, place, left):
    def write(name, commands):
        cjs.write(f"{name}.sh", f'cd "$PBS_O_WORKDIR"\n{shared.record_start()}{commands}\n')

    if place == "cluster":
        cjs.configure(request.getfixturevalue("cluster"))
    cjs.write("flow.yaml", FLOW)
    cjs.write("seed", "seed\n")
    write("first", "cp seed a")
    write("second", shared.await_release() + "tr a-z A-Z <a >b" if left == "running" else "exit 3")
    write("third", "cat a b >c")
    released = {"PATH": f"{os.environ['CJS_RELEASED_BIN']}:{cjs.env['PATH']}"}
    cjs.run("cjs", "flow", "run", "flow.yaml", *([] if left == "running" else ["--wait"]), env=released, check=False)
    wait_until(lambda: len(shared.starts()) == 2)
    cjs.run("cjs", "stop", env=released)

    if "edited" in left:
        cjs.write("seed", "other\n")
    if left == "running":
        cjs.run("cjs", "flow", "status", "1")
        shared.release()
        cjs.run("cjs", "flow", "status", "1", "--wait")
    else:
        write("second", "tr a-z A-Z <a >b")
        cjs.run("cjs", "flow", "resume", "1", "--wait")
    assert (cjs.work / "c").read_text() == ("other\nOTHER\n" if "edited" in left else "seed\nSEED\n")
    assert len(shared.starts()) == {"running": 3, "failed": 4, "failed and edited": 5}[left]
    assert cjs.run("cjs", "flow", "run", "flow.yaml", "--dry-run").stdout == ""
