"""TEST DOUBLES of NQSV and classic NQS, from the sources in docs/schedulers.md. Where none shows a reply, they say
nothing, or that they are doubles."""

import getopt
import os
import signal

from batch_system import BatchSystem, fail, seconds_in

NQSV_RESOURCES = """elapstim_req cputim_prc  cputim_job  cpunum_job  filenum_prc
               memsz_job    datasz_prc  stacksz_prc coresz_prc  filesz_prc
               vmemsz_prc   vmemsz_job  socknum_job gpunum_job
               vecputim_prc vememsz_prc """

NQSV_HEADING = """\
RequestID       ReqName  UserName Queue     Pri STT S   Memory      CPU   Elapse R H M Jobs
--------------- -------- -------- -------- ---- --- - -------- -------- -------- - - - ----"""

NQSV_QUEUE_HEADING = """\
=========================================
QueueName       SCH JSVs ENA STS  PRI  TOT ARR WAI QUE PRR RUN POR EXT HLD HOL SUS MIG STG
--------------- --- ---- ------- ---- ----------------------------------------------------"""


class NqsFamily(BatchSystem):
    WALLTIME_SIGNAL = signal.SIGKILL

    def fail_to_connect(self, command):
        fail(1, f"{command}: cannot connect to this test double")

    def accept(self, script, options, **request):
        queue = options.get("-q", self.site["queues"][0])
        if queue not in self.site["queues"]:
            fail(1, f"qsub: this test double has no queue {queue}")
        if self.is_full(queue):
            fail(1, "qsub: too many requests for this test double")
        id = self.enqueue(script, queue=queue, output=options.get("-o"), error=options.get("-e"), **request)
        print(f"Request {id} submitted to queue: {queue}.")


class Nqsv(NqsFamily):
    KILL_MESSAGES = {"walltime": "%NQSV(INFO): Batch job received signal SIGKILL. (Exceeded per-req elapse time limit)"}
    CODES = {"Q": "QUE", "H": "HLD", "R": "RUN", "S": "SUS"}
    LONG_OPTIONS = "accept-sigterm= exclusive group= use-hca= venode= venum-lhost= warning-signal=".split()

    def qsub(self, arguments):
        script, pairs = self.read_request(arguments, "A:b:e:j:l:m:N:o:p:q:r:S:T:U:v:y:", self.LONG_OPTIONS)
        options = dict(pairs)
        limits = dict(value.replace('"', "").split(",")[0].partition("=")[::2] for name, value in pairs if name == "-l")
        if limits.keys() - set(NQSV_RESOURCES.split()):
            fail(1, "Invalid syntax following -l flag.", f"resource_name: {NQSV_RESOURCES}", "Request not queued.")
        if os.path.exists(options.get("-o", "")) and not os.path.isfile(options["-o"]):
            fail(1, "NQScrereq: [BSV EINVAL] Not a regular file.")
        hosts = int(options.get("-b", 1))
        self.accept(
            script,
            options,
            name=options.get("-N", "STDIN"),
            cpus=hosts * int(limits.get("cpunum_job", 1)),
            node_lines=[1] * hosts,
            walltime=seconds_in(limits.get("elapstim_req", "0")),
            starts=hosts if options.get("-T", "distrib") == "distrib" else 1,
            ignores_sigterm=options.get("--accept-sigterm") != "yes",
        )

    def variables(self, job):
        return [{"PBS_JOBID": f"{node}:{job['id']}"} for node in range(job["starts"])]

    def qstat(self, arguments):
        if arguments == ["-Q"]:
            print(f"[EXECUTION QUEUE] Batch Server Host: {self.server}\n{NQSV_QUEUE_HEADING}")
            for queue in self.site["queues"]:
                states = [job["state"] for job in self.jobs.values() if job["queue"] == queue]
                counts = [len(states), 0, 0, states.count("Q"), 0, states.count("R"), *[0] * 7]
                print(f"{queue:15}   1    1 ENA ACT   30 " + "".join(f"{count:4}" for count in counts))
        elif arguments[:1] == ["-f"]:
            for id in arguments[1:]:
                if job := self.find(id):
                    print(f"Request ID: {job['id']}\n    Request Name = {job['name']}")
                    if state := {"Q": "Queued", "R": "Running"}.get(job["state"]):
                        print(f"    Current State           = {state}")
                else:
                    print(f"Batch Request: {id} does not exist on {self.server}.")
        elif arguments:
            fail(1, f"qstat: invalid option -- '{arguments[0].lstrip('-')[:1]}'")
        elif self.jobs:
            print(NQSV_HEADING)
            for id, job in self.jobs.items():
                names = f"{id:15.15} {job['name']:8.8} {self.user.pw_name:8} {job['queue']:8.8}"
                print(f"{names}    0 {self.CODES[job['state']]} -    1.00G     0.10        4 Y Y Y    1")

    def qdel(self, ids):
        for job in filter(None, map(self.find, ids)):
            if job["state"] in "QH":
                print(f"Request {job['id']} was deleted.")
            self.delete(job)

    def qsig(self, arguments):
        options, ids = getopt.getopt(arguments, "s:")
        for job in filter(None, map(self.find, ids)):
            if job["state"] == "R":
                self.send(job, dict(options)["-s"])


class Nqs(NqsFamily):
    PREFIX = "#@$"

    def qsub(self, arguments):
        spelled_out = [f"-{word}" if word in ("-eo", "-nr", "-lT", "-lM") else word for word in arguments]
        script, pairs = self.read_request(spelled_out, "A:c:e:o:q:r:s:", ["eo", "nr", "lT=", "lM="])
        options = dict(pairs)
        self.accept(script, options, name=options.get("-r", "STDIN"), cpus=int(options.get("-c", 1)))

    def variables(self, job):
        return [{"QSUB_REQID": job["id"]}]

    def qstat(self, _):
        for place, (id, job) in enumerate(self.jobs.items(), 1):
            state = f"RUNNING {job['sessions'][0]:9}" if job["state"] in "RS" else "QUEUED"
            state = "HOLDING" if job["state"] == "H" else state
            print(f"{place:5}:{job['name']:>15.15} {id:>17} {self.user.pw_name:>16}  61  {state}")

    def qdel(self, arguments):
        """Without a signal, it leaves a running request alone."""
        option = arguments.pop(0)[1:] if arguments[0].startswith("-") else None
        jobs = list(map(self.find, arguments))
        for job in filter(None, jobs):
            if job["state"] in "QH":
                self.delete(job)
            elif option:
                self.send(job, "KILL" if option == "k" else option)
        return int(None in jobs)
