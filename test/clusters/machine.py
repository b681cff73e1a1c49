"""A machine made of namespaces: its own processes, host name, /tmp and one ordinary user.

The user is whoever runs the tests, under another name and without privileges, so root and others get the same
machine. Its first process reads a pipe from ours: however we end, the kernel then ends all that runs on it.
"""

import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

USER = "tester"
UID = 1000


class Process(NamedTuple):
    pid: int
    name: str
    arguments: str


class Machine:
    def __init__(self, name, root, home, visible, overlays, tmpfs):
        """Of our /tmp it sees only `visible`. `overlays` maps a path there to what is mounted over it."""
        self.home = home
        private_tmp = root / "tmp"
        private_tmp.mkdir()
        steps = [["hostname", name], ["mount", "-nt", "devpts", "-o", "ptmxmode=666", "devpts", "/dev/pts"]]
        steps += [["mount", "-n", "--bind", source, target] for target, source in overlays.items()]
        for path in sorted(path for path in visible if path.is_relative_to("/tmp")):
            inside = private_tmp / path.relative_to("/tmp")
            inside.mkdir(parents=True, exist_ok=True)
            steps.append(["mount", "-n", "--bind", path, inside])
        steps.append(["mount", "-n", "--rbind", private_tmp, "/tmp"])
        for path, size in tmpfs.items():
            steps += [["mkdir", "-p", path], ["mount", "-nt", "tmpfs", "-o", f"size={size}", "tmpfs", path]]
        # The shell outlives `cat` so that it reaps orphans.
        script = "\n".join([*(shlex.join(map(str, step)) for step in steps), "echo up", "cat -u", "exit"])
        self._keeper = subprocess.Popen(
            ["unshare", f"--map-user={UID}", f"--map-group={UID}", "--keep-caps", "--uts", "--pid", "--mount-proc"]
            + ["--kill-child", "sh", "-ec", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if self._keeper.stdout.readline() != b"up\n":
            raise RuntimeError(f"cannot make the namespaces of {name}; are user namespaces allowed here?")
        self._init = Path(f"/proc/{self._keeper.pid}/task/{self._keeper.pid}/children").read_text().strip()

    def shell(self):
        """The command line of a shell there."""
        variables = [f"HOME={self.home}", f"USER={USER}", f"LOGNAME={USER}", "PATH=/usr/bin:/bin:/usr/sbin"]
        enter = ["nsenter", "-t", self._init, "--user", "--mount", "--uts", "--pid", "--preserve-credentials"]
        return [*enter, "env", "-i", "-C", str(self.home), *variables, "sh"]

    def processes(self):
        found = []
        for entry in Path(f"/proc/{self._init}/root/proc").glob("[0-9]*"):
            try:
                name = (entry / "comm").read_text().strip()
                arguments = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
            except OSError:
                continue
            if arguments and entry.name != "1" and arguments != "cat -u":
                found.append(Process(int(entry.name), name, arguments))
        return found

    def close(self):
        self._keeper.communicate()
