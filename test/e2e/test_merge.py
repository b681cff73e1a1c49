"""Random jobs leave the same tree over two clusters as sh does in place, and a merge survives kill -9 at any point."""

import hashlib
import itertools
import os
import random
import shlex
import shutil
import stat
import subprocess

import pytest
from clusters import wait_until
from tracing import killed_at

NAMES = ["a", "b", "c d", "-e", "big", "sub/a", "sub/b", "sub/deep/x", "other/y", "sub", "other", "sub/deep"]
ENTER = 'cd "$PBS_O_WORKDIR" || exit\nexec 2>/dev/null\n'
QUIET = ("-o", "/dev/null", "-e", "/dev/null")
CASES_AT_ONCE = 20


def random_steps(chance, count, top="."):
    """Lines of sh. Many fail, and then do so in both places."""
    steps = []
    for _ in range(count):
        one, two = (shlex.quote(f"{top}/{name}") for name in chance.sample(NAMES, 2))
        word = chance.randrange(1000)
        steps.append(
            chance.choice(
                [
                    f"echo {word} >{one}",
                    f"echo {word} >{one}",
                    f"echo {word} >>{one}",
                    f"seq {word} 60000 >>{one}",
                    f"cat {two} | wc -c >{top}/size; mv {top}/size {one}",
                    f"true >{one}",
                    f"mv {one} {two}",
                    f"rm -rf {one}",
                    f"mkdir -p {one}",
                    f"ln -sfn {shlex.quote(chance.choice(NAMES))} {one}",
                    f"ln {one} {two}",
                    f"chmod {chance.choice(['700', '750', '755', 'g+w', 'o-r'])} {one}",
                    f"cp -pR {one} {top}/copy; mv {top}/copy {two}",
                    f"sed -i s/1/2/ {one}",
                ]
            )
        )
    return "\n".join(steps) + "\n"


def in_place(directory, script, index=""):
    environment = {"PATH": "/usr/bin:/bin", "PBS_O_WORKDIR": str(directory), "PBS_ARRAY_INDEX": str(index)}
    subprocess.run(["sh", "-c", "umask 077\n" + script + "true"], env=environment, check=True)


def tree(top, unordered=()):
    """Each path's mode, content or target, and first other name."""
    found = {}
    first_names = {}
    for path in sorted(top.rglob("*")):
        name, status = str(path.relative_to(top)), path.lstat()
        if stat.S_ISREG(status.st_mode):
            content = b"".join(sorted(path.read_bytes().splitlines(True))) if name in unordered else path.read_bytes()
            detail = content[:40], hashlib.sha256(content).hexdigest(), first_names.setdefault(status.st_ino, name)
        else:
            detail = os.readlink(path) if path.is_symlink() else None
        found[name] = oct(status.st_mode), detail
    return found


class Case:
    def __init__(self, cjs, seed, destinations):
        chance = random.Random(seed)
        self.seed = seed
        self.work, self.reference = (cjs.work / str(seed) / name for name in ("work", "reference"))
        self.kind = chance.choice(["single", "chain", "array"])
        self.indices = range(1, chance.randint(2, 3) + 1)
        tops = [f"part{index}" for index in self.indices] if self.kind == "array" else ["."]
        project = "".join(f"mkdir -p {top}/sub/deep {top}/other\n" + random_steps(chance, 12, top) for top in tops)
        project += chance.choice(["", "echo head >rows\n", ": >rows\n"])
        for directory in (self.work, self.reference):
            directory.mkdir(parents=True)
            in_place(directory, ENTER + project)
        self.is_contested = self.kind == "array" and chance.random() < 0.3
        if self.kind == "array":
            self.scripts = [
                ENTER
                + "".join(
                    f'if [ "$PBS_ARRAY_INDEX" = {index} ]; then\n{random_steps(chance, 5, f"part{index}")}fi\n'
                    for index in self.indices
                )
                + chance.choice(["echo row >>rows\n", 'seq "$PBS_ARRAY_INDEX" 90000 >>rows\n'])
                + ('echo "$PBS_ARRAY_INDEX" >contested\n' if self.is_contested else "")
            ]
        else:
            count = 1 if self.kind == "single" else len(self.indices)
            self.scripts = [ENTER + random_steps(chance, chance.randint(1, 10)) for _ in range(count)]
        self.jobs = []
        for script in self.scripts:
            options = ["-J", f"1-{len(self.indices)}"] if self.kind == "array" else ["-q", chance.choice(destinations)]
            options += ["-W", f"depend=afterok:{self.jobs[-1]}"] if self.jobs else []
            self.jobs.append(cjs.submit(script + "true", *QUIET, *options, cwd=self.work))
            for index in self.indices if self.kind == "array" else [""]:
                in_place(self.reference, script, index)

    def check(self, cjs):
        last = cjs.wait(self.jobs[-1])
        story = f"seed {self.seed}: {last['comment']}\n" + "\n".join(self.scripts)
        assert last["Exit_status"] == 0, story
        if self.is_contested:
            versions = sorted(path.read_text() for path in (self.work / "contested.versions").iterdir())
            assert versions == [f"{index}\n" for index in self.indices] and "contested.versions" in last["comment"], (
                story
            )
            shutil.rmtree(self.work / "contested.versions")
            (self.reference / "contested").unlink()
        assert tree(self.work, ["rows"]) == tree(self.reference, ["rows"]), story
        shutil.rmtree(self.work.parent)


