"""submitit's AutoExecutor: a function, an array, a function that fails, and a job that is cancelled."""

import operator
import os
import time
from pathlib import Path

import submitit


def final_state(job):
    while (state := job.get_info(mode="force").get("State", "PENDING")) in ("PENDING", "RUNNING"):
        time.sleep(0.5)
    return state.split()[0]


def endless():
    Path("begun").touch()
    time.sleep(500)


if __name__ == "__main__":
    executor = submitit.AutoExecutor(folder="logs/%j")
    executor.update_parameters(timeout_min=20, mem_gb=1, slurm_array_parallelism=2)
    print("executor", executor.cluster)

    place = executor.submit(lambda: os.environ["CJS_CLUSTER"])
    squares = executor.map_array(operator.mul, [2, 3, 4], [2, 3, 4])
    bad = executor.submit(operator.truediv, 1, 0)
    cancelled = executor.submit(endless)
    print("ran on", place.result())
    print("squares", sum(job.result() for job in squares))
    print("last square", final_state(squares[-1]))
    print("failure", "ZeroDivisionError" in str(bad.exception()))
    print("bad", final_state(bad))
    while not Path("begun").exists():
        time.sleep(0.2)
    cancelled.cancel()
    print("endless", final_state(cancelled))
