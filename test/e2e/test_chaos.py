"""The promises on three real Slurm clusters, while everything around the jobs is broken in turn."""

import contextlib
import itertools
import os
import random
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from clusters import wait_until

DISK = "/tmp/scratch"

# A script that meets a full disk waits for room, so that any wrong result is the fault of cjs.
SCRIPT = """\
cd "$PBS_O_WORKDIR"
sleep {seconds}
until cat input input >result; do sleep 1; done 2>/dev/null
until echo job {number}; do sleep 1; done 2>/dev/null
"""


def pids_of(cluster, name):
    return " ".join(str(process.pid) for process in cluster.processes() if process.name == name)


def kill_core(cjs, _cluster):
    cjs.kill_core()
    yield


def refuse_the_cores_writes(cjs, _cluster):
    """As a full disk at home would: the store, the log and results cannot be written."""
    pid = cjs.status()["pid"]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    with contextlib.suppress(ProcessLookupError):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def kill_sshd(_cjs, cluster):
    cluster.stop_sshd()
    yield
    cluster.start_sshd()


def freeze_link(_cjs, cluster):
    cluster.freeze_sshd()
    yield
    cluster.start_sshd()


def kill_scheduler(_cjs, cluster):
    """It forgets its last few seconds: jobs that it had accepted, started or finished, and ids that it had given out.

    Slurm itself kills a running job that it has forgotten, so the running ones are let end first.
    """
    cluster.run("scontrol update partitionname=workq state=down")
    time.sleep(1)  # for a launch that is on its way to the node
    wait_until(lambda: not pids_of(cluster, "slurmstepd"), lambda: f"the end of jobs among {cluster.processes()}")
    cluster.run(f"kill -KILL {pids_of(cluster, 'slurmctld')}")
    wait_until(lambda: not pids_of(cluster, "slurmctld"), "slurmctld to end")
    yield
    cluster.start_scheduler()
    cluster.run("scontrol update partitionname=workq state=up")


def stop_scheduler(_cjs, cluster):
    cluster.stop_scheduler()
    yield
    cluster.start_scheduler()


def freeze_scheduler(_cjs, cluster):
    cluster.freeze_scheduler()
    yield
    cluster.start_scheduler()


def fill_spool(_cjs, cluster):
    cluster.run(f"cat /dev/zero >{DISK}/filler", check=False)
    yield
    cluster.run(f"rm -f {DISK}/filler")


def use_up_inodes(_cjs, cluster):
    cluster.run(f"mkdir -p {DISK}/empty; cd {DISK}/empty; n=0; while true >$n; do n=$((n + 1)); done", check=False)
    yield
    cluster.run(f"rm -rf {DISK}/empty")


def purge_files(_cjs, cluster):
    """Our regular files and cached inputs, once 2 s old. A job's own files are spared: nobody could save those."""
    spared = "-name files -prune -o -name 'stage.new' -prune -o -name stdout -o -name stderr -o"
    cluster.find(f"{DISK}/cjs", f"{spared} -type f -mmin +0.033 -exec rm -f {{}} + -false")
    yield


def deny_all_jobs(_cjs, cluster):
    cluster.put_in_front("squeue", "exit 0")
    yield
    cluster.put_in_front("squeue", "")


def lag(_cjs, cluster):
    """Each question gets the answer that it got the first time."""
    cache = f"{cluster.home}/cache-$(echo \"$*\" | cksum | tr -d ' ')"
    cluster.put_in_front(
        "squeue", f'[ -e {cache} ] || "$real" "$@" >{cache} || {{ rm {cache}; exit 1; }}; exec cat {cache}'
    )
    yield
    cluster.put_in_front("squeue", "")
    cluster.run("rm -f cache-*")


def complain(_cjs, cluster):
    cluster.put_in_front("sbatch", "echo 'sbatch: error: the allocation service has failed' >&2; exit 1")
    yield
    cluster.put_in_front("sbatch", "")


def rewrite_configuration(cjs, cluster):
    """Saved slowly, with a typo, with the cluster at another address, and without it."""
    text = cjs.config.read_text()
    document = yaml.safe_load(text)
    document["clusters"][cluster.name]["ssh"] = f"nobody@{cluster.address}:{cluster.port + 1}"
    elsewhere = yaml.safe_dump(document)
    del document["clusters"][cluster.name]
    cjs.config.write_text("")
    time.sleep(0.2)
    cjs.config.write_text(random.choice([text + "tpyo: 1\n", elsewhere, yaml.safe_dump(document)]))
    yield
    cjs.config.write_text(text)


FAULTS = [
    kill_core,
    refuse_the_cores_writes,
    kill_sshd,
    freeze_link,
    kill_scheduler,
    stop_scheduler,
    freeze_scheduler,
    fill_spool,
    use_up_inodes,
    purge_files,
    deny_all_jobs,
    lag,
    complain,
    rewrite_configuration,
]


