"""What scripts/demo shows. Every command is the real one, and whatever is claimed is checked."""

import signal
import sys

from clusters import Desk, Lab, Shared, wait_until

JOB_SCRIPT = """\
#!/bin/sh
#PBS -N add
#PBS -l select=1:ncpus=2,walltime=00:05:00
cd "$PBS_O_WORKDIR"
echo "Adding up on $CJS_CLUSTER"
awk '{ sum += $1 } END { print sum }' data/*.txt >sum.txt
"""


def say(text):
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


def show(desk, command):
    output = desk.run("sh", "-c", f"exec 2>&1; {command}").stdout
    print(f"$ {command}\n{output}", end="", flush=True)
    return output.strip()


def show_queues(clusters):
    for cluster in clusters:
        print(f"  our jobs in {cluster.name}'s own queue: {' '.join(cluster.queue()) or 'none'}", flush=True)


def check(claim, holds):
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"  checked: {claim}", flush=True)


def wait_until_queued(desk, job, count):
    desk.wait_for(job, lambda shown: sum(copy.startswith("queued") for copy in shown.get("copy", {}).values()) == count)


def race(lab, desk, shared):
    say("Starting three clusters on loopback, each a real sshd and a real Slurm that cannot see our files.")
    clusters = alpha, beta, gamma = lab.start_many("slurm", ["alpha", "beta", "gamma"])
    for cluster in clusters:
        cluster.occupy()
    desk.configure(*clusters)
    print("  alpha and beta are busy for the day; gamma is about to finish its last job")

    say("An ordinary PBS script and its input files. Its last two lines let the demo count its starts and pause it.")
    desk.write("data/low.txt", "".join(f"{number}\n" for number in range(1, 51)))
    desk.write("data/high.txt", "".join(f"{number}\n" for number in range(51, 101)))
    desk.write("job.sh", JOB_SCRIPT + shared.record_start() + shared.await_release())
    show(desk, "cat job.sh")
    job = show(desk, "qsub job.sh")

    say("A copy waits on every cluster.")
    wait_until_queued(desk, job, 3)
    show(desk, f"qstat -f {job} | grep -E 'job_state|copy'")
    show_queues(clusters)

    say("gamma has room. Its copy wins, and the others are deleted.")
    gamma.free()
    desk.wait(job, "R")
    alpha.wait_queue(0)
    beta.wait_queue(0)
    show(desk, "qstat")
    show(desk, f"qstat -f {job} | grep -E 'exec_cluster|remote_job_id'")
    show_queues(clusters)

    say("The job ends, and its results come home.")
    shared.release()
    desk.wait(job)
    show(desk, "ls")
    show(desk, "cat add.o*")
    check("the sum is right", show(desk, "cat sum.txt") == "5050")
    check("the script started once, on gamma", shared.starts() == [(job, "gamma")])


def trial(lab, desk, shared):
    say("Starting three clusters on loopback. Each sshd is real; each scheduler is a TEST DOUBLE.")
    clusters = [
        lab.start("pbspro", "pbs-double", slots=2, queues=["workq", "vector"]),
        lab.start("nqs", "nqs-double", slots=2, queues=["workq"]),
        lab.start("torque", "torque-double", slots=2, queues=["workq"]),
    ]
    desk.configure(*(cluster.entry(queues=cluster.queues) for cluster in clusters))
    for cluster in clusters:
        print(f"  {cluster.name}: 2 CPUs, queues {', '.join(cluster.queues)}")

    say("Six jobs fill them, two each.")
    work = 'cd "$PBS_O_WORKDIR"\necho "$PBS_JOBNAME ran on $CJS_CLUSTER" >"$PBS_JOBNAME.result"\n'
    desk.write("job.sh", "#!/bin/sh\n" + work + shared.record_start() + shared.await_release("$CJS_CLUSTER"))
    jobs = show(desk, "for n in 1 2 3 4 5 6; do qsub -N job$n job.sh; done").split()
    wait_until(lambda: len(shared.starts()) == 6, "six starts")
    check("they are spread over all three", {cluster for _, cluster in shared.starts()} == {c.name for c in clusters})

    say("One more waits everywhere. Another needs the queue that only pbs-double has.")
    doomed = show(desk, "qsub -N doomed job.sh")
    special = show(desk, "qsub -N special -q vector job.sh")
    wait_until_queued(desk, doomed, 3)
    wait_until_queued(desk, special, 1)
    show(desk, "qstat -s")

    say("The first is deleted, from all three.")
    show(desk, f"qdel {doomed}")
    desk.wait(doomed)

    say("The other two clusters finish their jobs and fall idle, but the job for `vector` still waits.")
    for cluster in clusters[1:]:
        shared.release(cluster.name)
        cluster.wait_queue(0)
    wait_until(lambda: len(desk.run("qselect").stdout.split()) == 3, "four jobs to end")
    show(desk, "qstat -s")
    check("it is still queued", desk.job(special)["job_state"] == "Q")

    say("pbs-double finishes too, and runs it. All the results are home.")
    shared.release(clusters[0].name)
    for job in [*jobs, special]:
        desk.wait(job)
    show(desk, "qstat -x")
    results = show(desk, "cat *.result")
    check("seven results came home", results.count("ran on") == 7)
    check(
        "each job started once, and the deleted one never",
        sorted(job for job, _ in shared.starts()) == sorted([*jobs, special]),
    )
    check("the job for `vector` ran on pbs-double", shared.starts(special) == ["pbs-double"])


def main(mode):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Lab() as lab:
        desk = Desk(lab.new_directory("user"))
        try:
            {"race": race, "trial": trial}[mode](lab, desk, Shared(lab.shared))
        finally:
            desk.close()
    say("The clusters are gone, and nothing is left running or listening.")


if __name__ == "__main__":
    main(sys.argv[1])
