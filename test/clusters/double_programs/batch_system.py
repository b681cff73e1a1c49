"""The queue behind every test double. No daemon runs: whoever changes the queue starts what fits."""

import contextlib
import fcntl
import getopt
import json
import os
import pwd
import select
import shutil
import signal
import sys
import time

KILL_DELAY_SECONDS = 5


def fail(status, *lines):
    print(*lines, sep="\n", file=sys.stderr)
    sys.exit(status)


def seconds_in(text):
    return sum(int(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def signal_sessions(sessions, number):
    """Returns whether they had any process."""
    found = False
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) in sessions:
                os.kill(pid, number)
                found = True
    return found


class BatchSystem:
    PREFIX = "#PBS"
    WALLTIME_SIGNAL = signal.SIGTERM
    KILL_MESSAGES = {}

    def __init__(self, directory, site):
        self.directory = directory
        self.site = site
        self.server = site["name"]
        self.user = pwd.getpwuid(os.getuid())

    def __enter__(self):
        self._lock = open(f"{self.directory}/lock", "w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.jobs, self._last_number = {}, 100
        with contextlib.suppress(FileNotFoundError), open(f"{self.directory}/jobs") as file:
            self.jobs, self._last_number = json.load(file)

    def __exit__(self, *_):
        if not any(os.path.exists(f"{self.directory}/{flag}") for flag in ("occupied", "down")):
            self._start_what_fits()
        with open(f"{self.directory}/jobs.new", "w") as file:
            json.dump([self.jobs, self._last_number], file)
        os.replace(file.name, f"{self.directory}/jobs")
        self._lock.close()

    def read_request(self, arguments, letters, long_options=()):
        """The script, and its directives then the command line as (option, value) pairs."""
        options, operands = getopt.getopt(arguments, letters, long_options)
        with open(operands[0] if operands else 0) as file:
            script = file.read()
        directives = []
        for line in script.splitlines():
            if line.strip() and not line.startswith("#"):
                break
            if line.startswith(self.PREFIX):
                directives += getopt.getopt(line.removeprefix(self.PREFIX).split(), letters, long_options)[0]
        return script, directives + options

    def refuse_if_told_to(self):
        path = f"{self.directory}/refusal"
        with contextlib.suppress(FileNotFoundError), open(path, "r+") as file:
            text, status, times = json.load(file)
            if times == 1:
                os.unlink(path)
            file.seek(0)
            file.truncate()
            json.dump([text, status, times and times - 1], file)
            fail(status, text)

    def is_full(self, queue):
        queues = [job["queue"] for job in self.unfinished().values()]
        return 0 < self.site["max_jobs"] <= len(queues) or 0 < self.site["limits"].get(queue, 0) <= queues.count(queue)

    def is_stopped(self, queue):
        return os.path.exists(f"{self.directory}/stopped-{queue}")

    def unfinished(self):
        return {id: job for id, job in self.jobs.items() if job["state"] not in "CF"}

    def operate(self, arguments):
        """What the site does to a job."""
        action, job = arguments[0], self.find(arguments[1])
        if action == "memory":
            return self.kill(job, "memory")
        changes = {"hold": "QH", "release": "HQ", "suspend": "RS", "resume": "SR"}
        before, after = changes[action]
        if job["state"] != before:
            fail(1, f"cannot {action} a job in state {job['state']}")
        job["state"] = after
        if "S" in (before, after):
            self.send(job, "STOP" if after == "S" else "CONT")

    def find(self, id):
        return self.jobs.get(f"{id.split('.')[0]}.{self.server}")

    def enqueue(self, script, *, name, queue, output, error, cpus=1, node_lines=(1,), walltime=0, **more):
        self._last_number += 1
        id = f"{self._last_number}.{self.server}"
        with open(f"{self.directory}/{id}.SC", "w") as file:
            file.write(script)
        os.chmod(file.name, 0o700)
        nodes = self.site["nodes"]
        self.jobs[id] = more | {
            "id": id,
            "name": name,
            "queue": queue,
            "state": "Q",
            "cpus": cpus,
            "hosts": [nodes[at % len(nodes)] for at, lines in enumerate(node_lines) for _ in range(lines)],
            "walltime": walltime,
            "output": os.path.abspath(output or f"{name}.o{self._last_number}"),
            "error": os.path.abspath(error or f"{name}.e{self._last_number}"),
        }
        return id

    def used_cpus(self):
        return sum(job["cpus"] for job in self.jobs.values() if job["state"] == "R")

    def send(self, job, name):
        number = int(name) if name.isdigit() else signal.Signals["SIG" + name.removeprefix("SIG")]
        signal_sessions(job["sessions"], number)

    def delete(self, job, first_signal="TERM"):
        job.setdefault("cause", "deleted")
        if job["state"] in "RS":
            job.setdefault("deleted", time.time())
            self.send(job, first_signal)
            self.send(job, "CONT")
        else:
            self.finish(job)

    def kill(self, job, cause):
        job["cause"] = cause
        if message := self.KILL_MESSAGES.get(cause):
            with open(self._stream_files(job)[1], "a") as errors:
                print(message.format(limit=job["walltime"], used=job["walltime"] + 1), file=errors)
        self.delete(job, self.WALLTIME_SIGNAL.name)

    def finish(self, job):
        del self.jobs[job["id"]]

    def variables(self, job):
        """One set for each start of the script."""
        return [{"PBS_JOBID": job["id"], "PBS_JOBNAME": job["name"], "PBS_QUEUE": job["queue"]}]

    def _start_what_fits(self):
        for job in self.jobs.values():
            fits = self.used_cpus() + job["cpus"] <= self.site["slots"] * len(self.site["nodes"])
            if job["state"] == "Q" and fits and not self.is_stopped(job["queue"]):
                job["state"] = "R"
                job["sessions"] = self._start_supervisor(job)

    def _start_supervisor(self, job):
        sys.stdout.flush()
        report, reporter = os.pipe()
        if os.fork():
            os.close(reporter)
            with open(report) as file:
                return json.load(file)
        try:
            os.setsid()
            self._lock.close()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            os.closerange(3, reporter)
            os.closerange(reporter + 1, 64)
            sessions = self._start_scripts(job)
            with open(reporter, "w") as file:
                json.dump(sessions, file)
            self._supervise(job, sessions)
        finally:
            os._exit(0)

    def _stream_files(self, job):
        """Where its output and errors go while it runs."""
        if job.get("direct"):
            return job["output"], job["error"]
        return f"{self.directory}/{job['id']}.OU", f"{self.directory}/{job['id']}.ER"

    def _start_scripts(self, job):
        """As PBS does: a login shell is given the script's name."""
        files = f"{self.directory}/{job['id']}"
        with open(f"{files}.nodes", "w") as nodes, open(f"{files}.start", "w") as start:
            nodes.write("".join(f"{host}\n" for host in job["hosts"]))
            start.write(f"{files}.SC\n")
        user = self.user
        base = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
        base |= {"PATH": "/usr/bin:/bin"} | ({"PBS_NODEFILE": nodes.name} if self.PREFIX == "#PBS" else {})
        os.chdir(user.pw_dir)
        os.umask(0o077)
        streams = [(os.POSIX_SPAWN_OPEN, 0, start.name, os.O_RDONLY, 0)] + [
            (os.POSIX_SPAWN_OPEN, stream, path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            for stream, path in enumerate(self._stream_files(job), 1)
        ]
        defaults = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ}
        signal.signal(signal.SIGTERM, signal.SIG_IGN if job.get("ignores_sigterm") else signal.SIG_DFL)
        login = ["-" + os.path.basename(user.pw_shell)]
        return [
            os.posix_spawn(user.pw_shell, login, base | own, file_actions=streams, setsid=True, setsigdef=defaults)
            for own in self.variables(job)
        ]

    def _supervise(self, job, sessions):
        began, status = time.time(), 0
        shells = {os.pidfd_open(pid): pid for pid in sessions}
        while True:
            for ended in select.select(list(shells), [], [], 0.5 if shells else 0.05)[0]:
                status = os.waitstatus_to_exitcode(os.waitpid(shells.pop(ended), 0)[1])
            with self:
                job = self.jobs[job["id"]]
                if 0 < job["walltime"] < time.time() - began and "deleted" not in job:
                    self.kill(job, "walltime")
                if "deleted" in job:
                    over = time.time() > job["deleted"] + KILL_DELAY_SECONDS or not signal_sessions(sessions, 0)
                else:
                    over = not shells
                if over:
                    signal_sessions(sessions, signal.SIGKILL)
                    self._deliver(job)
                    job["status"] = status if status >= 0 else 256 - status
                    self.finish(job)
                    return

    def _deliver(self, job):
        files = self._stream_files(job)
        if self.site["epilogue"]:
            with contextlib.suppress(OSError), open(files[0], "a") as output:
                print(self.site["epilogue"], file=output)
        for written, destination in zip(files, (job["output"], job["error"]), strict=True):
            if written != destination:
                with contextlib.suppress(OSError):
                    shutil.copyfile(written, destination)
