"""qsub, qstat, sbatch and squeue, beside the cluster's own commands run on the cluster."""

import contextlib
import os
import shlex

from clusters import wait_until

from .bench import Row, median_seconds, milliseconds, shell_of, submit_many

NAME = "cjsbench"
# The scheduler's own commands: to submit ./job.sh, to list the queue, and to delete what was so submitted.
SLURM = (f"sbatch -J {NAME} -o /dev/null job.sh", "squeue", f"scancel -n {NAME}")
PBS = (f"qsub -N {NAME} -o /dev/null -j oe job.sh", "qstat", f"qselect -N {NAME} | xargs -r qdel")


@contextlib.contextmanager
def busy(cluster):
    """No job starts meanwhile. Gives a shell there, and the scheduler's own commands to submit and to list."""
    submit, status, delete = SLURM if cluster.kind == "slurm" else PBS

    def shell(script):
        return cluster.run(f"mkdir -p {cluster.spool} && cd {cluster.spool} && {script}")

    cluster.occupy()
    os.sync()  # or our commits would wait for what others have written
    shell("printf '#!/bin/sh\\ntrue\\n' >job.sh")
    try:
        yield shell, submit, status
    finally:
        shell(delete)


def clusters_of(bench):
    (slurm,) = bench.slurm(1)
    named = bench.named_cluster()
    return [("Slurm", slurm)] + ([(named.name, named)] if named else [])


def beside(what, ours, theirs, command):
    baseline = f"`{command.split()[0]}` there: {milliseconds(theirs)}"
    return Row(what, milliseconds(ours), baseline, "no slower", ours <= theirs)


def qsub(bench):
    runs = bench.size(100, 5)
    for label, cluster in clusters_of(bench):
        with busy(cluster) as (shell, submit, _), bench.user(cluster) as desk:
            theirs = median_seconds(shell, submit, runs)
            submit_many(desk, 1)
            ours = median_seconds(shell_of(desk), "qsub job.sh", runs)
            desk.delete_all()
            yield beside(f"`qsub`, to {label}", ours, theirs, submit)
            if label == "Slurm":
                ssh = shlex.join([*cluster.ssh_command(), f"cd {cluster.spool} && {submit}"])
                remote = median_seconds(shell_of(desk), ssh, bench.size(15, 2))
                baseline = f"`ssh` and `sbatch`: {milliseconds(remote)}"
                faster = remote / ours
                yield Row("the same", f"{faster:.0f} times faster", baseline, "20 times faster", faster >= 20)


def qstat(bench):
    jobs = bench.size(2000, 20)
    # OpenPBS's qstat sleeps 200 ms if it last ran within the same second.
    pacing = {"runs": bench.size(21, 3), "pause": 1.05}
    for label, cluster in clusters_of(bench):
        with busy(cluster) as (shell, submit, status), bench.user(cluster.entry(poll="60s")) as desk:
            submit_many(desk, jobs)
            wait_until(lambda there=cluster: len(there.queue()) == min(jobs, 100), "the first copies")
            ours = median_seconds(shell_of(desk), "qstat", **pacing)
            desk.delete_all()
            cluster.wait_queue(0)
            for _ in range(20):
                shell(f"for _ in $(seq {jobs // 20}); do {submit} || exit; done")
            theirs = median_seconds(shell, status, **pacing)
            yield beside(f"`qstat` with {jobs:,} jobs, on {label}", ours, theirs, status)


def sbatch(bench):
    runs = bench.size(100, 5)
    (cluster,) = bench.slurm(1)
    with busy(cluster) as (shell, submit, _), bench.user(cluster) as desk:
        theirs = median_seconds(shell, submit, runs)
        submit_many(desk, 1, "#!/bin/sh\ntrue\n")
        ours = median_seconds(shell_of(desk), f"{desk.bin}/slurm/{submit}", runs)
        desk.delete_all()
        yield beside("`sbatch`", ours, theirs, submit)


def squeue(bench):
    jobs, runs = bench.size(2000, 20), bench.size(21, 3)
    (cluster,) = bench.slurm(1)
    for what, options in {"waiting jobs": "", "held jobs of 4 tasks": "-H -n4"}.items():
        with busy(cluster) as (shell, submit, status), bench.user(cluster.entry(poll="60s")) as desk:
            fill = f"for _ in $(seq {jobs // 20}); do {submit.replace('sbatch', 'sbatch ' + options)} || exit; done"
            desk.env["PATH"] = f"{desk.bin}/slurm:{desk.env['PATH']}"
            desk.write("job.sh", "#!/bin/sh\ntrue\n")
            for _ in range(20):
                shell_of(desk)(fill)
            wait_until(lambda held=options: held or len(cluster.queue()) == min(jobs, 100), "the first copies")
            ours = median_seconds(shell_of(desk), status, runs)
            desk.delete_all()
            cluster.wait_queue(0)
            for _ in range(20):
                shell(fill)
            yield beside(f"`squeue` with {jobs:,} {what}", ours, median_seconds(shell, status, runs), status)
        cluster.wait_queue(0)
        cluster.free()
