"""A real Slurm with a real slurmdbd and MariaDB, so that sacct works."""

from .slurm import Slurm, free_port
from .waiting import wait_until

CONFIGURATION = """\
AuthInfo=socket={root}/munge.socket
CommunicationParameters=NoInAddrAny
DbdHost={name}
DbdPort={port}
SlurmUser={user}
PidFile={root}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
"""


class AccountingSlurm(Slurm):
    DAEMONS = (*Slurm.DAEMONS, "mariadbd", "slurmdbd")

    def __init__(self, lab, name, *, slurm_conf=(), **options):
        self._accounts_port = free_port()
        self._database_port = free_port()
        super().__init__(lab, name, slurm_conf=slurm_conf, **options)

    def _scheduler_overlays(self):
        self._lines += [
            "AccountingStorageType=accounting_storage/slurmdbd",
            f"AccountingStoragePort={self._accounts_port}",
            f"AccountingStoragePass={self.root}/munge.socket",
            "AccountingStoreFlags=job_comment,job_script",
        ]
        overlays = super()._scheduler_overlays()
        ports = {"port": self._accounts_port, "database_port": self._database_port}
        text = CONFIGURATION.format(root=self.root, name=self.name, user=self.user, **ports)
        self._write("slurm/slurmdbd.conf", text).chmod(0o600)
        return overlays

    def _start_daemon(self, name, arguments):
        if name == "slurmctld" and not self._named(["slurmdbd"]):
            self._start_accounting()
        super()._start_daemon(name, arguments)

    def _start_accounting(self):
        (self.root / "database").mkdir()
        options = (
            f"--no-defaults --skip-grant-tables --datadir={self.root}/database --socket={self.root}/database.socket"
        )
        options += f" --bind-address=127.0.0.1 --port={self._database_port} --innodb-flush-method=nosync"
        self._start_daemon("mariadbd", options)
        self._wait_for_port("127.0.0.1", self._database_port)
        self._start_daemon("slurmdbd", "-D")
        self._wait_for_port("127.0.0.1", self._accounts_port)
        wait_until(lambda: self.run("sacctmgr list cluster", check=False), self.logs)
