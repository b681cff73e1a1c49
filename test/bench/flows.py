"""An intermediate file by each route, over the links of the GridRPC sequencing study.

    /usr/bin/python3 test/bench/flows.py [routes] [large] [faults]

Two clusters and the user are network namespaces, all inside one that this program makes for itself. `tc tbf` allows
82 MB/s between the clusters, and 0.34 MB/s between each of them and the user. Times are from the first step's last
line to the second's first. `routes` takes about ten minutes, nearly all of it waiting for the user's link.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from clusters import Desk, Lab, wait_until  # noqa: E402

BETWEEN_CLUSTERS = 82e6
TO_USER = 0.34e6
LIMIT_SECONDS = 1800
NOTES = {
    "same cluster": "already on",
    "file system": "shared file system",
    "push": "pushed",
    "pull": "pulled",
    "through the core": "streamed",
}


def sh(script):
    subprocess.run(["sh", "-ec", script], check=True)


def shape(device, address, rate):
    sh(f"ip address add {address}/24 dev {device}; ip link set {device} up; ip link set lo up")
    sh(f"tc qdisc add dev {device} root tbf rate {rate:.0f}bps burst {max(rate / 100, 5000):.0f} latency 200ms")


@contextlib.contextmanager
def inside(keeper):
    """What is started meanwhile is in the keeper's network namespace."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/self/ns/net") as ours, open(f"/proc/{keeper.pid}/ns/net") as theirs:
        assert setns(theirs.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(ours.fileno(), 0) == 0


def user_link_bytes():
    rows = [line.split() for line in Path("/proc/self/net/dev").read_text().splitlines()]
    return sum(int(row[1]) + int(row[9]) for row in rows if row[0].startswith("user"))


class Study:
    def __init__(self, lab):
        self.lab = lab
        # Each ends when we do, as its input closes.
        self.keepers = [
            subprocess.Popen(
                ["unshare", "--net", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            for _ in range(2)
        ]
        for keeper in self.keepers:
            keeper.stdout.readline()
        sh(f"ip link add peer netns {self.keepers[0].pid} type veth peer name peer netns {self.keepers[1].pid}")
        self.alpha, self.beta = self.start_cluster("alpha", 1), self.start_cluster("beta", 2)
        self.alpha.allow_login_to(self.beta)
        self.beta.allow_login_to(self.alpha)

    def start_cluster(self, name, number):
        keeper = self.keepers[number - 1]
        sh(f"ip link add user{number} type veth peer name home netns {keeper.pid}")
        shape(f"user{number}", f"10.0.{number}.1", TO_USER)
        addresses = [f"10.0.{number}.2", f"10.1.0.{number}"]
        with inside(keeper):
            shape("home", addresses[0], TO_USER)
            shape("peer", addresses[1], BETWEEN_CLUSTERS)
            cluster = self.lab.start("host", name, sshd_config=[f"ListenAddress {each}:22022" for each in addresses])
        key = cluster.known_hosts.read_text().split(" ", 1)[1]
        cluster.known_hosts.write_text("".join(f"[{each}]:22022 {key}" for each in addresses))
        cluster.settings["ssh"] = f"{cluster.user}@{addresses[0]}:22022"
        return cluster

    @contextlib.contextmanager
    def user(self, route, size):
        """A new one each time, who has learnt nothing of the routes."""
        desk = Desk(self.lab.new_directory("user"))
        mounts = {"lustre": str(self.lab.shared)} if route == "file system" else None
        desk.configure(
            self.alpha.entry(filesystems=mounts, peers={"beta": "10.1.0.2:22022" if route == "push" else ""}),
            self.beta.entry(filesystems=mounts, peers={"alpha": "10.1.0.1:22022" if route == "pull" else ""}),
        )
        enter = 'cd "$PBS_O_WORKDIR" || exit\n'
        desk.write("make.sh", f"{enter}head -c {size} /dev/urandom >field\necho $(cksum <field; date +%s.%N) >made")
        desk.write("read.sh", f"began=$(date +%s.%N)\n{enter}echo $(cksum <field) $began >read")
        reader = "@alpha" if route == "same cluster" else "@beta"
        steps = [
            {"name": "make", "script": "make.sh", "queue": "@alpha", "out": ["field"]},
            {"name": "read", "script": "read.sh", "queue": reader, "in": ["field"]},
        ]
        desk.write("flow.yaml", yaml.safe_dump({"steps": steps}))
        try:
            desk.run("cjs", "login")
            yield desk
        finally:
            desk.close()
            for cluster in (self.alpha, self.beta):
                cluster.run("rm -rf .cjs")

    def gap(self, desk):
        made, read = ((desk.work / name).read_text().split() for name in ("made", "read"))
        assert made[:2] == read[:2], "the file was damaged"
        return float(read[2]) - float(made[2])

    def move(self, route, size):
        with self.user(route, size) as desk:
            before = user_link_bytes()
            if route == "home and out again":
                first = desk.run("qsub", "-q", "@alpha", "make.sh").stdout.strip()
                after = ["-W", f"depend=afterok:{first}", "-W", "block=true"]
                desk.run("qsub", "-q", "@beta", *after, "read.sh", timeout=LIMIT_SECONDS)
            else:
                assert (
                    NOTES[route] in desk.run("cjs", "flow", "run", "flow.yaml", "--wait", timeout=LIMIT_SECONDS).stderr
                )
            seconds = self.gap(desk)
            crossed = (user_link_bytes() - before) / 1e6
        print(f"{size / 1e6:5.0f} MB  {route:20} {seconds:7.2f} s  {crossed:7.2f} MB on the user's links", flush=True)
        return seconds

    def routes(self):
        for size in (10**7, 5 * 10**7):
            seconds = {route: self.move(route, size) for route in [*NOTES, "home and out again"]}
            print(f"pushed: {seconds['home and out again'] / seconds['push']:.0f} times sooner than through home")

    def large(self):
        self.alpha.run("head -c 1000000000 /dev/urandom >large; sync")
        with inside(self.keepers[0]):
            began = time.time()
            subprocess.run(self.alpha.machine.shell(), input=b"scp -q -P 22022 large 10.1.0.2:", check=True)
            scp = time.time() - began
        for cluster in (self.alpha, self.beta):
            cluster.run("rm large")
        with ThreadPoolExecutor() as watcher:
            crossing = watcher.submit(self.seconds_to_cross, 10**9)
            ours = self.move("push", 10**9)
        print(f"scp: {scp:.2f} s; from step to step is {scp / ours:.2f} of its rate")
        print(f"the crossing alone: {crossing.result():.2f} s, {scp / crossing.result():.2f} of its rate", flush=True)

    def seconds_to_cross(self, size):
        """From the first packet of the first login between the clusters to the file's last."""
        before = self.peer_bytes()
        wait_until(lambda: self.peer_bytes() > before + 1000, "the login")
        began = time.time()
        seen = 0
        while (crossed := self.peer_bytes() - before) < size or crossed > seen + 10**4:
            assert time.time() < began + LIMIT_SECONDS, "the file did not cross"
            seen = crossed
            time.sleep(0.05)
        return time.time() - began

    def faults(self):
        size = 5 * 10**8
        for fault in ("the core", "the login between the clusters"):
            with self.user("push", size) as desk:
                desk.run("cjs", "flow", "run", "flow.yaml")
                before = self.peer_bytes()
                wait_until(lambda: self.peer_bytes() - before > size / 2, "half the file")  # noqa: B023
                if fault == "the core":
                    desk.kill_core()
                else:
                    self.alpha.run(
                        " ".join(["kill -9", *(str(p.pid) for p in self.alpha.processes() if p.name == "ssh")])
                    )
                told = desk.run("cjs", "flow", "status", "1", "--wait", timeout=LIMIT_SECONDS).stderr
                self.gap(desk)
                assert "pushed" in told and len(desk.jobs()) == 2
                print(f"{fault} killed halfway: intact; {(self.peer_bytes() - before) / size:.2f} of its size crossed")

    def peer_bytes(self):
        rows = [line.split() for line in Path(f"/proc/{self.keepers[0].pid}/net/dev").read_text().splitlines()]
        return next(int(row[9]) for row in rows if row[0] == "peer:")


def main():
    if sys.argv[1:2] != ["--inside"]:
        os.execvp(
            "unshare", ["unshare", "--map-root-user", "--net", sys.executable, __file__, "--inside", *sys.argv[1:]]
        )
    with Lab() as lab:
        study = Study(lab)
        parts = {"routes": study.routes, "large": study.large, "faults": study.faults}
        for name in sys.argv[2:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
