"""Pipelines on eight loopback sshd hosts that can log in to each other, with segments that sleep.

Usage: pipelines.py [TIMELINE.svg], where the picture is of the run that rebalances.
"""

import contextlib
import itertools
import json
import os
import re
import sys
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from clusters import Desk, Lab

ITEM_BYTES = 100_000
EQUAL_SECONDS = 1.0
UNIT_SECONDS = 0.5


def write(desk, name, items, costs, hosts):
    for item in range(items):
        desk.write(f"{name}/in/{item:03}", os.urandom(ITEM_BYTES))
    segments = [
        {"name": f"segment {index}", "run": f'sleep {cost}; cp "$IN" "$OUT"', "hosts": its}
        for index, (cost, its) in enumerate(zip(costs, hosts, strict=True), 1)
    ]
    return desk.write(f"{name}/p.yaml", yaml.safe_dump({"input": "in", "output": "out", "segments": segments}))


def run(desk, *files):
    """Runs them side by side, checks their results, and returns their statuses."""
    numbers = [desk.run("cjs", "pipeline", "run", file).stdout.strip() for file in files]
    for number, file in zip(numbers, files, strict=True):
        desk.run("cjs", "pipeline", "wait", number, timeout=None)
        desk.run("diff", "-r", file.with_name("in"), file.with_name("out"))
    return [json.loads(desk.run("cjs", "pipeline", "status", "--json", number).stdout) for number in numbers]


def seconds(status):
    return status["seconds_to_last_result"]


def equal_segments(desk):
    def pipeline(name, items):
        return write(desk, name, items, [EQUAL_SECONDS] * 4, [1] * 4)

    # As a user would: a few items first, then a plan from what they took.
    run(desk, pipeline("one", 3))
    desk.run("rm", "-r", "one/out")
    items = 16
    file = pipeline("one", items)
    planned = float(re.search(r"items: ([\d.]+) s", desk.run("cjs", "pipeline", "plan", file).stdout)[1])
    (one,) = run(desk, file)
    share = one["items_per_second"] * EQUAL_SECONDS
    whole = (items + 3) * EQUAL_SECONDS / seconds(one)
    text = f"{whole:.1%} over the whole run, start-up included; {share:.1%} from first result to last"
    yield "four equal segments: share of the ideal rate", text, "90%", min(whole, share) >= 0.9
    error = abs(planned / seconds(one) - 1)
    text = f"{planned:.1f} s planned, {seconds(one):.1f} s measured: {error:.1%}"
    yield "error of `plan`, from a run of three items", text, "10%", error <= 0.1
    both = max(map(seconds, run(desk, pipeline("left", items), pipeline("right", items))))
    gain = 2 * seconds(one) / both
    yield "two pipelines side by side", f"{gain:.2f} times one", "1.8 times", gain >= 1.8


def rebalancing(desk, pcs):
    shares = [1, 4, 1, 2]
    costs = [share * UNIT_SECONDS for share in shares]
    names = (pc.name for pc in pcs)
    (fixed,) = run(desk, write(desk, "fixed", 36, costs, [list(itertools.islice(names, share)) for share in shares]))
    (moving,) = run(desk, write(desk, "moving", 36, costs, [2] * 4))
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text(desk.run("cjs", "pipeline", "timeline", moving["id"]).stdout)
    excess = seconds(moving) / seconds(fixed) - 1
    text = f"{seconds(moving):.1f} s against {seconds(fixed):.1f} s: {excess:+.1%}"
    yield "costs 1:4:1:2 from an even start, against the best fixed split", text, "+15%", excess <= 0.15


def main():
    with Lab() as lab, contextlib.closing(Desk(lab.new_directory("user"))) as desk:
        pcs = lab.start_many("host", [f"pc{number}" for number in range(1, 9)])
        for one, other in itertools.permutations(pcs, 2):
            one.allow_login_to(other)
        desk.configure(*(pc.entry(pool="lab", poll="60s", slots=1) for pc in pcs))
        print("| what | measured | target | met |\n| --- | --- | --- | --- |", flush=True)
        all_met = True
        for *cells, met in itertools.chain(equal_segments(desk), rebalancing(desk, pcs)):
            print(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


sys.exit(main())
