"""What a real Slurm records of a script is the same through cjs as directly."""

import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from sbatch_comparison import Comparison, add_large_nodes

FIRST_ID = "FirstJobId=8765000"  # so that nothing else in a file's name looks like an id
LETTERS = {"nodes": "N", "ntasks": "n", "cpus-per-task": "c", "time": "t", "partition": "p", "job-name": "J"}
LETTERS |= {"account": "A", "constraint": "C", "output": "o", "error": "e", "gpus": "G", "array": "a", "licenses": "L"}
SIZES = ["500", "2G", "1536m", "3gb", "4096K", "0", "1T"]
# One option at most is taken from each.
GROUPS = [
    {"nodes": ["1", "2", "3", "2-4"]},
    {"ntasks": ["1", "4", "5", "12", "300"]},
    {"ntasks-per-node": ["1", "4", "6"], "tasks-per-node": ["2"]},
    {"cpus-per-task": ["1", "2", "8"], "mincpus": ["3"]},
    {"mem": SIZES, "mem-per-cpu": SIZES[:5]},
    {"gres": ["gpu", "gpu:2", "gpu:a100:4"], "gpus": ["2", "v100:3"], "gpus-per-node": ["1", "a100:2"]},
    {"time": ["90", "1:30", "2:00:01", "1-0", "1-2:3", "2-00:00:00", "0", "UNLIMITED"]},
    {"partition": ["workq", "long", "long,workq"]},
    {"job-name": ["plain", "two words", "it's", "a#b", "50%"]},
    {"account": ["physics"]},
    {"constraint": ["rome", "rome&ib", "rome|milan", "[rome|milan]"]},
    {"output": ["out.txt", "%x-%j.out", "logs/%A_%a.log", "/dev/null", "%u.%N.out"]},
    {"error": ["err.txt", "%x-%j.err"]},
    {"array": ["1-3", "0-15:4", "1,5,7", "1-9%2"]},
    {"exclusive": [None, "user"], "oversubscribe": [None], "contiguous": [None]},
    {"requeue": [None], "no-requeue": [None]},
    {"mail-type": ["END", "begin,fail"]},
    {"comment": ["a remark"], "nice": [None, "7"], "time-min": ["1"], "signal": ["USR1@90", "B:10"]},
    {"licenses": ["matlab:2"], "tmp": ["10G"], "hint": ["nomultithread"], "exclude": ["large001"]},
    {"distribution": ["cyclic"], "ntasks-per-core": ["1"], "no-kill": [None], "deadline": ["2095-01-01T12:00"]},
]
MISTAKES = ["--time=1h", "--mem=1.5G", "-n 0", "--nodes=x", "--tme=5", "--array=5-1", "--n=2", "stray", "-p nowhere"]


def spelled(rng, name, value):
    """As a word or two, in one of the ways that sbatch takes."""
    if value is None or name in ("exclusive", "nice"):
        return [f"--{name}" + (f"={value}" if value else "")]
    ways = [[f"--{name}={value}"], [f"--{name}", value]]
    if name in LETTERS:
        ways += [[f"-{LETTERS[name]}", value], [f"-{LETTERS[name]}{value}"]]
    if name in ("partition", "job-name", "account", "output", "error", "array", "comment", "licenses"):
        ways.append([f"--{name[: rng.randrange(4, len(name))]}={value}"])
    return rng.choice(ways)


def generate(rng):
    """A script, and options for the command line."""
    lines, options = ["#!/bin/sh"], []
    for group in rng.sample(GROUPS, rng.randrange(1, 9)):
        name = rng.choice(sorted(group))
        words = spelled(rng, name, rng.choice(group[name]))
        if rng.random() < 0.2:
            options += words
            words = spelled(rng, name, rng.choice(group[name]))
        quoted = [f'"{word}"' if re.search("[ '#]", word) else word for word in words]
        lines.append("#SBATCH " + " ".join(quoted) + rng.choice(["", "", "   # why", "\n", "\n##SBATCH -n 99"]))
    if rng.random() < 0.1:
        lines.append("#SBATCH " + rng.choice(MISTAKES))
    return "\n".join([*lines, "true", "#SBATCH -N 77", ""]), options


@pytest.mark.parametrize("cases", [8, pytest.param(300, marks=pytest.mark.slow)])
def test_generated_options_come_to_the_same(cjs, make_cluster, cases):
    cluster = make_cluster("slurm", slurm_conf=[FIRST_ID, "Licenses=matlab:9"])
    add_large_nodes(cluster, 8, ["rome", "milan", "ib"], ["a100", "v100"])
    comparison = Comparison(cjs, cluster)
    failures, accepted = [], 0
    for seed in range(cases):
        script, options = generate(random.Random(seed))
        outcome = comparison.compare(script, *options)
        accepted += not outcome.refusal
        could_never_run = "nodes are beyond queue" in outcome.our_refusal  # Slurm lets it wait for ever
        if outcome.differences or (outcome.statuses[0] != outcome.statuses[1] and not could_never_run):
            failures.append(f"seed {seed}: {options}\n{script}{outcome}")
    assert not failures, "\n\n".join(failures)
    assert accepted > cases / 2


def names_given(texts, options):
    """Whatever looks like a name among the values of these options."""
    values = re.findall(rf"(?m)^#(?:SBATCH|PBS)\b.*?\s(?:{options})[= ]*([^\s#]+)", "\n".join(texts))
    return sorted({name for value in values for name in re.findall(r"[A-Za-z][\w.-]*", value)})


@pytest.mark.slow
@pytest.mark.skipif("CJS_SBATCH_SCRIPTS" not in os.environ, reason="needs a directory of scripts")
def test_other_peoples_scripts_come_to_the_same(cjs, make_cluster):
    """The cluster is given the partitions, features, GPUs, licences and reservations that they name."""
    paths = sorted(Path(os.environ["CJS_SBATCH_SCRIPTS"]).iterdir())
    texts = [path.read_text(errors="replace") for path in paths]
    licenses = ",".join(f"{name}:1000" for name in ["spare", *names_given(texts, "--licenses?|-L")])
    partitions = sorted({"workq", *names_given(texts, "--partition|-p")})
    cluster = make_cluster(
        "slurm", queues=partitions, slurm_conf=[FIRST_ID, f"Licenses={licenses}", "MaxArraySize=100000"]
    )
    gpu_types = {"a100", *names_given(texts, "--gres|--gpus[-a-z]*")} - {"gpu"}
    add_large_nodes(cluster, 600, ["spare", *names_given(texts, "--constraint|-C")], sorted(gpu_types))
    for name in names_given(texts, "--reservation"):
        terms = f"users={cluster.user} starttime=now+1week duration=infinite nodes=ALL flags=overlap,ignore_jobs"
        cluster.run(f"scontrol create reservation reservationname={name} {terms}")
    comparison = Comparison(cjs, cluster)
    counts = Counter()
    for path in paths:
        outcome = comparison.compare(path.read_bytes())
        refused = ("neither takes", "only cjs takes") if outcome.refusal else ("only Slurm takes", "the same")
        verdict = "different" if outcome.differences else refused[not outcome.our_refusal]
        if "the script starts" in outcome.our_refusal and not outcome.refusal:
            verdict = "starts more ranks than it asks for"
        counts[verdict] += 1
        if verdict != "the same":
            print(f"{path.name}: {verdict}: {outcome}")
    print(dict(counts))
    assert counts["the same"] > 0
    assert counts["different"] + counts["only Slurm takes"] == 0
