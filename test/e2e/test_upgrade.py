"""A command replaces a core that is older than its own. test_formats.py does so to the last release."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture
def newer(cjs):
    """The environment of a second installation, whose core was written later."""
    programs = cjs.root / "newer/bin"
    programs.mkdir(parents=True)
    for name in ("cjs", "cjs-core", "qsub", "qstat"):
        shutil.copy(cjs.bin / name, programs)
    (programs.parent / "lib").symlink_to(cjs.bin.parent / "lib")
    later = (cjs.bin / "cjs-core").stat().st_mtime + 10
    os.utime(programs / "cjs-core", (later, later))
    return {"PATH": f"{programs}:{cjs.env['PATH']}"}


def test_a_newer_command_replaces_the_core_once_and_jobs_carry_on(cjs, cluster, shared, newer):
    cjs.configure(cluster)
    running = cjs.submit(shared.record_start() + shared.await_release() + "echo carried on")
    cjs.wait(running, "R")

    callers = [cjs.popen("qsub", "-h", "--", "/bin/true", env=newer, stdout=subprocess.PIPE) for _ in range(10)]
    ids = {caller.communicate()[0].strip() for caller in callers}
    assert [caller.returncode for caller in callers] == [0] * 10
    assert set(cjs.jobs()) == ids | {running} and len(ids) == 10

    # These are the older commands, which leave the newer core alone.
    assert os.readlink(f"/proc/{cjs.status()['pid']}/exe") == str(cjs.root / "newer/bin/cjs-core")
    shared.release()
    assert cjs.output(running) == "carried on\n"
    assert shared.starts(running) == [cluster.name]
    assert cjs.log().count("started as process") == 2


def test_a_command_with_no_core_beside_it_stops_none(cjs, newer):
    pid = cjs.status()["pid"]
    (cjs.root / "newer/bin/cjs-core").unlink()
    cjs.run("qstat", env=newer)
    assert cjs.status()["pid"] == pid
