"""Crashes at a chosen system call."""

import contextlib
import subprocess

import pytest


@contextlib.contextmanager
def killed_at(pid, call, count):
    """Meanwhile, strace kills the process when it makes that call for the count-th time."""
    inject = ["-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={count}"]
    with subprocess.Popen(
        ["strace", "-f", "-o", "/dev/null", *inject, "-p", str(pid)], stderr=subprocess.PIPE, text=True
    ) as tracer:
        if "attached" not in tracer.stderr.readline():
            pytest.skip("this machine lets no process trace another")
        yield
        tracer.terminate()
