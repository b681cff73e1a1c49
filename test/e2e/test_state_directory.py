"""A state directory that is backed up, restored, moved or copied, and a core that loses its socket."""

import contextlib
import os
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from clusters import Desk, wait_until
from test_race import queued_everywhere


def copy_state(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("socket"), dirs_exist_ok=True)


@pytest.fixture
def second(cjs, lab):
    """The same user on another machine."""
    desk = Desk(lab.new_directory("second"))
    yield desk
    desk.close()


def test_after_stop_the_database_files_alone_are_a_whole_backup(cjs, tmp_path):
    cjs.wait(cjs.submit("true"))
    cjs.run("cjs", "stop")
    assert not any(log.stat().st_size for log in cjs.state.glob("*-wal"))
    with contextlib.closing(sqlite3.connect(shutil.copy(cjs.state / "jobs.db", tmp_path))) as backup:
        assert backup.execute("SELECT count(*) FROM jobs").fetchone() == (1,)


def test_a_moved_directory_carries_on(cjs, cluster, shared):
    cjs.configure(cluster.entry(max_queued=1))
    cluster.occupy()
    jobs = [cjs.submit(shared.record_start() + "echo ran") for _ in range(2)]
    queued_everywhere(cjs, jobs[0], [cluster])
    queue = cluster.queue()
    cjs.run("cjs", "stop")
    copy_state(cjs.state, cjs.root / "moved")
    shutil.rmtree(cjs.state)
    cjs.env["CJS_HOME"] = str(cjs.root / "moved")
    cjs.wait(jobs[1], "Q")
    assert cluster.queue() == queue
    cluster.free()
    assert [cjs.output(job) for job in jobs] == ["ran\n"] * 2 and len(shared.starts()) == 2


def test_a_restored_job_stays_held_when_its_spool_is_no_longer_configured(cjs, cluster, shared):
    cjs.configure(cluster)
    job = cjs.submit(shared.record_start(), "-a", time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + 5)))
    cjs.run("cjs", "stop")
    copy_state(cjs.state, cjs.root / "backup")
    cjs.wait(job)
    cjs.run("cjs", "stop")
    cjs.env["CJS_HOME"] = str(cjs.root / "backup")
    cjs.configure(cluster.entry(spool="~/another"))
    assert cjs.output(cjs.submit("echo new")) == "new\n"
    assert "may already have run" in cjs.job(job)["comment"] and len(shared.starts()) == 1
    cjs.run("qdel", job)


def test_two_copies_of_a_directory_leave_each_other_alone(cjs, second, cluster, shared):
    for desk in (cjs, second):
        desk.configure(cluster)
    cjs.wait(cjs.submit("true"))
    cjs.run("cjs", "stop")
    copy_state(cjs.state, second.state)
    script = shared.record_start() + shared.await_release("$WHO") + "echo $WHO"
    first = cjs.submit(script, "-v", "WHO=first")
    cjs.wait(first, "R")
    other = second.submit(script, "-v", "WHO=second")
    second.wait(other, "R")
    shared.release("second")
    assert second.output(other) == "second\n"
    second.run("cjs", "stop")
    shared.release("first")
    assert cjs.output(first) == "first\n" and len(shared.starts()) == 2


@pytest.mark.parametrize("files", ["*", "jobs.db"])
def test_a_restored_directory_repeats_nothing_and_removes_nothing(cjs, cluster, shared, files):
    cjs.configure(cluster.entry(max_queued=1))
    cluster.occupy()
    old = [cjs.submit(shared.record_start()) for _ in range(2)]
    queued_everywhere(cjs, old[0], [cluster])
    cjs.run("cjs", "stop")
    copy_state(cjs.state, cjs.root / "backup")
    cluster.free()
    for job in old:
        cjs.wait(job)
    uncollected = cjs.submit(shared.await_release() + 'echo only copy >"$PBS_O_WORKDIR/result"')
    cjs.wait(uncollected, "R")
    cjs.run("cjs", "stop")
    shared.release()
    cluster.wait_queue(0)

    for path in (cjs.root / "backup").glob(files):
        shutil.copy(path, cjs.state)
    assert cjs.output(cjs.submit("echo new")) == "new\n"
    for job in old:
        held = cjs.job(job)
        assert held["job_state"] == "H" and "may already have run" in held["comment"]
    assert len(shared.starts()) == 2
    assert cluster.find(cluster.spool, "-name result")
    wait_until(lambda: "did not make: 1" in cjs.run("cjs", "status").stdout)
    cjs.run("qrls", old[1])
    assert cjs.wait(old[1])["Exit_status"] == 0 and len(shared.starts()) == 3


def test_a_core_whose_socket_is_removed_can_still_be_reached_and_stopped(cjs):
    pid = cjs.status()["pid"]
    (cjs.state / "socket").unlink()
    assert cjs.status()["pid"] == pid
    (cjs.state / "socket").unlink()
    cjs.run("cjs", "stop")
    wait_until(lambda: not Path(f"/proc/{pid}/cwd").exists(), "the core to end")


def test_where_each_login_node_has_its_own_locks_a_second_core_says_where_the_first_is(cjs, make_cluster):
    node = make_cluster(visible=[cjs.root])
    at_node = cjs.shell_on(node, cjs.work, CJS_HOME=cjs.state)
    at_node("qstat")
    # A lock on another inode is as good as one that this machine cannot see.
    os.replace(shutil.copy(cjs.state / "lock", cjs.state / "unlocked"), cjs.state / "lock")
    (cjs.state / "socket").unlink()
    (cjs.state / "socket").touch()
    refused = cjs.run("qstat", check=False)
    assert refused.returncode != 0 and f"runs on {node.name}" in refused.stderr
