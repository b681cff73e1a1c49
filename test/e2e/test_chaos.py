"""The promises on three real Slurm clusters, while everything around the jobs is broken in turn."""

import contextlib
import itertools
import json
import os
import random
import resource
import time
from collections import Counter, defaultdict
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


# Most are over at once, and so are bundled. The others are there for a fault to strike, and cost something.
PACKED_SCRIPT = """\
case $CJS_JOBID in *0].* | *[05].*) sleep 1.2 ;; esac
cat "$PBS_O_WORKDIR/input" >"$PBS_O_WORKDIR/result.$CJS_JOBID"
echo "$CJS_JOBID"
"""


def running_allocations(cluster):
    """Waits a little for one, since they leave as soon as they have no work."""
    for _ in range(20):
        if found := cluster.run("squeue -h -t R -o %i").split():
            return found
        time.sleep(0.2)
    return []


class Strikes:
    """Faults that end allocations, and how many slots those have had."""

    def __init__(self):
        self.slots = Counter()

    def strike(self, kind, cluster, command):
        for allocation in running_allocations(cluster)[:2]:
            cpus = cluster.run(f"squeue -h -j {allocation} -t R -o %C && {command.format(allocation)}", check=False)
            self.slots[kind] += int(cpus.strip() or 0)

    def cancel(self, _cjs, cluster):
        self.strike("ended", cluster, "scancel {}")
        yield

    def kill(self, _cjs, cluster):
        self.strike("ended", cluster, "scancel --full --signal=KILL {}")
        yield

    def requeue(self, _cjs, cluster):
        self.strike("requeued", cluster, "scontrol update jobid={0} requeue=1 && scontrol requeue {0}")
        yield
        start_requeued(cluster)


def start_requeued(cluster):
    """Slurm would keep them back for two minutes."""
    cluster.run("for j in $(squeue -h -t PD -o %i); do scontrol update jobid=$j starttime=now; done", check=False)


def submit_round(cjs, script, number, size):
    """An array, and a loop of 20 jobs that become eligible together. Returns their directory for each job."""
    directory = cjs.write(f"{number}/input", f"input {number}\n").parent
    options = ["-r", "yn"[number % 2], "-l", "walltime=120", "-j", "oe", "-o", f"{directory}/"]
    loop = [cjs.submit(script, "-h", *options, cwd=directory) for _ in range(20)]
    cjs.run("qrls", *loop)
    # Only Torque's kind of array need not be rerunnable.
    array = cjs.submit(script, ("-J", "-t")[number % 2], f"1-{size - len(loop)}", *options, cwd=directory)
    return dict.fromkeys(loop + [array.replace("[]", f"[{index + 1}]") for index in range(size - len(loop))], directory)


def seconds_used(attributes):
    hours, minutes, seconds = map(int, attributes.get("resources_used", {}).get("walltime", "0:0:0").split(":"))
    return hours * 3600 + minutes * 60 + seconds


def bank(cjs, *words):
    return json.loads(cjs.run("cjs", "bank", *words, "--json").stdout)


@pytest.mark.slow
def test_packed_jobs_run_once_and_are_charged_once(cjs, make_cluster, shared):
    round_size = 100
    rounds = int(os.environ.get("CJS_CHAOS_JOBS", "10000")) // round_size
    chance = random.Random(int(os.environ.get("CJS_CHAOS_SEED", "1")))
    clusters = [make_cluster("slurm") for _ in range(3)]
    cjs.configure(*clusters)
    cjs.run("cjs", "bank", "open", "main", "--hours", 100000, "--until", "2099-12-31")
    strikes = Strikes()
    kinds = [strikes.cancel, strikes.kill, strikes.requeue, kill_core, kill_sshd, freeze_link]
    faults = itertools.chain.from_iterable(chance.sample(kinds, len(kinds)) for _ in itertools.count())
    directories = {}
    for number in range(rounds):
        directories |= submit_round(cjs, shared.record_start() + PACKED_SCRIPT, number, round_size)
        # Two faults at once, while at most two rounds' jobs are waiting.
        wait_until(
            lambda due=(number - 1) * round_size + 10: len(shared.starts()) > max(due, 0),
            lambda: cjs.run("qstat", "-s").stdout,
            600,
        )
        current = []
        for cluster, fault in zip(chance.sample(clusters, 2), faults, strict=False):
            print(time.strftime("%T"), fault.__name__, cluster, f"after {len(shared.starts())} starts")
            current.append(fault(cjs, cluster))
            next(current[-1])
        time.sleep(chance.uniform(0, 4))
        for fault in current:
            list(fault)

    def all_have_finished():
        for cluster in clusters:
            start_requeued(cluster)
        return cjs.status()["unfinished_jobs"] == 0

    wait_until(all_have_finished, lambda: cjs.run("qstat", "-s").stdout, 600)
    finished = {job: attributes for job, attributes in cjs.jobs("-t").items() if job in directories}
    assert finished.keys() == directories.keys()
    starts = Counter(job for job, _ in shared.starts())
    failed = {job for job, attributes in finished.items() if attributes.get("Exit_status") != 0}
    repeated = {job for job, count in starts.items() if count > 1}
    allocations = {(job["exec_cluster"], job["remote_job_id"]) for job in finished.values() if "remote_job_id" in job}
    print(f"{len(finished)} jobs in {len(allocations)} allocations; slots struck: {dict(strikes.slots)}")
    print(f"killed with their allocations: {len(failed)}; run again after a requeue: {len(repeated)}")

    # Only a job that was running in a slot that was struck may fail, or if it is rerunnable, begin again.
    assert {job for job in repeated if finished[job]["Rerunable"] != "True"} == set()
    assert starts.total() - len(starts) <= strikes.slots["requeued"], repeated
    assert len(failed) <= strikes.slots.total(), {job: finished[job].get("comment") for job in failed}
    outputs = [path for pattern in ("*/*.OU", "*/STDIN.o*") for path in cjs.work.glob(pattern)]
    printed = Counter(line for path in outputs for line in path.read_text().splitlines())
    for job in finished.keys() - failed:
        directory = directories[job]
        assert (directory / f"result.{job}").read_text() == (directory / "input").read_text()
        assert 1 <= printed[job] <= starts[job], job

    wait_until(lambda: bank(cjs, "show")[0]["reserved"] == 0, lambda: bank(cjs, "show"))
    charges = defaultdict(list)
    for entry in bank(cjs, "statement", "main"):
        if entry["kind"] == "charge":
            charges[f"{entry['job']}.{cjs.server}"].append(-entry["amount"])
    for job, attributes in finished.items():
        if job not in repeated:
            assert charges[job] in ([seconds_used(attributes)], [] if seconds_used(attributes) == 0 else None), job
    assert charges.keys() <= finished.keys() and bank(cjs, "show")[0]["spent"] == sum(map(sum, charges.values())) > 0
    cjs.run("cjs", "bank", "audit")
    wait_until(lambda: not any(cluster.queue() for cluster in clusters), "the allocations to leave", 120)
    assert len(allocations) < len(finished) / 2 and strikes.slots.total() > 0
