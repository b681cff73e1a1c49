"""Bare Debian systems for the packages in dist/. scripts/check-packages runs these tests, as root."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import Lab
from clusters.lab import REPOSITORY

HERE = Path(__file__).parent
UID = 1500
SYSTEMS = {
    "debian11": ["bullseye"],
    "debian13": ["trixie"],
    "debian11-python": ["bullseye", "python3-pip", "python3-venv"],
    "debian13-python": ["trixie", "pipx", "python3-pip", "man-db"],
    "debian13-ldap": ["trixie", "slapd", "libnss-ldapd", "nslcd", "sssd-ldap", "libnss-sss"],
}


class System:
    """One of SYSTEMS, with a new home for its user `ada`. The packages are there, as if just downloaded."""

    def __init__(self, name, home):
        self.root = REPOSITORY / "build-package/systems" / name
        self.home = home
        subprocess.run([HERE / "make-system", self.root, *SYSTEMS[name]], check=True)
        for package in (REPOSITORY / "dist").iterdir():
            shutil.copy(package, home)
        os.chown(home, UID, UID)

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.write_text(text)
        path.chmod(0o600)
        for made in (path, path.parent):
            os.chown(made, UID, UID)

    def run(self, script, user="ada", timeout=600):
        command = [HERE / "enter-system", self.root, self.home, user, script]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def system(lab):
    return lambda name: System(name, lab.new_directory("home"))


@pytest.fixture(scope="session")
def cluster(lab):
    return lab.start("slurm", "hamel")
