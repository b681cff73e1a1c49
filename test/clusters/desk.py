"""One user of cjs: a home, a configuration, a state directory and a directory to submit from."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import yaml

from .cluster import Cluster
from .lab import PROGRAMS, remove_tree
from .waiting import PATIENCE_SECONDS, wait_until

SENDMAIL = """#!/bin/sh
{{ echo "$*"; cat; }} >{mail}/.$$ && mv {mail}/.$$ "{mail}/$(date +%s%N)"
"""


class Desk:
    server = "mars"

    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.work = self.home / "work"
        self.state = root / "state"
        self.config = root / "clusters.yaml"
        self.bin = PROGRAMS
        self.work.mkdir(parents=True)
        (root / "mail").mkdir()
        self._sendmail = root / "sendmail"
        self._sendmail.write_text(SENDMAIL.format(mail=root / "mail"))
        self._sendmail.chmod(0o755)
        inherited = ("USER", "LOGNAME", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "HOME": str(self.home),
            "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "CJS_HOME": str(self.state),
            "CJS_CONFIG": str(self.config),
        }
        self.configure()

    def configure(self, *clusters, **settings):
        """Each cluster is a Cluster, its entry(...), or {name: {key: value}}. With none, jobs run on this machine."""
        entries = {}
        for cluster in clusters:
            entries |= cluster.entry() if isinstance(cluster, Cluster) else cluster
        document = {"server": self.server, "sendmail": str(self._sendmail)} | settings
        draft = self.config.with_suffix(".new")
        draft.write_text(yaml.safe_dump(document | ({"clusters": entries} if entries else {}), sort_keys=False))
        draft.replace(self.config)

    def write(self, name, content, mode=0o644):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    def _options(self, cwd, env):
        return {"cwd": cwd or self.work, "env": self.env | (env or {}), "text": True, "errors": "surrogateescape"}

    def run(self, *words, input="", check=True, cwd=None, env=None, timeout=PATIENCE_SECONDS):
        """Runs a program as this user. Returns the CompletedProcess."""
        words = list(map(str, words))
        done = subprocess.run(words, input=input, capture_output=True, timeout=timeout, **self._options(cwd, env))
        assert not (check and done.returncode), f"{words} exited {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def popen(self, *words, cwd=None, env=None, **options):
        return subprocess.Popen(list(map(str, words)), **self._options(cwd, env) | options)

    def shell_on(self, machine, directory, **env):
        """A function that runs sh in that directory of a cluster, with our programs and configuration."""
        variables = " ".join(f"{name}={value}" for name, value in env.items())
        enter = f"export CJS_CONFIG={self.config} PATH={self.bin}:$PATH {variables}; cd {directory}"
        return lambda script: machine.run(f"{enter}; {script}")

    def submit(self, script, *options, **how):
        """qsub with the script's text on standard input. Returns the job's id."""
        return self.run("qsub", *options, input=script, **how).stdout.strip()

    def jobs(self, *arguments):
        """Attributes by job id, from qstat's JSON, finished jobs included."""
        return json.loads(self.run("qstat", "-x", "-f", "-F", "json", *arguments).stdout).get("Jobs", {})

    def job(self, job):
        (attributes,) = self.jobs(job).values()
        return attributes

    def wait_for(self, job, condition, timeout=PATIENCE_SECONDS):
        """Returns the job's attributes once condition(attributes) holds."""
        return wait_until(
            lambda: condition(attributes := self.job(job)) and attributes,
            lambda: f"a change in {job}: {self.job(job)}",
            timeout,
        )

    def wait(self, job, states="F", timeout=PATIENCE_SECONDS):
        """Returns the job's attributes once it is in one of these states. Fails at once if it never can be."""
        attributes = self.wait_for(job, lambda attributes: attributes["job_state"] in states + "F", timeout)
        assert attributes["job_state"] in states, f"{job} has already finished: {attributes}"
        return attributes

    def output(self, job, stream="o"):
        """Waits for the job's end. Returns the text of its .o file, or with "e" of its .e file."""
        path = self.wait(job)["Output_Path" if stream == "o" else "Error_Path"]
        return Path(path.split(":", 1)[1]).read_text(errors="surrogateescape")

    def delete_all(self):
        def unfinished():
            return [job for job, attributes in self.jobs().items() if attributes["job_state"] != "F"]

        if jobs := unfinished():
            self.run("qdel", *jobs, check=False)
            wait_until(lambda: not unfinished(), "the deletion of all jobs")

    def status(self):
        return json.loads(self.run("cjs", "status", "--json").stdout)

    def kill_core(self):
        """kill -9. The next command starts another."""
        pid = self.status()["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in self._processes(), "the core to end")

    def mails(self):
        """Each message that was sent, after a line with sendmail's arguments."""
        return [path.read_text() for path in sorted((self.root / "mail").glob("[0-9]*"))]

    def log(self):
        path = self.state / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def _processes(self):
        """All that this user started, however detached, has this home."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"\0HOME={self.home}\0".encode() in b"\0" + (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def close(self):
        while pids := self._processes():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        remove_tree(self.root)
