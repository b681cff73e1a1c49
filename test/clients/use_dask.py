"""dask-jobqueue's PBSCluster or SLURMCluster: results, a task that fails, and workers cancelled by scaling down."""

import os
import sys

import dask_jobqueue
from distributed import Client

if __name__ == "__main__":
    cluster = getattr(dask_jobqueue, sys.argv[1] if sys.argv[1:] else "PBSCluster")(
        cores=1,
        memory="500MB",
        walltime="00:20:00",
        log_directory="logs",
        death_timeout=600,
        scheduler_options={"host": "127.0.0.1", "dashboard_address": None},
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        print("squares", sum(client.gather(client.map(lambda x: x * x, range(10)))))
        print("ran on", client.submit(lambda: os.environ["CJS_CLUSTER"]).result())
        print("failure", type(client.submit(lambda: 1 / 0).exception()).__name__)
