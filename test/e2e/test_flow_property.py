"""Random flows are edited, made to fail, run and resumed. CJS_FLOW_SEEDS="100 200" tries the seeds of that range.

After each success the results must be those of the same scripts run by bash, one after another, in an empty directory.
A step may have run only if what it follows from had changed, or if a step that ran needed its intermediate.
"""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

SEEDS = range(*map(int, os.environ.get("CJS_FLOW_SEEDS", "2 6").split()))
READ = 'for f in $IN; do find -H "$f" -type f | LC_ALL=C sort | xargs grep -H .; done'
# Some lose most of what they read, so that a changed input often gives the same output.
BODIES = {
    "file": f'{{ echo $salt; {READ}; }} | cksum >"$OUT"',
    "lossy": f"{{ echo; {READ}; }} | cksum | awk '{{ print $1 % 2 }}' >\"$OUT\"",
    "append": f'echo $salt >>"$OUT"; {READ} | cksum >>"$OUT"',
    "directory": f'mkdir "$OUT"; n=$({{ echo $salt; {READ}; }} | cksum); echo $n >"$OUT/${{n%% *}}"',
    "link": f'{{ echo $salt; {READ}; }} | cksum >"$OUT.real"; ln -s "${{OUT##*/}}.real" "$OUT"',
}


def content(path):
    if path.is_dir():
        return {entry.name: content(entry) for entry in path.iterdir()}
    return path.read_text() if path.exists() else None


