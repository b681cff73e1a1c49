"""Tools that drive Slurm, unmodified, through cjs. scripts/check-clients installs and runs them."""

import os
import shutil
import signal
import subprocess

import pytest
from clusters import wait_until
from test_pbs_clients import LIMIT_SECONDS, USES, VENV, facts

SNAKEMAKE = ["snakemake", "--jobs=2", "--executor=slurm", "--seconds-between-status-checks=1"]
SNAKEMAKE += ["--slurm-init-seconds-before-status-checks=1"]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("CJS_CLIENTS_VENV" not in os.environ, reason="run by scripts/check-clients"),
]


@pytest.fixture(params=["slurm", "host"])
def site(request, make_cluster):
    return make_cluster(request.param, visible=[VENV])


@pytest.fixture
def run(cjs, site, shared):
    """Runs a client in a directory that the cluster shares. Afterwards no job may be left."""
    cjs.configure(site.entry(shared_paths=[str(shared.path), str(VENV)]))
    cjs.env["PATH"] = f"{VENV}/bin:{cjs.bin}/slurm:{cjs.env['PATH']}"
    shutil.copytree(USES, shared.path, dirs_exist_ok=True)
    yield lambda *words, **how: cjs.run(*words, cwd=shared.path, timeout=LIMIT_SECONDS, **how)
    assert cjs.run("squeue", "-h").stdout == ""


def final_states(cjs):
    wait_until(lambda: not cjs.run("squeue", "-h").stdout, "all jobs to end")
    return [line.split()[0] for line in cjs.run("sacct", "-nXP", "-S", "now-1days", "-o", "state").stdout.splitlines()]


def test_dask_jobqueue(cjs, run, site):
    said = facts(run("python", "use_dask.py", "SLURMCluster"))
    assert said == {"squares": "285", "ran on": site.name, "failure": "ZeroDivisionError"}
    assert final_states(cjs) == ["CANCELLED", "CANCELLED"]


def test_submitit(cjs, run, site):
    assert facts(run("python", "use_submitit.py")) == {
        "executor": "slurm",
        "ran on": site.name,
        "squares": "29",
        "last square": "COMPLETED",
        "failure": "True",
        "bad": "FAILED",
        "endless": "CANCELLED",
    }
    assert final_states(cjs) == ["COMPLETED"] * 4 + ["FAILED", "CANCELLED"]


def test_snakemake(cjs, run, site, shared):
    run(*SNAKEMAKE, "--default-resources", "slurm_account=physics", "runtime=20")
    assert (shared.path / "total.txt").read_text().split() == ["13", site.name]

    failed = run(*SNAKEMAKE, "never.txt", check=False)
    assert failed.returncode == 1 and "SLURM status is: 'FAILED'" in failed.stderr

    interruptible = ["env", "--default-signal=INT", *SNAKEMAKE]  # a background shell ignores SIGINT
    with cjs.popen(*interruptible, "late.txt", cwd=shared.path, stderr=subprocess.DEVNULL) as workflow:
        wait_until((shared.path / "begun").exists, "the endless rule to begin", LIMIT_SECONDS)
        workflow.send_signal(signal.SIGINT)
    assert final_states(cjs) == ["COMPLETED"] * 3 + ["FAILED", "CANCELLED"]
