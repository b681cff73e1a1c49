#!/usr/bin/python3
"""Measures cjs-matsum against its targets. Each figure is a ratio of two things timed in turn in one run.

usage: test/bench/matsum.py [--build DIR] [cpu] [stripes] [gpu]      (default: cpu stripes)
"""

import argparse
import ctypes
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
SIDE = 16384
SERVER_BYTES_PER_SECOND = 200_000_000


def build(directory, *targets):
    subprocess.run(["cmake", "--build", directory, "--target", *targets], check=True, stdout=sys.stderr)


def judge(what, ratio, target):
    print(f"  {what}: {ratio:.2f} (target {target:.2f}, {'met' if ratio >= target else 'MISSED'})")
    return ratio >= target


def best_seconds(rivals, rounds=15):
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def cpu(directory):
    build(directory, "matsum_cpu_bench")
    library = ctypes.CDLL(str(directory / "test" / "matsum_cpu_bench.so"))
    library.start_workers.restype = ctypes.c_void_p
    random = np.random.default_rng(1)
    a, b = (random.random((SIDE, SIDE), dtype=np.float32) for _ in range(2))
    c = np.zeros_like(a)
    met = True
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        workers = ctypes.c_void_p(library.start_workers(threads))
        arguments = [workers, ctypes.c_size_t(a.size), *(ctypes.c_void_p(x.ctypes.data) for x in (a, b, c))]
        c.fill(0)
        library.our_add(*arguments)
        if not np.array_equal(c, a + b):
            sys.exit("the sum is wrong")
        best = best_seconds(
            {
                "cjs-matsum": lambda arguments=arguments: library.our_add(*arguments),
                "STREAM-style": lambda arguments=arguments: library.stream_add(*arguments),
                "NumPy": lambda: np.add(a, b, out=c),
            }
        )
        library.stop_workers(workers)
        speeds = ", ".join(f"{name} {3 * a.nbytes / seconds / 1e9:.1f} GB/s" for name, seconds in best.items())
        print(f"CPU sum, {SIDE}x{SIDE} float32, {threads} thread(s): {speeds}")
        met &= judge("against NumPy's add", best["NumPy"] / best["cjs-matsum"], 1)
        met &= judge("against the STREAM-style add", best["STREAM-style"] / best["cjs-matsum"], 0.9)
    return met


def throttled_run(directory, size, servers):
    """The seconds and the peak memory of a whole run."""
    ssh = shlex.join([sys.executable, str(HERE / "matsum_slow_ssh.py"), str(SERVER_BYTES_PER_SECOND)])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as storage:
        command = [directory / "bin" / "cjs-matsum", "--size", size, "--type", "float32", "--device", "cpu", "--json"]
        for server in range(servers):
            os.mkdir(f"{storage}/{server}")
            command += ["--server", f"ssh://localhost{storage}/{server}"]
        start = time.perf_counter()
        report = subprocess.check_output(command, env={**os.environ, "CJS_STRIPE_SSH": ssh})
        return time.perf_counter() - start, json.loads(report)["peak_memory_bytes"]


def stripes(directory):
    build(directory, "cjs-matsum")
    runs = [[throttled_run(directory, "25000x20000", servers) for servers in (1, 2)] for _ in range(3)]
    (one, _), (two, memory) = (min(column) for column in zip(*runs, strict=True))
    _, small_memory = throttled_run(directory, "2500x20000", 2)
    print(f"End to end, 2 GB, 200 MB/s a server: one server {one:.2f} s, two {two:.2f} s")
    print(f"  peak memory: {small_memory / 1e6:.0f} MB for 0.2 GB, {memory / 1e6:.0f} MB for 2 GB")
    return judge("two servers against one", one / two, 1.8)


def gpu(directory):
    build(directory, "cjs-matsum", "cjs", "matsum_gpu_bench")
    measured = subprocess.run([directory / "test" / "matsum_gpu_bench"], stdout=subprocess.PIPE)
    if measured.returncode != 0:
        return False
    best = json.loads(measured.stdout)
    moved = 3 * SIDE * SIDE * 4
    print(f"GPU kernel, {SIDE}x{SIDE} float32, {best['gpu']}: {moved / best['kernel'] / 1e9:.0f} GB/s")
    met = judge("against cuBLAS geam", best["geam"] / best["kernel"], 1)
    met &= judge("against the bandwidth of a device-to-device copy", 3 * best["copy"] / (2 * best["kernel"]), 0.9)
    tests = [sys.executable, "-m", "pytest", "-q", HERE.parent / "e2e" / "test_matsum.py"]
    chosen = {"CJS_MATSUM_DEVICE": "gpu", "CJS_BIN": str(directory / "bin")}
    return subprocess.run(tests, env={**os.environ, **chosen}).returncode == 0 and met


def main():
    parts = {"cpu": cpu, "stripes": stripes, "gpu": gpu}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("parts", nargs="*", default=["cpu", "stripes"])
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error("the parts are " + ", ".join(parts))
    results = [parts[name](options.build.resolve()) for name in options.parts]
    print(f"load average: {os.getloadavg()[0]:.1f}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
