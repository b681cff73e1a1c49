"""A job's files, out to a cluster that cannot see them and home again."""

import hashlib
import os
import random
import signal

import pytest
from clusters import paths_in, wait_until

ENTER = 'cd "$PBS_O_WORKDIR" || exit\n'


def link_bytes(cjs, direction):
    return sum(cluster[f"bytes_{direction}"] for cluster in cjs.status()["clusters"].values())


def test_any_file_goes_out_and_comes_home(cjs, far):
    odd = os.fsdecode(b"-a 'b'\n\xff$(c)")
    big = random.Random(1).randbytes(600_000)
    cjs.write(odd, "odd")
    cjs.write("bin/tool", "#!/bin/sh\necho ran\n", 0o750)
    cjs.write("big", big)
    cjs.write("left-out.tmp", "")
    cjs.write(".cjsignore", "*.tmp\r\n")
    (cjs.work / "empty").mkdir()
    (cjs.work / "link").symlink_to("bin/tool")
    job = cjs.submit(ENTER + "./link; mkdir .copy; cp -a ./* .copy; mv .copy copy; echo shut >shut; chmod 0 shut")
    assert cjs.output(job) == "ran\n"
    copy = cjs.work / "copy"
    assert sorted(os.listdir(copy)) == [odd, "big", "bin", "empty", "link"]
    assert ((copy / odd).read_text(), (copy / "big").read_bytes()) == ("odd", big)
    assert (copy / "bin/tool").stat().st_mode & 0o777 == 0o750
    assert os.readlink(copy / "link") == "bin/tool"
    assert (cjs.work / "shut").read_text() == "shut\n"

    before = link_bytes(cjs, "sent")
    cjs.wait(cjs.submit("true"))
    assert link_bytes(cjs, "sent") - before < len(big) / 2


def test_an_edit_at_home_survives_and_nothing_is_written_outside(cjs, far, shared):
    cjs.write("notes", "old\n")
    (cjs.home / "elsewhere").mkdir()
    (cjs.work / "link").symlink_to(cjs.home / "elsewhere")
    changes = "echo job >notes; echo up >$(dirname $PWD)/x; rm link; mkdir link; echo through >link/y; exit 3"
    job = cjs.submit(ENTER + shared.record_start() + shared.await_release() + changes)
    wait_until(shared.starts, "the job to start")
    cjs.write("notes", "mine\n")
    shared.release()
    attributes = cjs.wait(job)
    assert attributes["Exit_status"] == 3
    assert [(cjs.work / name).read_text() for name in ("notes", f"notes.{job}")] == ["mine\n", "job\n"]
    assert f"notes.{job}" in str(attributes)
    assert not (cjs.home / "x").exists() and not os.listdir(cjs.home / "elsewhere")
    assert [path.name for path in (cjs.work / f"outside.{job}").rglob("[xy]")] == ["x"]
    assert (cjs.work / "link/y").read_text() == "through\n"


def test_the_home_directory_is_not_copied(cjs, far):
    for name in ("named", "diary"):
        (cjs.home / name).write_text("text\n")
    assert cjs.output(cjs.submit(ENTER + "ls -A; cat named", cwd=cjs.home)) == "named\ntext\n"


def test_a_directory_too_large_is_refused_at_the_prompt(cjs, far):
    cjs.configure(far, max_input_bytes="1MB")
    cjs.write("data", bytes(2_000_000))
    refused = cjs.run("qsub", input="true", check=False)
    assert refused.returncode != 0 and "2.0 MB" in refused.stderr and ".cjsignore" in refused.stderr
    assert not cjs.jobs()


def test_shared_paths_are_used_in_place(cjs, far, shared):
    cjs.configure(far.entry(shared_paths=[str(shared.path)]))
    assert cjs.output(cjs.submit(ENTER + "pwd", cwd=shared.path)) == f"{shared.path}\n"


def test_staging_between_home_and_two_clusters(cjs, far, borrow):
    (other,) = borrow("host", ["host2"])
    cjs.configure(far, other)
    (cjs.home / "one").write_text("one\n")
    other.run("echo two >two")
    job = cjs.submit(
        ENTER + "cat a two >b; cp b c",
        *("-q", f"@{far.name}"),
        *("-W", f"stagein=a@localhost:{cjs.home}/one,{other.name}:{other.home}/two"),
        *("-W", f"stageout=b@localhost:{cjs.home}/both,c@{other.name}:{other.home}/new/both"),
    )
    assert cjs.wait(job)["Stageout_status"] == 1
    assert (cjs.home / "both").read_text() == other.run("cat new/both") == "one\ntwo\n"
    assert not any((cjs.work / name).exists() for name in ("a", "b", "c", "two"))


def test_a_missing_stage_in_file_is_named(cjs, far):
    job = cjs.submit("true", "-W", f"stagein=a@localhost:{cjs.home}/missing")
    assert f"{cjs.home}/missing: No such file" in cjs.output(job, "e")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["core", "link"])
def test_large_transfers_resume(cjs, far, fault):
    data = random.Random(2).randbytes(100_000_000)
    cjs.write("in", data)
    job = cjs.submit(ENTER + "cp in out")
    for direction, directory, pattern in (("sent", far.home, "cache/part/*"), ("received", cjs.work, ".cjs-part-*")):
        pid = cjs.status()["pid"]
        while not (done := max([0] + [path.stat().st_size for path in paths_in(directory, f"**/{pattern}")])) > 30e6:
            assert not (cjs.work / "out").exists()
        if fault == "core":
            os.kill(pid, signal.SIGKILL)
            before = 0
        else:
            far.stop_sshd()
            before = link_bytes(cjs, direction)
            far.start_sshd()
        wait_until(lambda: cjs.job(job)["job_state"] in ("RF" if direction == "sent" else "F"), "it")  # noqa: B023
        assert link_bytes(cjs, direction) - before < len(data) - done + 5e6
    assert hashlib.sha256((cjs.work / "out").read_bytes()).digest() == hashlib.sha256(data).digest()
