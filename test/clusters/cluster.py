"""What a test can do with any cluster, ours or one named in a YAML file."""

import secrets
import subprocess

from .waiting import PATIENCE_SECONDS, wait_until

OCCUPIER = "occupier"

# Each prints the ids of the user's unfinished jobs, the first word of a line.
LIST_JOBS = {
    "slurm": f'squeue -h -u "$USER" -o "%i %j" | sed "/ {OCCUPIER}$/d"',
    "pbspro": 'qselect -u "$USER"',
    "torque": 'qselect -u "$USER" -s EHQRTW',
    "nqsv": "qstat | awk '$1 ~ /^[0-9]+[.]/'",
    "nqs": "qstat | grep -oE ' [0-9]+[.][a-z][^ ]*' || true",
    "host": """ps -u "$USER" -o pid=,sid=,args= | awk '$1 == $2 && /wrapper cjs-[0-9a-f]/'""",
}


class NoControl(Exception):
    """The test needs something that only a cluster of our own allows. pytest skips it."""


class Cluster:
    def __init__(self, name, settings, shell):
        self.name = name
        self.kind = settings["kind"]
        self.settings = settings
        self._shell = shell

    def __repr__(self):
        return self.name

    def entry(self, **changes):
        """For Desk.configure: its entry with these keys changed. None removes a key; `name` renames the entry."""
        name = changes.pop("name", self.name)
        return {name: {key: value for key, value in (self.settings | changes).items() if value is not None}}

    def run(self, script, check=True):
        """Runs sh there, with the scheduler's commands on PATH. Returns its standard output."""
        path = f"PATH={self.settings['path']}:$PATH\n" if "path" in self.settings else ""
        done = subprocess.run(
            self._shell,
            input=f"{path}{{\n{script}\n}} </dev/null\n",
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=PATIENCE_SECONDS,
        )
        if check and done.returncode:
            raise RuntimeError(f"on {self.name}, `{script}` exited {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def queue(self):
        """The scheduler's ids of the user's unfinished jobs."""
        return [line.split()[0] for line in self.run(LIST_JOBS[self.kind]).splitlines()]

    @property
    def spool(self):
        """As a word for the shell there."""
        return self.settings.get("spool", "~/.cjs")

    def find(self, start, expression):
        """The paths that find matches there. cjs clears up meanwhile, so what has vanished is no error."""
        script = f"errors=$(LC_ALL=C find {start} {expression} -print0 2>&1 >&3)"
        others = """! printf %s "$errors" | grep -v ': No such file or directory$' >&2"""
        return self.run(f"exec 3>&1; {script} || {others}").split("\0")[:-1]

    def purge(self, paths):
        """Removes them, even while cjs is adding to them."""
        remove = f"chmod -R u+rwx {paths}; rm -rf {paths} && echo gone"
        wait_until(lambda: self.run(remove, check=False), f"{paths} to go from {self.name}")

    def wait_queue(self, length):
        wait_until(lambda: len(self.queue()) == length, lambda: f"{length} jobs on {self.name}, not {self.queue()}")


class NamedCluster(Cluster):
    """Someone's real cluster. Tests use a spool of their own there, and leave deleting jobs to cjs."""

    def __init__(self, name, settings):
        self._switches = {key: settings.pop(key) for key in ("occupy", "free") if key in settings}
        self._occupied = False
        settings["spool"] = f"{settings.get('spool', '~/.cjs')}/test-{secrets.token_hex(4)}"
        super().__init__(name, settings, settings.get("command") or _ssh_shell(settings))

    def __getattr__(self, name):
        raise (AttributeError if name.startswith("_") else NoControl)(f"needs `{name}` of a loopback cluster")

    def queue(self):
        return [job for job in super().queue() if job not in self._foreign]

    def prepare(self):
        self._foreign = set(super().queue())

    def occupy(self):
        if "occupy" not in self._switches:
            raise NoControl(f"{self.name} has no `occupy` command")
        self._occupied = True
        self.run(self._switches["occupy"])

    def free(self):
        if self._occupied:
            self.run(self._switches["free"])
        self._occupied = False

    def reset(self):
        self.free()
        self.purge(self.spool)


def _ssh_shell(settings):
    if "ssh" not in settings:
        return ["sh"]
    options = {"identity_file": "IdentityFile", "known_hosts": "UserKnownHostsFile"}
    chosen = [f"-o{option}={settings[key]}" for key, option in options.items() if key in settings]
    return ["ssh", "-T", "-oBatchMode=yes", *chosen, f"ssh://{settings['ssh']}", "sh"]
