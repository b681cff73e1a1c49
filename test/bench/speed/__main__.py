"""Measures cjs beside its baselines on loopback Slurm clusters, and prints a Markdown table.

With CJS_TEST_CLUSTERS set (see test/README.md), `qsub` and `qstat` are also measured on that file's first cluster.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from . import (
    arrays,
    commands,
    connections,
    files,
    flow_steps,
    latency,
    needs,
    packing,
    quiet,
    scale,
    software,
    throughput,
)
from .bench import Bench

OTHERS = Path(__file__).resolve().parents[1]
ROWS = {
    "qsub": commands.qsub,
    "qstat": commands.qstat,
    "needs": needs.qsub_with_needs,
    "sbatch": commands.sbatch,
    "squeue": commands.squeue,
    "start": latency.first_line,
    "gate": latency.gate,
    "end": latency.finish,
    "throughput": throughput.three_clusters,
    "one_liners": packing.one_liners,
    "sleepers": packing.sleepers,
    "idle": packing.idle_nodes,
    "scheduler_jobs": packing.scheduler_jobs,
    "million": packing.million,
    "staging": throughput.staging,
    "snapshot": files.snapshots,
    "array_files": files.array_of_results,
    "readonly": files.read_only_data,
    "software": software.second_job,
    "backlog": scale.backlog,
    "load": scale.load_on_a_site,
    "quiet": quiet.hour_of_waiting,
    "walltimes": scale.differing_walltimes,
    "array_qdel": arrays.delete_range,
    "array_qstat": arrays.list_in_full,
    "flow_rerun": flow_steps.up_to_date,
    "flow_steps": flow_steps.short_steps,
    "callers": connections.blocking_callers,
    "hosts": connections.idle_hosts,
}
PROGRAMS = ["link_speed", "stripes", "matsum", "flows", "pipelines", "pipeline_items", "withdrawal", "bank", "report"]


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"rows of the table: {' '.join(ROWS)}; or benchmarks with reports of their own: {' '.join(PROGRAMS)}. "
        "Default: all rows but million, which takes an hour or more",
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that the rows work")
    parser.add_argument("--subjobs", type=int, metavar="N", help="the size of the array in the rows on packing")
    options = parser.parse_args()
    names = options.names or [name for name in ROWS if name != "million" or options.quick]
    if unknown := set(names) - {*ROWS, *PROGRAMS}:
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")

    met = []
    if rows := [ROWS[name] for name in names if name in ROWS]:
        print("| what | cjs | baseline | target | met |\n| --- | --- | --- | --- | --- |", flush=True)
    for measure in rows:
        with Bench(options.quick, options.subjobs) as bench:
            for row in measure(bench):
                print(row, flush=True)
                met.append(row.met)
    for name in names:
        if name not in ROWS:
            print(f"\n{name}:", flush=True)
            met.append(subprocess.run([sys.executable, OTHERS / f"{name}.py"], check=False).returncode == 0)
    return 0 if all(met) or options.quick else 1


sys.exit(main())
