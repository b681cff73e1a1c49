#!/usr/bin/python3
"""Measures cjs-matsum against its targets. Each figure is a ratio of two things timed in turn in one run.

usage: test/bench/matsum.py [--build DIR] [cpu] [stripes] [gpu]      (default: cpu stripes)
"""

import argparse
import ctypes
import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from stripes import SERVER_BYTES_PER_SECOND, judge, throttled

HERE = Path(__file__).resolve().parent
SIDE = 16384


def build(directory, *targets):
    subprocess.run(["cmake", "--build", directory, "--target", *targets], check=True, stdout=sys.stderr)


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
    with throttled(servers) as environment:
        command = [directory / "bin" / "cjs-matsum", "--size", size, "--type", "float32", "--device", "cpu", "--json"]
        start = time.perf_counter()
        report = subprocess.check_output(command, env=environment)
        return time.perf_counter() - start, json.loads(report)["peak_memory_bytes"]


def stripes(directory):
    build(directory, "cjs-matsum")
    runs = [[throttled_run(directory, "25000x20000", servers) for servers in (1, 2)] for _ in range(3)]
    (one, _), (two, memory) = (min(column) for column in zip(*runs, strict=True))
    _, small_memory = throttled_run(directory, "2500x20000", 2)
    print(
        f"End to end, 2 GB, {SERVER_BYTES_PER_SECOND // 10**6} MB/s a server: one server {one:.2f} s, two {two:.2f} s"
    )
    print(f"  peak memory: {small_memory / 1e6:.0f} MB for 0.2 GB, {memory / 1e6:.0f} MB for 2 GB")
    return judge("two servers against one", one / two, 1.8)


def sum_in_memory(directory, *options, before=()):
    """Runs cjs-matsum with two servers that are as fast as any can be."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as a, tempfile.TemporaryDirectory(dir="/dev/shm") as b:
        command = [*before, directory / "bin" / "cjs-matsum", "--server", a, "--server", b, *options]
        subprocess.run(command, check=True, stdout=None if before else subprocess.DEVNULL)


def gpu_is_right(directory):
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "", HERE.parent / "e2e" / "test_matsum.py"]
    chosen = {"CJS_MATSUM_DEVICE": "gpu", "CJS_BIN": str(directory / "bin")}
    if subprocess.run(tests, env={**os.environ, **chosen}).returncode != 0:
        return False
    sanitizer = shutil.which("compute-sanitizer") or sys.exit("compute-sanitizer is not on PATH")
    for tool, element in itertools.product(["memcheck", "initcheck"], ["uint8", "float16", "float32", "complex128"]):
        options = f"--device gpu --size 301x203 --type {element} --tile 7,auto --window 20000".split()
        sum_in_memory(directory, *options, before=[sanitizer, "--tool", tool, "--error-exitcode", "1"])
    return True


def gpu_kernel(directory):
    best = json.loads(subprocess.check_output([directory / "test" / "matsum_gpu_bench"]))
    moved = 3 * SIDE * SIDE * 4
    print(f"GPU kernel, {SIDE}x{SIDE} float32, {best['gpu']}: {moved / best['kernel'] / 1e9:.0f} GB/s")
    met = judge("against cuBLAS geam", best["geam"] / best["kernel"], 1)
    return (
        judge("against the bandwidth of a device-to-device copy", 3 * best["copy"] / (2 * best["kernel"]), 0.9) and met
    )


def whole_command(directory, devices=("cpu", "gpu"), sides=(1024, 8192, 32768)):
    met = True
    for side in sides:
        run = functools.partial(sum_in_memory, directory, "--size", f"{side}x{side}", "--type", "float32", "--device")
        best = best_seconds({device: functools.partial(run, device) for device in (*devices, "auto")}, rounds=3)
        times = ", ".join(f"{device} {seconds:.3f} s" for device, seconds in best.items())
        print(f"The whole command, {side}x{side} float32: {times}")
        met &= judge("auto against the faster device", min(best[device] for device in devices) / best["auto"], 0.9)
    return met


def gpu(directory):
    build(directory, "cjs-matsum", "cjs", "matsum_gpu_bench")
    try:
        sum_in_memory(directory, "--size", "1x1", "--device", "gpu")
        return gpu_is_right(directory) and all([gpu_kernel(directory), whole_command(directory)])
    except subprocess.CalledProcessError as failure:
        print(f"GPU: not measured: {failure}")
        return False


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
