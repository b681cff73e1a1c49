"""What the core takes of this machine, as /proc tells it."""

import contextlib
import os
import re
import statistics
import time
from pathlib import Path


def _status(pid, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cpu_share(pid, seconds):
    """Of one core, over the next seconds."""
    used = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - used) / seconds


def peak_megabytes(pid):
    return _status(pid, "VmHWM") * 1024 / 1e6


def threads(pid):
    """The median over two seconds, which leaves out those that come and go."""
    counts = []
    for _ in range(11):
        time.sleep(0.2)
        counts.append(_status(pid, "Threads"))
    return statistics.median(counts)


def sockets(pid):
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(descriptor).startswith("socket:")
    return count
