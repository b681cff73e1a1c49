"""Installing from the last commit. These compile everything, though without optimising."""

import os
import shutil
import ssl
import subprocess
import sys

import pytest
from clusters import Desk
from clusters.lab import REPOSITORY

pytestmark = pytest.mark.slow


def test_pip_installs_from_a_git_url(lab):
    prefix = lab.new_directory("venv")
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    pip = [prefix / "bin/pip", "install", "--config-settings=cmake.build-type=None"]
    subprocess.run([*pip, f"git+file://{REPOSITORY}"], check=True)
    desk = Desk(lab.new_directory("user"))
    try:
        desk.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
        assert desk.output(desk.submit("echo ran")) == "ran\n"
        assert "matrix-sum" in desk.run("cjs", "template", "list").stdout
    finally:
        desk.close()


def test_micromamba_is_all_that_a_build_needs(system):
    machine = system("debian11")
    shutil.copy(shutil.which("micromamba"), machine.home)
    shutil.copy(ssl.get_default_verify_paths().cafile, machine.home / "certificates")
    subprocess.run(["git", "-C", REPOSITORY, "archive", "-o", machine.home / "source.tar", "HEAD"], check=True)
    said = machine.run(
        f"""export PATH=$PATH:~ MAMBA_SSL_VERIFY=~/certificates CJS_JOBS={os.environ.get("CJS_JOBS", "")}
        mkdir cjs work; tar -xf source.tar -C cjs
        cjs/scripts/build -DCMAKE_BUILD_TYPE=None -DCJS_TESTS=OFF >&2
        cd work; ~/cjs/build/bin/qsub -W block=true -o out -- /bin/echo ran >&2; cat out""",
        timeout=3600,
    )
    assert said == "ran\n"
