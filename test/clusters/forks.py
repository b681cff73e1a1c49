"""Counts the processes that a login starts."""

import os
import shlex

# Builtins only, so that counting counts nothing.
COUNTER = 'while read -r _ <"$0/ask"; do read -r pid </proc/sys/kernel/ns_last_pid; echo "$pid" >"$0/answer"; done'


class CountedLogin:
    """A login to a cluster whose shell has a process namespace of its own, where pids are given out one by one.

    Threads take pids too. A host's jobs would be inside the namespace, so it is for a cluster with a scheduler.
    """

    def __init__(self, cluster):
        self._cluster = cluster
        self._directory = cluster.home / "counter"
        self._directory.mkdir()
        os.mkfifo(self._directory / "ask")
        os.mkfifo(self._directory / "answer")

    def entry(self, **changes):
        counter = shlex.join(["bash", "-c", COUNTER, str(self._directory)])
        # The first process stays, to reap the agent's tasks. bash gives the shell its input only if told to.
        first = f"{counter} </dev/null >/dev/null 2>&1 & sh <&0 & wait $!"
        shell = shlex.join(["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", "bash", "-c", first])
        login = {"ssh": None, "identity_file": None, "known_hosts": None}
        return self._cluster.entry(**login, command=[*self._cluster.ssh_command(), shell], **changes)

    def processes(self):
        (self._directory / "ask").write_text("\n")
        return int((self._directory / "answer").read_text())