class Batch:
    """Jobs, each from a directory and with an input of its own."""

    def __init__(self, cjs, shared):
        self.cjs = cjs
        self.shared = shared
        self.numbers = itertools.count()
        self.accepted = {}

    def directory(self, number):
        return self.cjs.work / str(number)

    @staticmethod
    def input(number):
        return random.Random(number).randbytes(1000 + number % 10 * 3000)

    def try_to_submit(self):
        number = next(self.numbers)
        self.cjs.write(f"{number}/input", self.input(number))
        script = self.shared.record_start() + SCRIPT.format(number=number, seconds=number % 3 / 2)
        options = ["-r", "yn"[number % 2], "-o", "out", "-e", "err"]
        if job := self.cjs.submit(script, *options, cwd=self.directory(number), check=False):
            assert job not in self.accepted
            self.accepted[job] = number
        return job

    def submit_one(self):
        wait_until(self.try_to_submit, "qsub to accept a job")

    def wrong_results(self):
        def files(number):
            return {path.name: path.read_bytes() for path in self.directory(number).iterdir()}

        def right_files(number):
            data = self.input(number)
            return {"input": data, "result": data * 2, "out": b"job %d\n" % number, "err": b""}

        return {
            job: {name: len(data) if len(data) > 300 else data for name, data in files(number).items()}
            for job, number in self.accepted.items()
            if files(number) != right_files(number)
        }


def run_under_faults(batch, clusters, jobs, rounds, longest_fault, chance):
    """Each round submits its share of the jobs and begins a fault, which overlaps the next on another cluster.

    On a slow machine the faults go on for up to three times as many rounds, until most jobs have started.
    """
    faults = [fault for _ in range(3 * rounds // len(FAULTS)) for fault in chance.sample(FAULTS, len(FAULTS))]
    with ThreadPoolExecutor(1) as user:
        submissions = []
        previous, cluster = (), None
        for index, fault in enumerate(faults, 1):
            started = len(batch.shared.starts())
            if index > rounds and started >= jobs * 0.9 - jobs / rounds:
                break
            due = jobs * min(index, rounds) // rounds
            submissions += [user.submit(batch.submit_one) for _ in range(due - len(submissions))]
            time.sleep(chance.uniform(0, longest_fault / 2))
            cluster = chance.choice([other for other in clusters if other is not cluster])
            print(time.strftime("%T"), fault.__name__, cluster, f"after {started} starts")
            if fault in (kill_scheduler, rewrite_configuration):
                list(previous)  # one waits for jobs to end, and the other keeps the configuration that it finds
            current = fault(batch.cjs, cluster)
            next(current)
            time.sleep(chance.uniform(0, longest_fault / 2))
            list(previous)
            previous = current
        list(previous)
    for submission in submissions:
        submission.result()


def left_on(cluster):
    """Running jobs are told by their processes: a killed controller goes on listing those whose end it forgot."""
    gates = cluster.find(cluster.spool, "! -type d -path '*/gate/*'")
    return cluster.run("squeue -h -t PD").splitlines() + pids_of(cluster, "slurmstepd").split() + gates


@pytest.mark.parametrize(
    ("jobs", "rounds", "longest_fault"),
    [pytest.param(28, 14, 2, id="small"), pytest.param(1000, 112, 8, id="full", marks=pytest.mark.slow)],
)
def test_no_job_runs_twice_or_is_lost_and_every_result_is_right(cjs, make_cluster, shared, jobs, rounds, longest_fault):
    seed = int(os.environ.get("CJS_CHAOS_SEED", "1"))
    clusters = [make_cluster("slurm", tmpfs={DISK: "64m,nr_inodes=8000"}) for _ in range(3)]
    cjs.configure(*(cluster.entry(spool=f"{DISK}/cjs", path=str(cluster.bin)) for cluster in clusters))
    batch = Batch(cjs, shared)
    run_under_faults(batch, clusters, jobs, rounds, longest_fault, random.Random(seed))

    wait_until(lambda: cjs.status()["unfinished_jobs"] == 0, lambda: cjs.run("qstat", "-s").stdout, 120 + jobs)
    starts = Counter(job for job, _ in shared.starts())
    assert {job: count for job, count in starts.items() if count > 1} == {}
    finished = cjs.jobs()
    assert {job: finished[job] for job in batch.accepted if finished[job]["Exit_status"] != 0} == {}
    assert len(batch.accepted) == jobs and batch.accepted.keys() <= starts.keys()
    assert batch.wrong_results() == {}

    wait_until(lambda: not any(map(left_on, clusters)), lambda: f"the clearing of {list(map(left_on, clusters))}")
