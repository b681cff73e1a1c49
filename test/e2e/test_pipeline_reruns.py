"""Running a pipeline again computes what has changed, and leaves what a first run would."""

import collections
import os
import random
import shutil
import subprocess

import pytest
import yaml
from clusters import wait_until
from test_pipeline_items import tree
from test_pipelines import configure, expected, results, segment, start, status, wait, write_pipeline


def counted(shared, name="a"):
    return segment(name, f"echo $CJS_ITEM >>{shared.path}/starts")


def run_again(cjs, shared, *options):
    """Returns the items that were computed, and what the command said."""
    (shared.path / "starts").write_text("")
    done = cjs.run("cjs", "pipeline", "run", "p.yaml", "--wait", *options, timeout=300)
    return sorted((shared.path / "starts").read_text().split()), done.stderr


def test_only_what_is_new_or_changed_is_computed_and_the_users_own_files_are_kept(cjs, shared):
    cjs.write("tool", "1")
    write_pipeline(cjs, ["same", "touched", "edited", "lost", "annotated", "gone"], counted(shared))
    run_again(cjs, shared)
    old = (cjs.work / "p-in/edited").stat()
    cjs.write("p-in/edited", "EDITED\n")
    os.utime(cjs.work / "p-in/edited", ns=(old.st_atime_ns, old.st_mtime_ns))
    cjs.write("p-in/touched", "touched\n")
    cjs.write("p-in/new", "new\n")
    cjs.write("p-out/annotated", "mine")
    for name in ("p-out/lost", "p-in/gone"):
        (cjs.work / name).unlink()
    cjs.write("run.log", "a log")
    cjs.write("timeline.svg", cjs.run("cjs", "pipeline", "timeline", "1").stdout)
    write_pipeline(cjs, [], counted(shared), tries=2)

    assert cjs.run("cjs", "pipeline", "run", "-n", "p.yaml").stdout.splitlines() == [
        "new: it has no result yet",
        "edited: its input has changed",
        "annotated: its result was removed or edited",
        "lost: its result was removed or edited",
    ]
    computed, said = run_again(cjs, shared)
    assert computed == ["annotated", "edited", "lost", "new"] and "4 of 4 delivered" in said
    assert results(cjs) == expected(["same", "touched", "lost", "gone", "new"], "a") | {
        "edited": "EDITED\na\n",
        "annotated": "mine",
        "annotated.pipeline2": "annotated\na\n",
    }
    assert run_again(cjs, shared, "--prune")[0] == [] and "gone" not in results(cjs)
    assert (cjs.state / "replaced/pipeline2/edited").read_text() == "edited\na\n"
    assert (cjs.state / "replaced/pipeline3/gone").read_text() == "gone\na\n"

    before = results(cjs)
    assert len(run_again(cjs, shared, "--force")[0]) == 6 and results(cjs) == before
    cjs.write("tool", "2")
    assert "Changed: tool" in cjs.run("cjs", "pipeline", "run", "-n", "p.yaml").stderr


def test_a_run_that_is_under_way_is_not_started_twice_and_a_touched_file_is_not_computed_again(cjs, shared):
    run = start(cjs, ["x"], counted(shared), watch=True, settle="0s")
    wait_until(lambda: status(cjs, run)["delivered"] == 1)
    assert "still under way as pipeline 1" in cjs.run("cjs", "pipeline", "run", "p.yaml", check=False).stderr
    (cjs.work / "p-in/x").touch()
    wait_until(lambda: status(cjs, run)["unchanged"] == 1)
    assert (shared.path / "starts").read_text() == "x\n"


# Each takes a file or a directory, and mixes in a file of the code.
BODY = '{ if [ -d "$IN" ]; then (cd "$IN"; grep -r "" . | LC_ALL=C sort); else cat "$IN"; fi; cat tool%d; }'
SHAPES = [
    '%s >"$OUT"',
    '%s >"$OUT.x"',
    '%s >tmp; mkdir "$OUT"; cp tmp "$OUT/$(cksum <tmp | cut -c1-4)"',
    '%s >"$OUT"; cp "$OUT" "$OUT.$(cksum <"$OUT" | cut -c1-2)"',
    '%s >"$OUT.1"; echo two >"$OUT.2"',
    '[ -d "$IN" ] || echo edit >>"$IN"; %s >>"$OUT"',
]


def run_plainly(work, bodies, items, scratch):
    """The reference: each item through each command, by the rules in docs/pipelines.md, with nothing of cjs."""
    output = scratch / "out"
    output.mkdir(parents=True)
    for item in items:
        given, name = scratch / item / "0", item
        given.mkdir(parents=True)
        subprocess.run(["cp", "-R", work / "in" / item, given], check=True)
        for index, body in enumerate(bodies):
            made = scratch / item / str(index + 1)
            made.mkdir()
            code = shutil.copytree(work, scratch / item / f"code{index}", ignore=shutil.ignore_patterns("in", "out"))
            beside = [path for path in given.iterdir() if name and path.name != name]
            paths = {"IN": str(given / name), "OUT": str(made / (name or item))}
            subprocess.run(["bash", "-ec", body], cwd=code, env=os.environ | paths, check=True)
            names = os.listdir(made)
            name = (name or item) if (name or item) in names else names[0] if len(names) == 1 else ""
            for path in beside:
                if path.name not in names:
                    path.rename(made / path.name)
            given = made
        shutil.copytree(given, output, dirs_exist_ok=True)
    return tree(output)


