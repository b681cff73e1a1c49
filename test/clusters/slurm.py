"""A real Slurm, with its munge, behind the sshd."""

import contextlib
import os
import random
import socket

from .cluster import OCCUPIER
from .host import Host
from .waiting import wait_until

CONFIGURATION = """\
ClusterName={name}
SlurmctldHost={name}
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={root}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={root}/slurm
SlurmdSpoolDir={root}/slurm/%n
SlurmctldPidFile={root}/slurm/slurmctld.pid
SlurmdPidFile={root}/slurm/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
KillWait=5
GresTypes=gpu
"""


def free_port():
    """On 127.0.0.1, to which srun's replies go whatever the node's address; below the kernel's own choices."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(10000, 32000)))
            return probe.getsockname()[1]


class Slurm(Host):
    KIND = "slurm"
    DAEMONS = ("munged", "slurmctld", "slurmd", "slurmscriptd", "slurmstepd")

    def __init__(self, lab, name, *, nodes=1, queues=("workq", "long"), slurm_conf=(), **options):
        """A queue is a name, then any of a partition's settings: "short MaxTime=10". The first is the default."""
        self.nodes = [f"{name}-n{number}" for number in range(1, nodes + 1)]
        self._controller_port = free_port()
        self.queues = [queue.split()[0] for queue in queues]
        self._lines = [
            f"PartitionName={queue} Nodes=ALL Default={'YES' if queue == queues[0] else 'NO'}" for queue in queues
        ] + list(slurm_conf)
        super().__init__(lab, name, **options)

    def _host_names(self):
        return [self.name, *self.nodes]

    def _scheduler_settings(self):
        return {}

    def _scheduler_overlays(self):
        (self.root / "slurm").mkdir()
        nodes = [
            f"NodeName={node} NodeHostname={self.name} Port={free_port()} CPUs={self.slots} RealMemory=16384 Gres=gpu:2"
            for node in self.nodes
        ]
        head = CONFIGURATION.format(name=self.name, port=self._controller_port, user=self.user, root=self.root)
        self._write("slurm/slurm.conf", "\n".join([head, *nodes, *self._lines, ""]))
        # Two devices that Slurm can hand out as GPUs.
        self._write("slurm/gres.conf", "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
        (self.root / "munge.key").write_bytes(os.urandom(128))
        (self.root / "munge.key").chmod(0o600)
        return {"/etc/slurm": self.root / "slurm"}

    def start_scheduler(self):
        self._signal("CONT", ["slurmctld"])
        if self._named(["slurmctld"]):
            return
        if not self._named(["munged"]):
            files = f"--socket={self.root}/munge.socket --key-file={self.root}/munge.key"
            files += f" --pid-file={self.root}/munge.pid --seed-file={self.root}/munge.seed"
            self._start_daemon("munged", f"--foreground --force --origin=127.0.0.1 {files}")
            wait_until(lambda: self.run(f"munge -n --socket={self.root}/munge.socket", check=False), self.logs)
        self._start_daemon("slurmctld", "-D")
        self._wait_for_port("127.0.0.1", self._controller_port)
        if not self._named(["slurmd"]):
            for node in self.nodes:
                self._start_daemon("slurmd", f"-D -N {node}")
        wait_until(lambda: set(self.run("sinfo -hN -o %t").split()) <= {"idle", "mix", "alloc", "comp"}, self.logs)

    def stop_scheduler(self):
        """The controller saves its queue and ends. Running jobs go on."""
        self._signal("TERM", ["slurmctld"])
        wait_until(lambda: not self._named(["slurmctld"]), "slurmctld to end")

    def freeze_scheduler(self):
        """Its commands hang, until start_scheduler()."""
        self._signal("STOP", ["slurmctld"])

    def occupy(self):
        """Takes every node, once they are free, with an allocation that queue() does not show."""
        self.run(f"salloc --no-shell -J {OCCUPIER} -N {len(self.nodes)} --exclusive")

    def free(self):
        self.run(f"scancel -n {OCCUPIER}")

    def _end_jobs(self):
        if self.run("squeue -h"):
            self.run("scancel --me -t PD; scancel --me --full --signal=KILL; scancel --me", check=False)
            wait_until(lambda: not self.run("squeue -h"), lambda: self.run("squeue"))
        super()._end_jobs()  # without cgroups, Slurm loses track of orphans
