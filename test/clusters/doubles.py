"""TEST DOUBLES of PBS Professional, Torque, NQSV and classic NQS, behind a real sshd. Their jobs really run.

They answer only as the recordings in test/recordings do, or as the sources in docs/schedulers.md say.
"""

import json
import sys
from pathlib import Path

from .host import Host

PROGRAMS = Path(__file__).with_name("double_programs")


class Double(Host):
    COMMANDS = ("qsub", "qstat", "qdel", "qsig", "qselect", "pbsnodes", "pbsdsh")

    def __init__(
        self,
        lab,
        name,
        *,
        nodes=1,
        queues=("workq", "long"),
        max_jobs=0,
        limits=(),
        history=True,
        epilogue="",
        **options,
    ):
        """With `max_jobs`, qsub answers "too many jobs" while that many are there; `limits` has that for each queue."""
        self.nodes = [f"{name}-n{number}" for number in range(1, nodes + 1)]
        self.queues = list(queues)
        super().__init__(lab, name, **options)
        self._state = self.root / "double"
        self._state.mkdir()
        site = {"kind": self.KIND, "name": name, "nodes": self.nodes, "queues": self.queues}
        site |= {"slots": self.slots, "max_jobs": max_jobs, "limits": dict(limits)}
        (self._state / "site").write_text(json.dumps(site | {"history": history, "epilogue": epilogue}))
        self._program = f"{sys.executable} -SE {PROGRAMS} {self._state}"
        for command in self.COMMANDS:
            program = f'#!/bin/sh\n# A test double of {self.KIND}.\nexec {self._program} {command} "$@"\n'
            self._write(f"bin/{command}", program).chmod(0o755)

    def _host_names(self):
        return [self.name, *self.nodes]

    def _scheduler_settings(self):
        return {"path": str(self.bin)}

    def calls(self):
        """The command lines that it has been given, as lists."""
        path = self._state / "calls"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def start_scheduler(self):
        for flag in ("down", "frozen"):
            (self._state / flag).unlink(missing_ok=True)
        self.run(f"{self._program} schedule")

    def stop_scheduler(self):
        (self._state / "down").touch()

    def freeze_scheduler(self):
        (self._state / "frozen").touch()

    def occupy(self):
        (self._state / "occupied").touch()

    def free(self):
        (self._state / "occupied").unlink(missing_ok=True)
        self.run(f"{self._program} schedule")

    def refuse(self, text, status=1, times=None):
        """qsub answers so for its next `times` calls, or until accept()."""
        self._write("double/refusal.new", json.dumps([text, status, times])).rename(self._state / "refusal")

    def accept(self):
        (self._state / "refusal").unlink(missing_ok=True)

    def operate(self, action, id):
        """As the site: "hold", "release", "suspend" or "resume" a job, or kill it for its "memory"."""
        self.run(f"{self._program} operate {action} {id}")

    def stop_queue(self, queue):
        (self._state / f"stopped-{queue}").touch()

    def start_queue(self, queue):
        (self._state / f"stopped-{queue}").unlink()
        self.run(f"{self._program} schedule")

    def _end_jobs(self):
        self.occupy()
        super()._end_jobs()
        for name in ("jobs", "calls", "refusal", *(f"stopped-{queue}" for queue in self.queues)):
            (self._state / name).unlink(missing_ok=True)


class PbsProDouble(Double):
    KIND = "pbspro"


class TorqueDouble(Double):
    KIND = "torque"


class NqsvDouble(Double):
    KIND = "nqsv"
    COMMANDS = ("qsub", "qstat", "qdel", "qsig")


class NqsDouble(Double):
    KIND = "nqs"
    COMMANDS = ("qsub", "qstat", "qdel")
