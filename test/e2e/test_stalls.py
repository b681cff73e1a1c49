"""What hangs holds up no grant and no qstat."""

import contextlib
import fcntl
import signal
import subprocess

from clusters import wait_until
from test_race import holder_of, queued_everywhere


@contextlib.contextmanager
def hanging(path):
    """Whoever opens a leased file blocks in the kernel, as on a disk that hangs."""
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK


def test_a_grant_passes_a_hung_sendmail_upload_and_disk(cjs, clusters, shared):
    mailing = cjs.root / "mailing"
    script = f"#!/bin/sh\necho >{mailing}\nwhile [ -e {mailing} ]; do sleep 0.1; done\n"
    cjs.configure(*clusters, sendmail=str(cjs.write("../sendmail", script, 0o755)))
    cjs.wait(cjs.submit("true", "-m", "b"))
    wait_until(mailing.exists)

    for cluster in clusters:
        cluster.occupy()
    job = cjs.submit(shared.record_start())
    holder = holder_of(queued_everywhere(cjs, job, clusters))
    winner, stuck = (cluster for cluster in clusters if cluster.name != holder)
    stuck.put_in_front("tar", f"echo >~/uploading; {shared.await_release()}")
    cjs.submit("true", "-q", f"@{stuck.name}")
    wait_until(lambda: stuck.find("~", "-maxdepth 1 -name uploading"))

    unreadable = cjs.write("../other/input", "data\n")
    with hanging(unreadable) as is_awaited:
        words = ("qsub", "-q", f"@{winner.name}", "--", "true")
        submitters = [cjs.popen(*words, cwd=unreadable.parent, stdout=subprocess.PIPE) for _ in range(5)]
        wait_until(is_awaited)
        winner.free()
        wait_until(shared.starts)
        assert shared.starts() == [(job, winner.name)]
        cjs.wait(job)
        assert [submitter.poll() for submitter in submitters] == [None] * 5
    others = [submitter.communicate()[0].strip() for submitter in submitters]
    shared.release()
    mailing.unlink()
    stuck.put_in_front("tar", "")
    stuck.run("rm uploading")
    assert [cjs.wait(other)["Exit_status"] for other in others] == [0] * 5
