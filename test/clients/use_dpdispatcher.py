"""DPDispatcher, as the kind of scheduler given: tasks that succeed, one that fails, and one that it gives up on."""

import logging
import sys
from pathlib import Path

from dpdispatcher import Machine, Resources, Submission, Task

logging.disable()  # it logs to standard output


def run(name, commands, **strategy):
    Path(name).mkdir()
    Path(name, "input").write_text("7\n")
    machine = Machine.load_from_dict(
        {
            "batch_type": sys.argv[1],
            "context_type": "LocalContext",
            "local_root": ".",
            "remote_root": str(Path("remote").absolute()),
            "retry_count": 0,
        }
    )
    tasks = [
        Task(command, ".", forward_files=["input"], backward_files=[f"result{number}"], outlog=f"result{number}")
        for number, command in enumerate(commands)
    ]
    resources = Resources(number_node=1, cpu_per_node=2, gpu_per_node=0, queue_name="", group_size=1, strategy=strategy)
    Submission(name, machine, resources, task_list=tasks).run_submission(check_interval=1)


run("good", ["awk '{ print $1 * $1 }' input", "printenv CJS_CLUSTER"])
print("square", Path("good/result0").read_text().strip())
print("ran on", Path("good/result1").read_text().strip())
try:
    run("bad", ["echo diverged >&2; exit 3"])
except RuntimeError as error:
    print("failure", "diverged" in str(error))
begun = Path("begun").absolute()
run("half", [f"until [ -e {begun} ]; do sleep 1; done", f"touch {begun}; sleep 500"], ratio_unfinished=0.5)
