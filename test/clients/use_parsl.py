"""Parsl's PBSProProvider: results, an app that fails, and its block cancelled at the end."""

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SimpleLauncher
from parsl.providers import PBSProProvider


@parsl.python_app
def square(x):
    return x * x


@parsl.python_app
def cluster():
    import os

    return os.environ["CJS_CLUSTER"]


@parsl.bash_app
def fail():
    return "exit 3"


if __name__ == "__main__":
    import sys

    provider = PBSProProvider(
        cpus_per_node=1,
        walltime="00:20:00",
        max_blocks=1,
        launcher=SimpleLauncher(),
        worker_init=f"export PATH={sys.prefix}/bin:$PATH",
    )
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
    with parsl.load(parsl.Config(executors=[executor])):
        print("squares", sum(future.result() for future in [square(x) for x in range(10)]))
        print("ran on", cluster().result())
        print("failure", fail().exception().exitcode)
        print("block", *(status.state.name for status in provider.status(list(provider.resources))))
