"""Owns a set of loopback clusters and one temporary directory, and removes them."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .doubles import NqsDouble, NqsvDouble, PbsProDouble, TorqueDouble
from .host import Host, make_key
from .slurm import Slurm

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("CJS_BIN") or REPOSITORY / "build/bin").resolve()
KINDS = {kind.KIND: kind for kind in (Slurm, Host, PbsProDouble, TorqueDouble, NqsvDouble, NqsDouble)}


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwx", path], check=False)
    shutil.rmtree(path, ignore_errors=True)


class Shared:
    """A directory that we and all clusters see. Its methods that return text give lines for a job's script."""

    def __init__(self, parent):
        self.path = Path(tempfile.mkdtemp(dir=parent))
        self.path.chmod(0o777)
        (self.path / "starts").touch()
        (self.path / "starts").chmod(0o666)

    def record_start(self):
        return f'echo "$CJS_JOBID $CJS_CLUSTER" >>{self.path}/starts\n'

    def starts(self, job=None):
        """A (job id, cluster) per start; or, of one job, the clusters alone."""
        starts = [tuple(line.split()) for line in (self.path / "starts").read_text().splitlines()]
        return starts if job is None else [cluster for started, cluster in starts if started == job]

    def await_release(self, name="release"):
        return f"while [ -d {self.path} ] && [ ! -e {self.path}/{name} ]; do sleep 0.2; done\n"

    def release(self, name="release"):
        (self.path / name).touch()


class Lab:
    def __init__(self):
        # Always in /tmp, because that is what the clusters cannot see.
        self.root = Path(tempfile.mkdtemp(prefix="cjs-", dir="/tmp"))
        self.shared = self.root / "shared"
        self.shared.mkdir()
        self.visible = [self.shared, REPOSITORY, *filter(Path.exists, [PROGRAMS, PROGRAMS.parent / "lib/cjs"])]
        self.identity_file = self.root / "id_ed25519"
        make_key(self.identity_file)
        self._clusters = []

    def new_directory(self, name):
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.root))

    def start(self, kind, name, **options):
        cluster = KINDS[kind](self, name, **options)
        self._clusters.append(cluster)
        cluster.start()
        return cluster

    def start_many(self, kind, names, **options):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda name: self.start(kind, name, **options), names))

    def stop(self, cluster):
        self._clusters.remove(cluster)
        cluster.close()
        remove_tree(cluster.root)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for cluster in self._clusters:
            cluster.close()
        remove_tree(self.root)
