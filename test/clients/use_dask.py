"""dask-jobqueue's PBSCluster: results, a task that fails, and workers cancelled by scaling down."""

import os

from dask_jobqueue import PBSCluster
from distributed import Client

if __name__ == "__main__":
    cluster = PBSCluster(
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
