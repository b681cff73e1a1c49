#!/usr/bin/python3
"""Measures `cjs stripe put` against its targets. Each figure is a ratio of two things timed in turn in one run.

usage: test/bench/stripes.py [BYTES [BYTES_PER_SECOND]]      (default: 2 GB and 200 MB/s)

/dev/shm must hold one and a half times BYTES. Under 400 MB, the small run does not fill the buffers.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CJS = Path(os.environ.get("CJS_BIN", HERE.parent.parent / "build/bin")) / "cjs"
SERVER_BYTES_PER_SECOND = 200_000_000


def judge(what, ratio, target):
    print(f"  {what}: {ratio:.2f} (target {target:.2f}, {'met' if ratio >= target else 'MISSED'})")
    return ratio >= target


@contextlib.contextmanager
def throttled(servers, rate=SERVER_BYTES_PER_SECOND):
    """An environment that names so many servers: directories in memory, behind a test double for ssh."""
    ssh = shlex.join([sys.executable, str(HERE / "slow_ssh.py"), str(rate)])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as storage:
        addresses = [f"ssh://localhost{tempfile.mkdtemp(dir=storage)}" for _ in range(servers)]
        yield {**os.environ, "CJS_STRIPE_SSH": ssh, "CJS_STORAGE": "\n".join(addresses)}


def put(size, rate, servers, *options):
    """The seconds and the peak memory of storing a pipe."""
    piece = memoryview(os.urandom(1_000_000))
    with throttled(servers, rate) as environment:
        start = time.perf_counter()
        command = [CJS, "stripe", "put", *options, "-", "result"]
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as run:
            for done in range(0, size, len(piece)):
                run.stdin.write(piece[: size - done])
            peak = int(Path(f"/proc/{run.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        seconds = time.perf_counter() - start
        verified = subprocess.check_output([CJS, "stripe", "verify", "result"], env=environment, text=True)
        if run.returncode != 0 or f" {size} bytes" not in verified:
            sys.exit("the result was not stored")
        return seconds, peak


def main():
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000_000
    rate = int(sys.argv[2]) if len(sys.argv) > 2 else SERVER_BYTES_PER_SECOND
    runs = [[put(size, rate, 1), put(size, rate, 2), put(size, rate, 3, "--parity")] for _ in range(3)]
    (one, _), (two, memory), (parity, _) = (min(column) for column in zip(*runs, strict=True))
    _, small_memory = put(size // 10, rate, 2)
    print(f"stripe put, {size / 1e9:g} GB from a pipe, {rate / 1e6:g} MB/s a server:")
    print(f"  one server {one:.2f} s, two {two:.2f} s, three with parity {parity:.2f} s")
    print(f"  peak memory: {memory / 1e6:.0f} MB, and {small_memory / 1e6:.0f} MB for a tenth as much")
    met = judge("two servers against one", one / two, 1.9)
    met &= judge("memory for a tenth against that for all", small_memory / memory, 0.9)
    print(f"load average: {os.getloadavg()[0]:.1f}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
