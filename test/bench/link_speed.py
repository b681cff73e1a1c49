"""The link's pieces against rsync over ssh, login included, and how long a quick request waits meanwhile.

cmake --build build --target link_speed && /usr/bin/python3 test/bench/link_speed.py [BUILD_DIRECTORY]
"""

import filecmp
import os
import queue
import shlex
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from clusters import Lab  # noqa: E402

PROGRAM = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve() / "test/link_speed"
# A name, the file's bytes, the line's bytes per second, its round trip in seconds, and how many runs.
LINES = [
    ("loopback", 10**9, None, 0, 5),
    ("10 MB/s, 100 ms", 10**8, 10e6, 0.1, 1),
    ("0.34 MB/s, 50 ms", 5 * 10**6, 0.34e6, 0.05, 1),
]


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def carry(source, sink, rate, delay):
    """One direction of a line with unbounded buffers, which is the worst case for a request behind a transfer."""
    arrivals = queue.Queue()

    def deliver():
        while arrival := arrivals.get():
            time.sleep(max(0, arrival[0] - time.monotonic()))
            sink.sendall(arrival[1])
        sink.shutdown(socket.SHUT_WR)

    in_background(deliver)
    free = 0
    while data := source.recv(int(rate / 200)):
        free = max(free, time.monotonic()) + len(data) / rate
        arrivals.put((free + delay, data))
    arrivals.put(None)


def slow_line(cluster, rate, round_trip):
    """Returns a port at the cluster's address that leads to its sshd."""
    listener = socket.create_server((cluster.address, 0))

    def serve():
        while True:
            ends = [listener.accept()[0], socket.create_connection((cluster.address, cluster.port))]
            for source, sink in (ends, ends[::-1]):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_background(carry, source, sink, rate, round_trip / 2)

    in_background(serve)
    port = listener.getsockname()[1]
    with open(cluster.known_hosts, "a") as known_hosts:
        known_hosts.write(f"[{cluster.address}]:{port} {(cluster.root / 'host_key.pub').read_text()}")
    return port


def timed(command, source, target, env):
    start = time.monotonic()
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, env=env).stdout
    seconds = time.monotonic() - start
    assert filecmp.cmp(source, target, shallow=False)
    target.unlink()
    return seconds, output


def main():
    threading.excepthook = lambda _: None  # a line's threads end with a reset connection
    with Lab() as lab:
        cluster = lab.start("host", "far")
        source, target = cluster.home / "source", cluster.home / "target"
        env = os.environ | {"HOME": str(lab.root), "CJS_HOME": str(lab.root / "state"), "SSH_AUTH_SOCK": ""}
        far = f"{cluster.user}@{cluster.address}"
        for name, size, rate, round_trip, runs in LINES:
            source.write_bytes(os.urandom(10**6) * (size // 10**6))
            port = slow_line(cluster, rate, round_trip) if rate else cluster.port
            ssh = shlex.join([*cluster.ssh_command()[:-2], f"-p{port}"])
            for way, ends in (("up", [source, f"{far}:{target}"]), ("down", [f"{far}:{source}", target])):
                ours = [PROGRAM, way, source, target, size, f"{far}:{port}", cluster.identity_file, cluster.known_hosts]
                results = []
                for _ in range(runs):
                    theirs, _ = timed(["rsync", "-e", ssh, *ends], source, target, env)
                    seconds, waits = timed(ours, source, target, env)
                    results.append((theirs / seconds, size / seconds / 1e6, *map(int, waits.split())))
                ratio, speed, median, longest = (statistics.median(column) for column in zip(*results, strict=True))
                waits = f"quick requests wait {median} ms, at most {longest} ms"
                print(f"{name}, {way}: {speed:.2f} MB/s, {ratio:.2f} of rsync; {waits}", flush=True)


if __name__ == "__main__":
    main()