class Trial:
    def __init__(self, cjs, shared, seed, queues):
        self.cjs, self.switches, self.random = cjs, shared.path, random.Random(seed)
        self.sources = {f"source{n}": "0" for n in range(2)} | {f"items/{n}": n for n in "ab"}
        self.entries = []
        for number in range(self.random.randint(3, 5)):
            self.add_entry(f"s{number}", queues)
        self.kept = [entry["out"] for entry in self.entries if "each" not in entry and self.random.random() < 0.25]
        self.succeeded_with = {}
        self.spoiled = set()
        self.last_id = None

    def add_entry(self, name, queues):
        entry = {"name": name, "kind": self.random.choice(list(BODIES)), "edits": 0, "salt": "0", "out": f"made/{name}"}
        choices = ["source0", "source1", "items/*"]
        for earlier in self.entries:
            choices += 2 * [
                self.random.choice([earlier["name"], earlier["name"] + "/*"]) if "each" in earlier else earlier["out"]
            ]
        entry["in"] = sorted(set(self.random.sample(choices, self.random.randint(1, 2))))
        if self.random.random() < 0.3:
            entry |= {"each": "items/{item}", "out": name + "/{item}", "kind": "file"}
            entry["in"] = [typed for typed in entry["in"] if typed != "items/*"]
        if queues:
            entry["queue"] = self.random.choice(queues)
        self.entries.append(entry)

    def script(self, entry):
        name = entry["name"] + ("." + "$item" if "each" in entry else "")
        return (
            f"echo {name} >>{self.switches}/ran; : {entry['edits']}\n"
            f'if [ -e {self.switches}/fail.{entry["name"]} ]; then echo half >"$OUT"; exit 1; fi\n'
            + BODIES[entry["kind"]]
        )

    def write(self):
        for name, text in self.sources.items():
            self.cjs.write(name, text + "\n")
        steps = [
            {key: entry[key] for key in ("name", "in", "out", "each", "queue") if key in entry}
            | {"run": self.script(entry), "values": {"salt": entry["salt"]}}
            for entry in self.entries
        ]
        self.cjs.write("flow.yaml", yaml.safe_dump({"steps": steps[::-1], "keep": self.kept}))

    def clean_run(self):
        """Returns for each step its output's name and content, its inputs' names, and all that it follows from."""
        directory = self.cjs.root / "clean"
        shutil.rmtree(directory, ignore_errors=True)
        for name, text in self.sources.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text + "\n")
        steps = {}
        for entry in self.entries:
            for item in sorted(os.listdir(directory / "items")) if "each" in entry else [None]:
                inputs = [f"items/{item}"] if item else []
                for typed in entry["in"]:
                    inputs += sorted(str(path.relative_to(directory)) for path in directory.glob(typed))
                out = entry["out"].format(item=item)
                (directory / out).parent.mkdir(exist_ok=True)
                variables = {"IN": "\n".join(inputs), "OUT": out, "salt": entry["salt"]}
                subprocess.run(
                    ["bash", "-ec", BODIES[entry["kind"]]], cwd=directory, env=os.environ | variables, check=True
                )
                causes = (entry["edits"], entry["salt"], [(name, content(directory / name)) for name in inputs])
                steps[entry["name"] + (f".{item}" if item else "")] = (out, content(directory / out), inputs, causes)
        return steps

    def edit(self):
        entry = self.random.choice(self.entries)
        items = [name for name in self.sources if name.startswith("items/")]
        what = self.random.choice(["source", "source", "script", "value", "add", "remove", "spoil", "nothing"])
        if what == "source":
            self.sources[self.random.choice(list(self.sources))] = str(self.random.randrange(3))
        elif what == "script":
            entry["edits"] += 1
        elif what == "value":
            entry["salt"] = str(self.random.randrange(3))
        elif what == "add":
            self.sources[f"items/{self.random.choice('abc')}"] = "new"
        elif what == "remove" and len(items) > 1:
            del self.sources[name := self.random.choice(items)]
            (self.cjs.work / name).unlink(missing_ok=True)
        elif what == "spoil" and (path := self.cjs.work / entry["out"]).is_file():
            path.unlink() if self.random.random() < 0.5 else path.write_text("spoiled")
            self.spoiled.add(entry["name"])

    def is_result(self, out):
        return out in self.kept or not any(out in entry["in"] for entry in self.entries)

    def flow(self, *words):
        return self.cjs.run("cjs", "flow", *words, check=False, timeout=300)

    def play(self, may_fail):
        for _ in range(self.random.randint(1, 2)):
            self.edit()
        self.write()
        clean = self.clean_run()
        failing = {entry["name"] for entry in self.entries if may_fail and self.random.random() < 0.2}
        for switch in [*self.switches.glob("fail.*"), *self.switches.glob("ran")]:
            switch.unlink()
        for name in [*(f"fail.{name}" for name in failing), "ran"]:
            (self.switches / name).touch()
            (self.switches / name).chmod(0o666)
        before = {name: content(self.cjs.work / out) for name, (out, *_) in clean.items()}
        forecast = dict(line.split()[:2] for line in self.flow("run", "flow.yaml", "--dry-run").stdout.splitlines())

        resumes = self.last_id and self.random.random() < 0.5
        started = self.flow("resume", self.last_id) if resumes else self.flow("run", "flow.yaml")
        assert started.returncode == 0, started.stderr
        self.last_id = started.stdout.strip() or self.last_id
        if self.random.random() < 0.2:
            self.cjs.kill_core()
        ended = self.flow("status", self.last_id, "--wait")
        ran = Path(self.switches / "ran").read_text().split()
        story = f"{ran=} {failing=} {forecast=}\n{ended.stderr}\n{(self.cjs.work / 'flow.yaml').read_text()}"

        failed = {name for name in ran if name.split(".")[0] in failing}
        assert (ended.returncode != 0) == bool(failed), story
        assert len(ran) == len(set(ran)) and set(ran) <= set(forecast), story
        changed = {name for name, step in clean.items() if self.succeeded_with.get(name) != step[3]} | self.spoiled
        needed = {typed for name in (changed | set(ran)) & set(clean) for typed in clean[name][2]}
        for name, (out, result, _, causes) in clean.items():
            if name in ran:
                assert name in changed or (out in needed and not self.is_result(out)), f"{name} ran again\n{story}"
            if name in ran and name not in failed:
                self.succeeded_with[name] = causes
                self.spoiled.discard(name)
            is_made = not failed or (name in ran and name not in failed)
            expected = result if is_made and self.is_result(out) else before[name]
            assert content(self.cjs.work / out) == expected, f"{out}\n{story}"
        assert failed or {name for name, verb in forecast.items() if verb == "runs"} <= set(ran), story


def try_seed(cjs, shared, seed, rounds, queues=()):
    trial = Trial(cjs, shared, seed, queues)
    for left in reversed(range(rounds)):
        trial.play(may_fail=left > 0)
    assert trial.flow("run", "flow.yaml", "--dry-run").stdout == ""


def test_a_flow_here_always_ends_as_a_clean_run_would(cjs, shared):
    try_seed(cjs, shared, 1, rounds=4)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("places", ["here", "host1 host2", "host1 pc", "slurm"])
def test_a_flow_anywhere_always_ends_as_a_clean_run_would(request, cjs, shared, borrow, places, seed):
    names = places.split()
    if places == "slurm":
        cjs.configure(request.getfixturevalue("cluster"))
    elif places != "here":
        hosts = borrow("host", [name for name in names if name != "pc"])
        cjs.configure(*hosts, *([{"pc": {"kind": "host"}}] if "pc" in names else []))
    try_seed(cjs, shared, seed, rounds=7, queues=[f"@{name}" for name in names] if len(names) > 1 else ())
