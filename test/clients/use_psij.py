"""PSI/J's PBS executor: a job that succeeds, one that fails, and one that is cancelled while it runs."""

from pathlib import Path

from psij import Job, JobExecutor, JobSpec, JobState, ResourceSpecV1
from psij.executors.batch.pbs_base import PBSExecutorConfig

config = PBSExecutorConfig(work_directory=Path("psij").absolute(), queue_polling_interval=1)
executor = JobExecutor.get_instance("pbs", config=config)


def submit(name, command):
    spec = JobSpec(name=name, executable="/bin/sh", arguments=["-c", command], directory=Path.cwd())
    spec.stdout_path = Path(f"{name}.out").absolute()
    spec.resources = ResourceSpecV1(node_count=1)
    executor.submit(job := Job(spec))
    return job


good, bad, endless = submit("good", "printenv CJS_CLUSTER"), submit("bad", "exit 3"), submit("endless", "sleep 500")
print("good", good.wait().state, good.status.exit_code)
print("ran on", Path("good.out").read_text().strip())
print("bad", bad.wait().state, bad.status.exit_code)
endless.wait(target_states=[JobState.ACTIVE])
endless.cancel()
print("endless", endless.wait().state)