class RandomPipeline:
    def __init__(self, cjs, shared, seed):
        self.cjs, self.faults, self.choose = cjs, shared.path, random.Random(seed)
        self.bodies = [self.new_body(index) for index in range(self.choose.randint(1, 3))]
        self.done = {}  # what each item's result was made from
        for index in range(3):
            cjs.write(f"tool{index}", "0\n")
        for _ in range(4):
            self.write_item()

    def new_body(self, index):
        return self.choose.choice(SHAPES) % (BODY % index)

    def items(self):
        return sorted(os.listdir(self.cjs.work / "in"))

    def state_of(self, item):
        path = self.cjs.work / "in" / item
        tools = [(self.cjs.work / f"tool{index}").read_text() for index in range(3)]
        return tree(path) if path.is_dir() else path.read_text(), tools, list(self.bodies)

    def remove(self, path):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def write_item(self):
        """Texts repeat, so that some edits change nothing and some undo others."""
        name, text = f"in/i{self.choose.randrange(6)}", f"{self.choose.randrange(3)}\n"
        path = self.cjs.work / name
        if not path.is_dir() or self.choose.random() < 0.4:
            self.remove(path)
        if path.is_dir() or self.choose.random() < 0.3:
            name += f"/part{self.choose.randrange(2)}"
        self.cjs.write(name, text)

    def edit(self):
        kind = self.choose.choice(["input"] * 5 + ["remove", "result", "tool", "command", "touch"])
        item, index = self.choose.choice(self.items()), self.choose.randrange(len(self.bodies))
        if kind == "input":
            self.write_item()
        elif kind == "remove" and len(self.items()) > 1:
            self.remove(self.cjs.work / "in" / item)
        elif kind == "result" and (made := sorted(self.cjs.work.glob(f"out/{item}*"))):
            self.remove(self.choose.choice(made))
            self.done.pop(item, None)
        elif kind == "tool":
            self.cjs.write(f"tool{index}", f"{self.choose.randrange(2)}\n")
        elif kind == "command":
            self.bodies[index] = self.new_body(index)
        else:
            (self.cjs.work / "in" / item).touch()

    def start(self):
        """A fault strikes after the work, and so leaves its edits and results behind."""
        segments = [
            {
                "name": f"s{index}",
                "run": f"echo $CJS_ITEM >>{self.faults}/starts\n{body}\n"
                f"test ! -e {self.faults}/always-$CJS_ITEM-{index}"
                f"\nif rm {self.faults}/once-$CJS_ITEM-{index} 2>/dev/null; then exit 1; fi",
                "hosts": self.choose.randint(1, 2),
            }
            for index, body in enumerate(self.bodies)
        ]
        self.cjs.write("p.yaml", yaml.safe_dump({"input": "in", "output": "out", "tries": 2, "segments": segments}))
        (self.faults / "starts").write_text("")
        self.done = {item: state for item, state in self.done.items() if item in self.items()}
        self.due = {item for item in self.items() if self.done.get(item) != self.state_of(item)}
        return self.cjs.run("cjs", "pipeline", "run", "--prune", "p.yaml").stdout.strip()

    def starts(self):
        return collections.Counter((self.faults / "starts").read_text().split())

    def run_with_faults(self):
        broken = set()
        for item in self.items():
            if kind := self.choose.choice(["", "", "", "once", "always"]):
                (self.faults / f"{kind}-{item}-{self.choose.randrange(len(self.bodies))}").touch()
                broken |= {item} if kind == "always" else set()
        upset = self.choose.choice(["none", "none", "kill", "cancel"])
        run = self.start()
        if upset != "none":
            progress = self.choose.randint(0, len(self.due))
            wait_until(lambda: len(self.starts()) >= progress)
            self.cjs.kill_core() if upset == "kill" else self.cjs.run("cjs", "pipeline", "cancel", run, check=False)
        wait(self.cjs, run, check=False)
        assert set(self.starts()) <= self.due
        undone = self.due & broken
        if upset == "cancel":
            wait_until(lambda: not list(self.cjs.work.glob("out/.cjs-*")) and self.is_quiet())
            listing = self.cjs.run("cjs", "pipeline", "run", "-n", "p.yaml").stdout
            undone = {line.split(":")[0] for line in listing.splitlines()}
            assert self.due & broken <= undone <= self.due
        else:
            assert set(status(self.cjs, run)["set_aside"]) == undone
        self.done |= {item: self.state_of(item) for item in self.due - undone}
        for fault in self.faults.glob("*-i*"):
            fault.unlink()

    def is_quiet(self):
        return not any(list(home.glob(".cjs/*/pipelines/*/step.*")) for home in self.homes)

    def run_and_compare(self, scratch):
        wait(self.cjs, self.start())
        assert self.starts() == dict.fromkeys(self.due, len(self.bodies))
        assert tree(self.cjs.work / "out") == run_plainly(self.cjs.work, self.bodies, self.items(), scratch)
        self.done = {item: self.state_of(item) for item in self.items()}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 41))])
def test_edits_faults_and_reruns_end_as_a_first_run_would_and_compute_nothing_unchanged(cjs, borrow, shared, seed):
    pipeline = RandomPipeline(cjs, shared, seed)
    pcs = borrow("host", ["pc1", "pc2"]) if seed % 2 else []
    configure(cjs, pcs, slots=2)
    pipeline.homes = [cjs.home, *(pc.home for pc in pcs)]
    for turn in range(2 if seed == 1 else 4):
        for _ in range(pipeline.choose.randint(1, 2)):
            pipeline.run_with_faults()
            for _ in range(pipeline.choose.randint(0, 3)):
                pipeline.edit()
        pipeline.run_and_compare(cjs.root / f"plain{turn}")
    shutil.rmtree(cjs.work / "out")
    pipeline.done = {}
    pipeline.run_and_compare(cjs.root / "from-nothing")