@pytest.mark.parametrize(
    "seeds",
    [range(20), *(pytest.param(range(first, first + 500), marks=pytest.mark.slow) for first in range(20, 2020, 500))],
    ids=str,
)
def test_random_jobs_leave_the_tree_as_they_do_in_place(cjs, borrow, seeds):
    hosts = borrow("host", ["host1", "host2"])
    cjs.configure(*(host.entry(slots=3) for host in hosts))
    failures = []
    for first in range(0, len(seeds), CASES_AT_ONCE):
        cases = [Case(cjs, seed, [f"@{host.name}" for host in hosts]) for seed in seeds[first : first + CASES_AT_ONCE]]
        for case in cases:
            try:
                case.check(cjs)
            except AssertionError as failure:
                failures.append(str(failure))
    assert not failures, "\n\n".join(failures[:10])


MERGED = """echo new >replaced; mv renamed moved; rm -r removed; echo "$PBS_ARRAY_INDEX" >contested
echo row >>rows; echo row >>made-rows; seq 200000 >>long-rows
"""
PROJECT = """echo old >replaced; seq 70000 >renamed; mkdir removed; echo old >removed/x
echo head >rows; echo head >long-rows
"""


@pytest.mark.parametrize(
    "call",
    [
        "renameat2",
        *(
            pytest.param(call, marks=pytest.mark.slow)
            for call in ("fsync", "fdatasync", "linkat", "unlink", "unlinkat", "mkdirat", "chmod")
        ),
    ],
)
def test_a_merge_is_killed_at_each_of_its_system_calls(cjs, borrow, shared, call):
    """strace counts for each thread, and a merge has a thread of its own."""
    (host,) = borrow("host", ["host1"])
    cjs.configure(host.entry(slots=2))
    for count in itertools.count(1, 3 if call == "renameat2" else 1):
        work, reference = (cjs.work / str(count) / name for name in ("work", "reference"))
        for directory in (work, reference):
            directory.mkdir(parents=True)
            in_place(directory, ENTER + PROJECT)
        before = tree(work)
        array = cjs.submit(
            ENTER + shared.record_start() + shared.await_release(str(count)) + MERGED + "true",
            "-J",
            "1-2",
            *QUIET,
            cwd=work,
        )
        wait_until(
            lambda array=array: all(shared.starts(array.replace("[]", f"[{index}]")) for index in (1, 2)),
            "both to start",
        )
        pid = cjs.status()["pid"]
        with killed_at(pid, call, count):
            shared.release(str(count))
            wait_until(lambda array=array: cjs.run("qstat", array, check=False).returncode == 35, "the array to finish")
        for index in (1, 2):
            in_place(reference, ENTER + MERGED, index)
        assert sorted(path.read_text() for path in (work / "contested.versions").iterdir()) == ["1\n", "2\n"]
        shutil.rmtree(work / "contested.versions")
        (reference / "contested").unlink()
        assert tree(work) == tree(reference), count
        cjs.run("cjs", "undo", array)
        assert before.items() <= tree(work).items(), count
        if cjs.status()["pid"] == pid:
            assert count > 1
            return
