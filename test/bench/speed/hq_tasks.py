"""hq_tasks.py DIRECTORY TASKS WORKERS SLOTS COMMAND: prints the seconds that HyperQueue takes, its workers running.

Its server listens on every address, so packing.py runs this in a network namespace of its own.
"""

import os
import sys
import time
from pathlib import Path

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def main(directory, tasks, workers, slots, command):
    os.chdir(directory)

    def job_of(count, line):
        job = Job(default_workdir=directory)
        for _ in range(count):
            job.program(["bash", "-c", line])
        return job

    with LocalCluster() as cluster:
        for _ in range(int(workers)):
            cluster.start_worker(WorkerConfig(cores=int(slots)))
        client = cluster.client()
        client.wait_for_jobs([client.submit(job_of(int(workers) * int(slots), "sleep 1"))])
        job = job_of(int(tasks), command)
        start = time.time()
        client.wait_for_jobs([client.submit(job)])
    # Its client looks only now and then, so the last write of a task counts as the end.
    print(max(path.stat().st_mtime for path in Path().rglob("*")) - start)


main(*sys.argv[1:])
