"""TEST DOUBLES of OpenPBS and Torque. Every reply is in the form of one in test/recordings."""

import getopt
import os
import sys

from batch_system import BatchSystem, fail, seconds_in


def resources_in(options):
    return dict(item.partition("=")[::2] for name, value in options if name == "-l" for item in value.split(","))


def chunks_in(text):
    """(count, resources) for each part of a `select` or `nodes`."""
    for chunk in text.split("+"):
        parts = chunk.split(":")
        count = int(parts.pop(0)) if parts[0].isdigit() else 1
        yield count, dict(part.partition("=")[::2] for part in parts)


class PbsFamily(BatchSystem):
    KILL_MESSAGES = {"walltime": "=>> PBS: job killed: walltime {used} exceeded limit {limit}"}

    def qsub(self, arguments):
        try:
            script, pairs = self.read_request(arguments, self.LETTERS)
        except getopt.GetoptError as error:
            fail(2, f"qsub: invalid option -- '{error.opt}'")
        options, resources = dict(pairs), resources_in(pairs)
        queue = options.get("-q", self.site["queues"][0])
        if queue not in self.site["queues"]:
            fail(*self.UNKNOWN_QUEUE)
        for name in resources.keys() - self.RESOURCES:
            fail(self.UNKNOWN_RESOURCE[0], self.UNKNOWN_RESOURCE[1].format(name))
        if self.is_full(queue):
            fail(self.TOO_MANY[0], self.TOO_MANY[1].format(user=self.user.pw_name, server=self.server, queue=queue))
        cpus, node_lines = self.size(resources)
        name, walltime = options.get("-N", "STDIN"), seconds_in(resources.get("walltime", "0"))
        size = {"cpus": cpus, "node_lines": node_lines, "walltime": walltime}
        output, error = (options.get(option, "").removeprefix("localhost:") for option in ("-o", "-e"))
        files = {"output": output, "error": error, "direct": "d" in options.get("-k", "")}
        print(self.enqueue(script, name=name, queue=queue, **files, **size))

    def finish(self, job):
        if self.site["history"]:
            job["state"] = self.FINISHED
        else:
            super().finish(job)

    def comment(self, job):
        if "sessions" in job:
            return self.STARTED.format(host=job["hosts"][0], cpus=job["cpus"])
        return "Not Running: Queue not started." if self.is_stopped(job["queue"]) else None

    def qselect(self, arguments):
        options = dict(getopt.getopt(arguments, "N:s:u:")[0])
        for id, job in self.jobs.items():
            if options.get("-N", job["name"]) == job["name"] and job["state"] in options.get("-s", "HQRSC"):
                print(id)

    def qsig(self, arguments):
        options, (id,) = getopt.getopt(arguments, "s:")
        if not (job := self.find(id)):
            fail(153, f"qsig: Unknown Job Id {id}")
        if job["state"] != "R":
            fail(168, f"qsig: Request invalid for state of job {id}")
        self.send(job, dict(options).get("-s", "TERM"))

    def qstat(self, arguments):
        if arguments == ["-Bf"]:
            print(f"Server: {self.server}\n    server_state = Active\n    default_queue = {self.site['queues'][0]}\n")
        elif arguments == ["-Qf"]:
            for queue in self.site["queues"]:
                states = [job["state"] for job in self.jobs.values() if job["queue"] == queue]
                counts = f"Queued:{states.count('Q')} Held:0 Waiting:0 Running:{states.count('R')} Exiting:0"
                print(f"Queue: {queue}\n    queue_type = Execution\n    total_jobs = {len(states)}")
                print(f"    state_count = Transit:0 {counts} {self.LAST_COUNT}")
                print(f"    enabled = True\n    started = {not self.is_stopped(queue)}\n")
        elif arguments == ["--version"]:
            print(self.VERSION)
        elif arguments[:1] == ["-f"] or (arguments[:2] == ["-x", "-f"] and self.FINISHED == "F"):
            return self.describe(arguments[arguments.index("-f") + 1 :], history=arguments[0] == "-x")
        elif arguments[:-1] not in (["-u"], [*self.WITH_COMMENTS, "-u"]):
            fail(2, "qstat: this test double does not have these options")
        elif listed := [job for job in self.jobs.values() if job["state"] != "F"]:
            print(f"\n{self.server}: \n{self.WIDE_HEADING if '-w' in arguments else self.HEADING}")
            for job in listed:
                print(self.row(job, "-w" in arguments))
                if "-s" in arguments:
                    print(f"   {self.comment(job) or ' -- '}")

    def describe(self, ids, history):
        status = 0
        for id in ids:
            job = self.find(id)
            if history and not self.site["history"]:
                print(f"qstat: PBS is not configured to maintain job history {id}", file=sys.stderr)
            elif not job:
                print(f"qstat: {self.UNKNOWN_JOB} {id}", file=sys.stderr)
                status = 153
            elif job["state"] == "F" and not history:
                hint = "use -x or -H to obtain historical job information"
                print(f"qstat: {id} Job has finished, {hint}", file=sys.stderr)
                status = 35
            else:
                attributes = {"Job_Name": job["name"], "resources_used.mem": "4456kb" if "sessions" in job else None}
                attributes |= {"job_state": job["state"], "queue": job["queue"], "comment": self.comment(job)}
                attributes |= self.ending(job) if job["state"] == self.FINISHED else {}
                lines = [f"    {name} = {value}\n" for name, value in attributes.items() if value is not None]
                print(f"Job Id: {job['id']}\n{''.join(lines)}")
        return status

    def pbsdsh(self, arguments):
        if arguments[0] == "-n":  # as the real ones: none of the caller's variables, and none of its output
            kept = {name: os.environ[name] for name in ("HOME", "USER", "PBS_JOBID")} | {"PATH": "/usr/bin:/bin"}
            nowhere = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
            os.chdir(kept["HOME"])
            os.waitpid(os.posix_spawn(arguments[3], arguments[3:], kept, file_actions=nowhere), 0)
            return
        with open(os.environ["PBS_NODEFILE"]) as nodes:
            hosts = nodes.read().split()
        for _ in set(hosts) if arguments[0] == "-u" else hosts:
            os.posix_spawnp(arguments[1], arguments[1:], os.environ)
        for _ in set(hosts) if arguments[0] == "-u" else hosts:
            os.wait()


