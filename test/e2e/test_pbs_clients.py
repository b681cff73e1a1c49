"""Real workflow tools, unmodified, through cjs on two Slurm clusters. scripts/check-clients installs and runs them."""

import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from clusters import wait_until

VENV = Path(os.environ.get("CJS_CLIENTS_VENV", "")).resolve()
USES = Path(__file__).parents[1] / "clients"
SITES = ("site1", "site2")
SNAKEMAKE = ["snakemake", "--jobs=2", "--executor=cluster-generic", "--seconds-between-status-checks=1"]
SNAKEMAKE += [
    "--cluster-generic-submit-cmd=qsub -l select=1:ncpus={threads} -j oe",
    "--cluster-generic-cancel-cmd=qdel",
]
DELETED = 91
LIMIT_SECONDS = 600

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("CJS_CLIENTS_VENV" not in os.environ, reason="run by scripts/check-clients"),
]


@pytest.fixture
def sites(make_cluster):
    return [make_cluster("slurm", name, visible=[VENV]) for name in SITES]


@pytest.fixture
def run(cjs, sites, shared):
    """Runs a client in a directory that the clusters share. Afterwards no job may be left anywhere."""
    cjs.configure(*(site.entry(shared_paths=[str(shared.path), str(VENV)]) for site in sites))
    cjs.env["PATH"] = f"{VENV}/bin:{cjs.env['PATH']}"
    shutil.copytree(USES, shared.path, dirs_exist_ok=True)
    yield lambda *words, **how: cjs.run(*words, cwd=shared.path, timeout=LIMIT_SECONDS, **how)
    for site in sites:
        site.wait_queue(0)


def facts(done):
    return dict(line.rsplit(" ", 1) for line in done.stdout.splitlines())


def finished(cjs):
    return [cjs.wait(job) for job in cjs.jobs()]


def test_dask_jobqueue(cjs, run):
    said = facts(run("python", "use_dask.py"))
    assert said.pop("ran on") in SITES
    assert said == {"squares": "285", "failure": "ZeroDivisionError"}
    assert [job["substate"] for job in finished(cjs)] == [DELETED, DELETED]


def test_parsl(cjs, run):
    said = facts(run("python", "use_parsl.py"))
    assert said.pop("ran on") in SITES
    assert said == {"squares": "285", "failure": "3", "block": "RUNNING"}
    assert [job["substate"] for job in finished(cjs)] == [DELETED]


def test_psij(cjs, run):
    said = facts(run("python", "use_psij.py"))
    assert said.pop("ran on") in SITES
    # After qdel OpenPBS shows 271, as we do, and PSI/J takes only 265 for cancelled.
    assert said == {"good COMPLETED": "0", "bad FAILED": "3", "endless": "FAILED"}
    assert finished(cjs)[-1]["Exit_status"] == 271


def test_snakemake(cjs, run, shared):
    run(*SNAKEMAKE)
    total, site = (shared.path / "total.txt").read_text().split()
    assert total == "13" and site in SITES

    failed = run(*SNAKEMAKE, "never.txt", check=False)
    assert failed.returncode == 1 and "Error in rule fail" in failed.stderr

    interruptible = ["env", "--default-signal=INT", *SNAKEMAKE]  # a background shell ignores SIGINT
    with cjs.popen(*interruptible, "late.txt", cwd=shared.path, stderr=subprocess.DEVNULL) as workflow:
        wait_until((shared.path / "begun").exists, "the endless rule to begin", LIMIT_SECONDS)
        workflow.send_signal(signal.SIGINT)
    assert [job["Exit_status"] for job in finished(cjs)] == [0, 0, 0, 1, 271]


@pytest.mark.parametrize("batch_type", ["PBS", "Torque"])
def test_dpdispatcher(cjs, run, batch_type):
    said = facts(run("python", "use_dpdispatcher.py", batch_type))
    assert said.pop("ran on") in SITES
    assert said == {"square": "49", "failure": "True"}
    assert sorted(job["Exit_status"] for job in finished(cjs)) == [0, 0, 0, 1, 271]


def test_cylc(cjs, run, sites, shared):
    for site in sites:
        site.run(f"ln -s {shared.path}/cylc-run cylc-run")
    cjs.status()  # the core starts here, where it can reach the clusters
    said = facts(run("unshare", "--map-current-user", "--keep-caps", "--net", "sh", "use_cylc.sh"))
    assert said.pop("ran on") in SITES
    assert said == {"1/good": "succeeded", "1/bad": "failed", "1/endless": "failed"}
    assert [job["substate"] for job in finished(cjs)] == [92, 93, DELETED]


@pytest.mark.skipif(not Path("/usr/lib/R/site-library/batchtools").exists(), reason="needs Debian's r-cran-batchtools")
def test_batchtools(cjs, run):
    said = facts(run("Rscript", "use_batchtools.R", env={"USER": getpass.getuser()}))
    assert said.pop("ran on") in SITES
    assert said == {"all succeeded": "FALSE", "failure": "TRUE", "killed": "TRUE"}
    finished(cjs)
    assert cjs.job("1[3]")["Exit_status"] == 271
