"""What an environment costs a job, once it has been built. It needs uv and PyPI."""

import os
import shutil
import statistics
import time

from .bench import Row, milliseconds


def second_job(bench):
    (cluster,) = bench.slurm(1)
    runs = bench.size(15, 2)
    with bench.user(cluster) as desk:
        desk.env |= {name: value for name, value in os.environ.items() if "CERT" in name}
        uv = shutil.which("uv") or "uv"
        desk.env["PATH"] += f":{os.path.dirname(uv)}"
        desk.run(uv, "venv", "-q", "--python", "/usr/bin/python3", "../venv")
        packages = bench.size("numpy scipy pandas matplotlib", "numpy").split()
        desk.run(uv, "pip", "install", "-q", "--python", "../venv/bin/python", *packages, timeout=None)
        files = sum(len(names) for _, _, names in os.walk(desk.home / "venv"))

        def job(script):
            """Its time from qsub to its end, and the bytes that were sent for it."""
            before, began = desk.status()["clusters"][cluster.name]["bytes_sent"], time.monotonic()
            desk.run("qsub", "-W", "block=true", "-o", "/dev/null", "-e", "/dev/null", input=script, timeout=None)
            return time.monotonic() - began, desk.status()["clusters"][cluster.name]["bytes_sent"] - before

        scripts = "source ~/venv/bin/activate && python -S -c pass\n", "/usr/bin/python3 -S -c pass\n"
        first_seconds, first_bytes = job(scripts[0])
        pairs = [[job(script) for script in scripts] for _ in range(runs)]
    (seconds, sent), (plain_seconds, plain_sent) = (
        [statistics.median(values) for values in zip(*jobs, strict=True)] for jobs in zip(*pairs, strict=True)
    )
    yield Row(
        f"a second job with a venv of {files:,} files, from `qsub` to its end",
        f"{milliseconds(seconds)}; the first {first_seconds:.1f} s",
        f"with none: {milliseconds(plain_seconds)}",
        "under 1 s more",
        seconds < plain_seconds + 1,
    )
    yield Row(
        "what is sent for it",
        f"{sent / 1000:,.0f} kB; for the first {first_bytes / 10**6:,.0f} MB",
        f"with none: {plain_sent / 1000:,.0f} kB",
        "none of the venv",
        sent < plain_sent + 100_000,
    )
