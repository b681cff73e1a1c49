"""A real sshd on a machine of its own. The other loopback clusters add a scheduler to it."""

import random
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from .cluster import Cluster, NoControl
from .machine import UID, USER, Machine
from .waiting import wait_until

SLURM_COMMANDS = ("sbatch", "squeue", "sinfo", "scontrol", "scancel", "srun")

# A site's login environment: one variable, and a `module` that knows the modules in $SITE_MODULES.
SITE_PROFILE = """\
module() {
  case $1 in
  load | add | is-avail)
    for wanted in $(shift; echo "$@"); do
      case " $SITE_MODULES " in
      *" $wanted "* | *" $wanted/"*)
        [ "$1" = is-avail ] || export LOADEDMODULES=${LOADEDMODULES:+$LOADEDMODULES:}$wanted ;;
      *) echo "ERROR: Unable to locate a modulefile for '$wanted'" >&2; return 1 ;;
      esac
    done ;;
  avail | -t | --terse) printf '%s\\n' $SITE_MODULES >&2 ;;
  esac
}
[ -z "${BASH_VERSION-}" ] || export -f module
"""

# From OpenSSH 9.8 on, a connection has programs of its own.
SSHD = ("sshd", "sshd-session", "sshd-auth")


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Host(Cluster):
    KIND = "host"
    DAEMONS = ()
    port = 20022

    def __init__(
        self,
        lab,
        name,
        *,
        slots=8,
        sshd_config=(),
        shell="/bin/bash",
        profile="",
        modules=("gcc/12",),
        home=None,
        visible=(),
        files=None,
        tmpfs=None,
    ):
        self.slots = slots
        self.user = USER
        # An address of its own, so that no port is ever taken, even while its sshd is stopped.
        self.address = "127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3))
        self.root = lab.new_directory(name)
        self.home = Path(home or self.root / "home")
        self.bin = self.root / "bin"
        self.identity_file = lab.identity_file
        self.known_hosts = self.root / "known_hosts"
        self.ssh = f"{USER}@{self.address}:{self.port}"
        self.name = name
        for directory in (self.home, self.bin, self.root / "profile.d"):
            directory.mkdir(exist_ok=True)

        site = f"export SITE_NAME={name} SITE_MODULES={shlex.quote(' '.join(modules))} PATH={self.bin}:$PATH\n"
        self._write("profile.d/site.sh", f"{site}{SITE_PROFILE}{profile}\n")
        self._configure_sshd(sshd_config)
        replaced = {
            "/etc/passwd": f"root:x:0:0::/:/bin/sh\n{USER}:x:{UID}:{UID}::{self.home}:{shell}\n",
            "/etc/group": f"root:x:0:\n{USER}:x:{UID}:\n",
            "/etc/hosts": "".join(f"127.0.0.1 {name}\n" for name in [*self._host_names(), "localhost"]),
            "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        } | (files or {})
        overlays = {path: self._write(path.replace("/", "_"), text) for path, text in replaced.items()}
        overlays |= {"/etc/profile.d": self.root / "profile.d"} | self._scheduler_overlays()
        visible = {self.root, self.home, *lab.visible, *map(Path, visible)}
        self.machine = Machine(name, self.root, self.home, visible, overlays, tmpfs or {})

        settings = {"kind": self.KIND, "ssh": self.ssh, "poll": "2s", "submits_per_minute": 0}
        settings |= {"identity_file": str(self.identity_file), "known_hosts": str(self.known_hosts)}
        super().__init__(name, settings | self._scheduler_settings(), self.machine.shell())

    def _host_names(self):
        return [self.name]

    def _scheduler_overlays(self):
        not_a_program = self._write("not-a-program", "")
        return {path: not_a_program for path in map(shutil.which, SLURM_COMMANDS) if path}

    def _scheduler_settings(self):
        return {"slots": self.slots}

    def _write(self, name, text):
        (self.root / name).write_text(text)
        return self.root / name

    def _configure_sshd(self, lines):
        self.known_hosts.write_text(f"[{self.address}]:{self.port} {make_key(self.root / 'host_key')}")
        self._write("authorized_keys", Path(f"{self.identity_file}.pub").read_text())
        defaults = [
            f"ListenAddress {self.address}:{self.port}",
            f"HostKey {self.root}/host_key",
            f"AuthorizedKeysFile {self.root}/authorized_keys",
            "PidFile none",
            "StrictModes no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "KexAlgorithms curve25519-sha256",
            "MaxStartups 100",
            "Subsystem sftp internal-sftp",
        ]
        # For each keyword, sshd takes the first value.
        self._write("sshd_config", "\n".join([*lines, *defaults, ""]))

    def _start_daemon(self, name, arguments):
        self.run(f"setsid -f {name} {arguments} >>{self.root}/{name}.log 2>&1")

    def _named(self, names):
        return [str(process.pid) for process in self.processes() if process.name in names]

    def _signal(self, signal, names):
        if pids := self._named(names):
            self.run(f"kill -{signal} {' '.join(pids)}", check=False)
        return not pids

    def _wait_for_port(self, address, port):
        listener = f" {socket.inet_aton(address)[::-1].hex().upper()}:{port:04X} 00000000:0000 0A "
        wait_until(
            lambda: listener in Path("/proc/net/tcp").read_text(),
            lambda: f"port {port} of {self.name}\n{self.logs()}",
            timeout=60,
        )

    def logs(self):
        return "\n".join(f"--- {log}\n{log.read_text(errors='replace')[-2000:]}" for log in self.root.glob("*.log"))

    def processes(self):
        """(pid, name, arguments) of all that runs there. The pids are that machine's own."""
        return self.machine.processes()

    def logins(self):
        return (self.root / "sshd.log").read_text().count("Accepted ")

    def put_in_front(self, command, lines):
        """Runs these lines of sh in place of the site's command, and then that itself, which is "$real"."""
        real = self.bin / f"{command}.real"
        if not real.exists():
            own = self.bin / command
            own.rename(real) if own.exists() else real.symlink_to(shutil.which(command))
        self._write(f"bin/.{command}", f'#!/bin/sh\nreal={real}\n{lines}\nexec "$real" "$@"\n').chmod(0o755)
        (self.bin / f".{command}").rename(self.bin / command)

    def ssh_command(self, *options):
        """OpenSSH's command line for a shell there, as for `command:`."""
        trust = ["-F/dev/null", f"-i{self.identity_file}", f"-oUserKnownHostsFile={self.known_hosts}"]
        return ["ssh", "-T", *trust, *options, f"-p{self.port}", f"{USER}@{self.address}"]

    def allow_login_to(self, other):
        """Lets plain `ssh` get from this machine to the other."""
        directory = self.home / ".ssh"
        directory.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(self.identity_file, directory / "id_ed25519")
        with open(directory / "known_hosts", "a") as known_hosts:
            known_hosts.write(other.known_hosts.read_text())

    def start_sshd(self):
        self._signal("CONT", SSHD)
        if not self._named(SSHD):
            self.run(f"setsid -f /usr/sbin/sshd -D -f {self.root}/sshd_config -E {self.root}/sshd.log >/dev/null 2>&1")
            self._wait_for_port(self.address, self.port)

    def stop_sshd(self):
        """Open connections end too. Jobs go on."""
        wait_until(lambda: self._signal("KILL", SSHD), "sshd to end")

    def freeze_sshd(self):
        """Connections stay open and silent, until start_sshd()."""
        self._signal("STOP", SSHD)

    def start_scheduler(self):
        pass

    def occupy(self):
        raise NoControl("a host has no scheduler to keep busy")

    def free(self):
        pass

    def prepare(self):
        pass

    def start(self):
        self.start_sshd()
        self.start_scheduler()

    def _end_jobs(self):
        def ended():
            names = {process.name for process in self.processes()}
            return self._signal("KILL", names - {*SSHD, *self.DAEMONS})

        wait_until(ended, lambda: f"the end of {self.processes()}")

    def reset(self):
        """As it was when new."""
        self.start()
        self._end_jobs()
        self.free()
        empty_home = "chmod -R u+rwx .; find . -mindepth 1 -delete && echo empty"
        wait_until(lambda: self.run(empty_home, check=False), f"an empty home on {self.name}")

    def close(self):
        self.machine.close()