class PbsPro(PbsFamily):
    LETTERS = "A:e:fj:k:l:m:N:o:p:P:q:r:R:S:v:W:"
    RESOURCES = set("cput mem mpiprocs ncpus ngpus ompthreads pcput place pmem pvmem select vmem walltime".split())
    CHUNK_RESOURCES = {"host", "mem", "mpiprocs", "ncpus", "ngpus", "ompthreads", "vmem"}
    UNKNOWN_QUEUE = (170, "qsub: Unknown queue")
    UNKNOWN_RESOURCE = (187, "qsub: Unknown resource Resource_List.{}")
    TOO_MANY = (38, "qsub: would exceed queue generic's per-user limit")
    UNKNOWN_JOB = "Unknown Job Id"
    FINISHED = "F"
    STARTED = "Job run at Thu Dec 31 at 01:48 on ({host}:ncpus={cpus})"
    KILL_MESSAGES = PbsFamily.KILL_MESSAGES | {"memory": "=>> PBS: job killed: mem 90084kb exceeded limit 20480kb"}
    WITH_COMMENTS = ("-T", "-w", "-s")
    VERSION = "pbs_version = 23.06.06"
    LAST_COUNT = "Begun\n\t:0 "
    HEADING = """\
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----"""
    WIDE_HEADING = f"""\
{"":114}Est
{"":99}Req'd  Req'd   Start
Job ID                         Username        Queue           Jobname         SessID   NDS  TSK   Memory Time  S Time
------------------------------ --------------- --------------- --------------- -------- ---- ----- ------ ----- - -----\
"""

    def fail_to_connect(self, command):
        message = f"{command}: cannot connect to server {self.server} (errno=15010)"
        fail(255 if command == "qstat" else 162, "Connection refused", message)

    def size(self, resources):
        bare = {name: value for name, value in resources.items() if name in self.CHUNK_RESOURCES}
        chunks = list(chunks_in(resources["select"])) if "select" in resources else [(1, bare)]
        for name in {name for _, chunk in chunks for name in chunk} - self.CHUNK_RESOURCES:
            fail(187, f"qsub: Unknown resource: {name}")
        cpus = sum(count * int(chunk.get("ncpus", 1)) for count, chunk in chunks)
        return cpus, [int(chunk.get("mpiprocs", 1)) for count, chunk in chunks for _ in range(count)]

    def ending(self, job):
        substate, words, status = {
            None: (93, "failed", None) if job.get("status") else (92, "finished", None),
            "walltime": (93, "exceeded resource walltime", -29),
            "memory": (93, "exceeded resource mem", -27),
            "deleted": (91, "terminated", None),
        }[job.get("cause")]
        comment = self.comment(job) and f"{self.comment(job)} and {words}"
        return {"substate": substate, "comment": comment, "Exit_status": status or job.get("status")}

    def row(self, job, wide):
        def cut(text, width):
            return text.ljust(width) if len(text) <= width else text[: width - 1] + "*"

        cells = job["id"], self.user.pw_name, job["queue"], job["name"]
        names = " ".join(map(cut, cells, (30, 15, 15, 15) if wide else (15, 8, 8, 10)))
        return f"{names}    --    1 {job['cpus']:3}    --    --  {job['state']}   -- "

    def qdel(self, ids):
        status = 0
        for id in ids:
            if not (job := self.find(id)):
                print(f"qdel: Unknown Job Id {id}", file=sys.stderr)
                status = 153
            elif job["state"] == "F":
                print(f"qdel: Job has finished {id}", file=sys.stderr)
                status = 35
            else:
                self.delete(job)
        return status

    def pbsnodes(self, _):
        used, slots = self.used_cpus(), self.site["slots"]
        for node in self.site["nodes"]:
            here = slots if os.path.exists(f"{self.directory}/occupied") else min(used, slots)
            used = max(used - here, 0)
            print(f"{node}\n     Mom = {node}\n     state = {'job-busy' if here == slots else 'free'}")
            print(f"     resources_available.mem = 16gb\n     resources_available.ncpus = {slots}")
            print(f"     resources_available.ngpus = 2\n     resources_assigned.ncpus = {here}\n")


