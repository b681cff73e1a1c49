"""Real packages from PyPI and conda-forge, on clusters that are unlike this machine. This machine needs a network."""

import os
import shutil

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")]
PATIENCE = 900
SIMULATION = """\
import importlib.metadata, sys
import mine, msgpack._cmsgpack, numpy, yaml
print(sys.version_info[:2], sorted((each.name, each.version) for each in importlib.metadata.distributions()))
matrix = numpy.random.default_rng(1).integers(0, 9, (50, 50))
print(numpy.linalg.matrix_power(matrix, 3).trace(), msgpack.packb([1, 2]), yaml.CLoader.__name__, mine.WORD)
"""


@pytest.fixture
def sites(cjs, make_cluster):
    """All have only Debian's Python, if any, which is not the environment's."""
    cjs.env |= {name: value for name, value in os.environ.items() if "CERT" in name or "CA_BUNDLE" in name}
    sites = [
        make_cluster("slurm", "another"),
        make_cluster(name="none", files={os.path.realpath("/usr/bin/python3"): ""}),
        make_cluster(name="offline", sshd_config=['ForceCommand unshare -cn sh -c "${SSH_ORIGINAL_COMMAND:-bash -l}"']),
    ]
    cjs.configure(*sites)
    cjs.write("sim.py", SIMULATION)
    cjs.write("mine/__init__.py", "WORD = 'editable'\n")
    cjs.write("pyproject.toml", '[project]\nname = "mine"\nversion = "0.1"\n[tool.setuptools]\npackages = ["mine"]\n')
    facts = "python3 -V >/dev/null 2>&1 && echo python; grep -c : /proc/net/dev"
    found = [cjs.output(cjs.submit(facts, "-q", f"@{site.name}")).split() for site in sites]
    assert found[0][0] == "python" and "python" not in found[1] and found[2] == ["python", "1"]
    return sites


def create(cjs, name, *packages):
    root = cjs.home / "micromamba"
    cjs.run("micromamba", "create", "-qy", "-r", root, "-n", name, "-c", "conda-forge", *packages, timeout=PATIENCE)
    return root / "envs" / name


def check_everywhere(cjs, sites, activation, python):
    (cjs.work / "runs").mkdir()
    here = cjs.run(python, "../sim.py", cwd=cjs.work / "runs").stdout
    script = f'cd "$PBS_O_WORKDIR"\n{activation}\ncd runs\npython ../sim.py\n'
    for _ in ("first", "second"):
        jobs = [cjs.submit(script, "-q", f"@{site.name}") for site in sites]
        for job in jobs:
            cjs.wait(job, timeout=PATIENCE)
            assert cjs.output(job, "e") + cjs.output(job) == here


def test_a_venv_of_pip_gives_the_same_versions_and_results_everywhere(cjs, sites):
    """This user has no uv, so it is fetched."""
    cjs.run(create(cjs, "python", "python=3.12") / "bin/python", "-m", "venv", ".venv", timeout=PATIENCE)
    cjs.run(".venv/bin/pip", "install", "-q", "numpy", "msgpack", "pyyaml", "-e", ".", timeout=PATIENCE)
    check_everywhere(cjs, sites, "source .venv/bin/activate", cjs.work / ".venv/bin/python")


def test_a_conda_environment_gives_the_same_versions_and_results_everywhere(cjs, sites):
    prefix = create(cjs, "sci", "python=3.12", "numpy", "pyyaml", "pip")
    cjs.run(prefix / "bin/pip", "install", "-q", "msgpack", "-e", ".", timeout=PATIENCE)
    activation = 'eval "$(micromamba shell hook -s bash)"\nmicromamba activate sci'
    check_everywhere(cjs, sites, activation, prefix / "bin/python")
