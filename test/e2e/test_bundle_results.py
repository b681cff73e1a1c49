"""What a bundle brings home is what its subjobs would have, one by one."""

import itertools
import re

import pytest
from clusters import wait_until
from tracing import killed_at

COUNT = 40
SCRIPT = """\
#!/bin/sh
i=${{PBS_ARRAY_INDEX:-$SLURM_ARRAY_TASK_ID}}
[ ! -e "$CJS_DIRECTORY/bundle" ] || echo "$i" >>{shared}/bundled
cd "${{PBS_O_WORKDIR:-.}}"
echo "out $i"; echo "err $i" >&2; echo "$i" >"result.$i"; echo "row $i" >>rows
{more}
[ "$i" != 33 ]
"""
QSUB = ["qsub", "-N", "a", "-J", f"1-{COUNT}", "-l", "walltime=60"]
SBATCH = ["slurm/sbatch", "--parsable", "-a", f"1-{COUNT}", "-t", "1"]
APPEND = [*SBATCH, "-o", "all.log", "--open-mode=append"]
ALONE = {"qsub": "-Wpack=false", "slurm/sbatch": "--comment=pack=false"}


def submit(cjs, shared, name, words, more=""):
    """Returns the array's id and its directory."""
    script = cjs.write(f"{name}/job.sh", SCRIPT.format(shared=shared.path, more=more))
    cjs.write(f"{name}/logs/old", "old\n")
    said = cjs.run(cjs.bin / words[0], *words[1:], "job.sh", cwd=script.parent).stdout
    return re.match(r"\d+", said)[0] + "[]", script.parent


def files_of(array, directory):
    """Subjobs end in any order, so lines are sorted."""
    return {
        re.sub(
            rf"(?<=[.][oe]){array[:-2]}(?=[.])|(?<=[-/]){array[:-2]}(?=[_[])", "ID", str(path.relative_to(directory))
        ): (sorted(path.read_text().splitlines()))
        for path in directory.rglob("*")
        if path.is_file()
    }


def bundled(shared):
    return (shared.path / "bundled").read_text().split()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "in_place"),
    [
        (QSUB, False),
        (QSUB, True),
        ([*QSUB, "-j", "oe", "-o", "logs/"], False),
        ([*QSUB, "-j", "eo", "-e", "logs/^array_index^.txt"], False),
        ([*QSUB, "-R", "oe"], False),
        (SBATCH, False),
        ([*SBATCH, "-o", "logs/%3a.out", "-e", "logs/%A_%a.err"], True),
        (APPEND, False),
    ],
    ids=lambda value: " ".join(value[:1] + value[6:]) if isinstance(value, list) else ("copied", "in place")[value],
)
def test_bundled_subjobs_leave_the_same_files(cjs, far, shared, words, in_place):
    cjs.configure(*([] if in_place else [far.entry(slots=2)]))
    left = []
    for name, way in {"alone": [ALONE[words[0]]], "bundled": []}.items():
        array, directory = submit(cjs, shared, name, words + way)
        cjs.wait(array, timeout=300)
        left.append(files_of(array, directory))
    assert bundled(shared)
    assert left[1] == left[0]
    assert len(left[1]["rows"]) == COUNT


@pytest.mark.slow
def test_subjobs_come_home_once_while_a_later_one_of_their_bundle_runs(cjs, far, shared):
    cjs.configure(far.entry(slots=1))
    # The first that follows another in its bundle is slow.
    more = f"""if [ "$(ls result.* | wc -l)" -gt 1 ] && mkdir {shared.path}/slow 2>/dev/null; then
    echo "$i" >{shared.path}/index; {shared.await_release()}fi"""
    array, directory = submit(cjs, shared, "work", APPEND, more)
    slow = int(
        wait_until(lambda: (shared.path / "index").exists() and (shared.path / "index").read_text(), "the slow one")
    )
    cjs.wait(array.replace("[]", f"[{slow - 1}]"), "XF")
    lines = (directory / "all.log").read_text().splitlines()
    assert f"out {slow - 1}" in lines and f"out {slow}" not in lines
    assert (directory / f"result.{slow - 1}").exists()
    shared.release()
    cjs.wait(array)
    assert_each_once(array, directory)
    assert not [job for job in cjs.jobs("-t").values() if "version" in job.get("comment", "")]


def assert_each_once(array, directory):
    indices = range(1, COUNT + 1)
    files = files_of(array, directory)
    del files["job.sh"], files["logs/old"]
    assert files == {f"result.{index}": [str(index)] for index in indices} | {
        "all.log": sorted(f"{word} {index}" for index in indices for word in ("out", "err")),
        "rows": sorted(f"row {index}" for index in indices),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("call", "step"), [("renameat2", 5), ("fsync", 2), ("unlink", 9)])
def test_a_bundles_merge_is_killed_at_its_system_calls(cjs, far, shared, call, step):
    cjs.configure(far.entry(slots=1))
    for count in itertools.islice(itertools.count(1, step), 8):
        pid = cjs.status()["pid"]
        array, directory = submit(cjs, shared, str(count), APPEND)
        wait_until((shared.path / "bundled").exists, "a bundle")
        with killed_at(pid, call, count):
            wait_until(lambda array=array: cjs.run("qstat", array, check=False).returncode == 35, "the array to finish")
        assert_each_once(array, directory)
        (shared.path / "bundled").unlink()
        if cjs.status()["pid"] == pid:
            assert count > 1
            return