class Torque(PbsFamily):
    LETTERS = "A:e:j:k:l:m:nN:o:p:q:r:S:v:W:"
    RESOURCES = set("cput mem ncpus nodes pcput pmem procs pvmem select vmem walltime".split())
    UNKNOWN_QUEUE = (172, "qsub: submit error (Unknown queue MSG=requested queue not found)")
    UNKNOWN_RESOURCE = (189, "qsub: submit error (Unknown resource type  Resource_List.{})")
    TOO_MANY = (
        228,
        "qsub: submit error (Maximum number of jobs already in queue for user MSG=total number of current user's jobs "
        "exceeds the queue limit: user {user}@{server}, queue {queue})",
    )
    UNKNOWN_JOB = "Unknown Job Id Error"
    FINISHED = "C"
    STARTED = "Job started on Thu Dec 31 at 01:45"
    KILL_MESSAGES = PbsFamily.KILL_MESSAGES | {"memory": "=>> PBS: job killed: vmem 92246016 exceeded limit 20971520"}
    WITH_COMMENTS = ("-s",)
    VERSION = "Version: 6.1.3.h5\nCommit: "
    LAST_COUNT = "Comp\n\tlete:0 "
    HEADING = """\
                                                                                  Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------"""

    def fail_to_connect(self, command):
        fail(111, f"{command}: cannot connect to server {self.server} (errno=111) Connection refused")

    def size(self, resources):
        lines = [int(resources.get("procs", 1))]
        if "nodes" in resources:
            chunks = list(chunks_in(resources["nodes"]))
            lines = [int(chunk.get("ppn", 1)) for count, chunk in chunks for _ in range(count)]
            too_wide = max(count for count, _ in chunks) > len(self.site["nodes"]) or max(lines) > self.site["slots"]
            if too_wide or any(chunk.keys() - {"ppn"} for _, chunk in chunks):
                fail(
                    190,
                    "qsub: submit error (Job exceeds queue resource limits MSG=cannot locate feasible nodes (nodes "
                    "file is empty, all systems are busy, or no nodes have the requested feature))",
                )
        return sum(lines), lines

    def ending(self, job):
        return {
            "exit_status": {"walltime": -11, "memory": -10, "deleted": 271}.get(job.get("cause"), job.get("status"))
        }

    def row(self, job, _):
        names = f"{job['id']:23.23} {self.user.pw_name:11} {job['queue']:8.8} {job['name']:16.16}"
        return f"{names}    --      1 {job['cpus']:6}       --   01:00:00 {job['state']}       -- "

    def qdel(self, ids):
        status = 0
        for id in ids:
            if not (job := self.find(id)):
                print(f"qdel: nonexistent job id: {id}", file=sys.stderr)
                status = 153
            elif job["state"] == "C":
                complaint = "Request invalid for state of job MSG=invalid state for job - COMPLETE"
                print(f"qdel: {complaint} {id}", file=sys.stderr)
                status = status or 170
            else:
                self.delete(job)
        return status

    def pbsnodes(self, _):
        state = "job-exclusive" if os.path.exists(f"{self.directory}/occupied") else "free"
        for node in self.site["nodes"]:
            print(f"{node}\n     state = {state}\n     power_state = Running\n     np = {self.site['slots']}")
            print("     ntype = cluster\n     status = opsys=linux,physmem=16777216kb,ncpus=2\n")
