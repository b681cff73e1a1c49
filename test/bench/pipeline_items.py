"""Many short items on four loopback sshd hosts of four slots: a pipeline beside GNU parallel.

Usage: pipeline_items.py [ITEMS]
"""

import contextlib
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from clusters import Desk, Lab

ITEMS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
ITEM_BYTES = 10_000
SECONDS = 0.1
SLOTS = 4


def timed(desk, *words, **how):
    began = time.monotonic()
    desk.run(*words, timeout=None, **how)
    return time.monotonic() - began


def pipeline(desk):
    """From a core that has not started, to the last result on disk."""
    segment = {"name": "copy", "run": f'sleep {SECONDS}; cp "$IN" "$OUT"', "hosts": 4}
    desk.write("p.yaml", yaml.safe_dump({"input": "in", "output": "out", "segments": [segment]}))
    seconds = timed(desk, "cjs", "pipeline", "run", "p.yaml", "--wait")
    desk.run("diff", "-r", "in", "out")
    return seconds


def parallel(desk, pcs, shares_logins):
    """With shared logins it is at its quickest: OpenSSH then logs in once for each PC, as cjs does."""
    lines = []
    for pc in pcs:
        lines += [f"Host {pc.name}", f"HostName {pc.address}", f"Port {pc.port}", f"User {pc.user}"]
        lines += [f"IdentityFile {pc.identity_file}", f"UserKnownHostsFile {pc.known_hosts}"]
    if shares_logins:
        lines = ["ControlMaster auto", f"ControlPath {desk.root}/%n", "ControlPersist 5", *lines]
    config = desk.root / "ssh_config"
    config.write_text("\n".join([*lines, ""]))
    ssh = ["ssh", "-F", str(config)]
    if shares_logins:
        for pc in pcs:
            desk.run(*ssh, pc.name, "true")
    logins = ",".join(f"{SLOTS}/{pc.name}" for pc in pcs)
    # Bare names, since one job's clearing up would remove a directory that another has just made.
    names = "".join(f"{item:04}\n" for item in range(ITEMS))
    options = ["--will-cite", "--ssh", shlex.join(ssh), "--sshlogin", logins, "--trc", "{}.out"]
    seconds = timed(desk, "parallel", *options, f"sleep {SECONDS}; cp {{}} {{}}.out", input=names, cwd=desk.work / "in")
    for item in range(ITEMS):
        result = desk.work / f"in/{item:04}.out"
        assert result.read_bytes() == result.with_suffix("").read_bytes()
        result.unlink()
    return seconds


def main():
    if not (shutil.which("parallel") and shutil.which("rsync")):
        sys.exit("this needs GNU parallel and rsync")
    with Lab() as lab, contextlib.closing(Desk(lab.new_directory("user"))) as desk:
        pcs = lab.start_many("host", [f"pc{number}" for number in range(1, 5)])
        desk.configure(*(pc.entry(pool="lab", poll="60s", slots=SLOTS) for pc in pcs))
        for item in range(ITEMS):
            desk.write(f"in/{item:04}", os.urandom(ITEM_BYTES))
        ours = pipeline(desk)
        again = pipeline(desk)
        ideal = ITEMS * SECONDS / (SLOTS * len(pcs))
        print(f"{ITEMS} items of {SECONDS} s, whose sleeping alone takes {ideal:.1f} s. Run again: {again:.2f} s.\n")
        print("| what | cjs | GNU parallel | target | met |\n| --- | --- | --- | --- | --- |", flush=True)
        all_met = True
        for shares_logins, what in ((True, "and ControlMaster"), (False, "alone")):
            theirs = parallel(desk, pcs, shares_logins)
            all_met &= ours <= theirs
            cells = [
                f"`--sshlogin --trc` {what}",
                f"{ours:.1f} s",
                f"{theirs:.1f} s: {theirs / ours:.1f} times as long",
            ]
            print(f"| {' | '.join(cells)} | no slower | {'yes' if ours <= theirs else '**no**'} |", flush=True)
    return 0 if all_met else 1


sys.exit(main())
