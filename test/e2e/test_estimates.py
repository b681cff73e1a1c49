"""When and where a job will start, beside what real Slurm says, and what then happened to it."""

import time

from clusters import wait_until
from test_race import holder_of, queued_everywhere


def busy_for(make_cluster, hours):
    site = make_cluster("slurm", slurm_conf=["SchedulerType=sched/backfill", "SchedulerParameters=bf_interval=1"])
    site.run(f"salloc --no-shell -J occupier --exclusive --time={hours * 60}")
    return site


def test_the_copy_that_its_site_will_start_soonest_is_shown_and_entrusted(cjs, make_cluster, shared):
    late, soon = busy_for(make_cluster, 9), busy_for(make_cluster, 2)
    cjs.configure(late, soon)
    job = cjs.submit(shared.record_start(), "-l", "walltime=00:10:00")
    queued_everywhere(cjs, job, [late, soon])
    shown = cjs.wait_for(job, lambda job: holder_of(job) == soon.name and "estimated" in job)
    theirs = int(soon.run("SLURM_TIME_FORMAT=%s squeue -h -t PD -o %S"))
    assert abs(time.mktime(time.strptime(shown["estimated"]["start_time"])) - theirs) < 30
    assert soon.name in cjs.run("qstat", "-T").stdout

    cjs.run("cjs", "sync")
    cjs.kill_core()
    soon.run("scancel -n occupier")
    wait_until(shared.starts)
    assert cjs.wait(job)["Exit_status"] == 0 and shared.starts(job) == [soon.name]
