"""What a site says and prints about a job reaches the user."""

import pytest
from clusters import wait_until
from test_race import holder_of, queued_everywhere, wait_until_clean


def megabytes_used(attributes):
    return int(attributes.get("resources_used", {}).get("mem", "0").removesuffix("kb")) // 1000


def run_after_using_100_megabytes(cjs, shared, perl, *options):
    """Memory is sampled, so the job goes on only once that has been seen."""
    script = f"exec perl -e '$memory = 1; $memory x= 1e8; system q({shared.await_release()}); {perl}'"
    job = cjs.submit(script, *options)
    cjs.wait_for(job, lambda attributes: megabytes_used(attributes) > 90)
    shared.release()
    return job, cjs.wait(job)


def test_a_job_that_an_administrator_deletes_ends_as_the_site_says(cjs, cluster, shared):
    cjs.configure(cluster)
    job = cjs.submit(f"echo so far; {shared.record_start()}{shared.await_release()}")
    wait_until(shared.starts)
    cluster.run(f"{'scancel' if cluster.kind == 'slurm' else 'qdel'} {cluster.queue()[0]}")
    ended = cjs.wait(job)
    assert ended["Exit_status"] == 271
    assert cjs.output(job) == "so far\n"
    assert ("CANCELLED" in cjs.output(job, "e")) == (cluster.kind == "slurm")
    # Real Torque may kill the wrapper before it has recorded the end, and the directory is then kept.
    if cluster.kind != "torque" or "stays at" not in ended["comment"]:
        wait_until_clean([cluster])


def test_a_job_that_slurm_pre_empts_says_so(cjs, make_cluster, shared):
    queues = ["workq PriorityTier=1", "urgent PriorityTier=2"]
    site = make_cluster(
        "slurm", slots=1, queues=queues, slurm_conf=["PreemptType=preempt/partition_prio", "PreemptMode=CANCEL"]
    )
    cjs.configure(site)
    job = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(shared.starts)
    site.run("sbatch -p urgent -o /dev/null --wrap true")
    ended = cjs.wait(job)
    assert ended["Exit_status"] == 271 and "PREEMPTED" in ended["comment"]
    assert "DUE TO PREEMPTION" in cjs.output(job, "e")


def test_a_job_that_slurm_kills_for_memory_says_so(cjs, make_cluster, shared):
    accounting = [
        "JobAcctGatherType=jobacct_gather/linux",
        "JobAcctGatherFrequency=3",
        "JobAcctGatherParams=OverMemoryKill",
        "SelectTypeParameters=CR_CPU_Memory",
    ]
    site = make_cluster("slurm", slurm_conf=accounting)
    cjs.configure(site)
    job, ended = run_after_using_100_megabytes(cjs, shared, "$memory x= 3; sleep 600", "-l", "mem=200mb")
    assert ended["Exit_status"] == -27 and megabytes_used(ended) > 90
    assert "memory limit" in cjs.output(job, "e")


def test_a_job_past_a_walltime_that_it_did_not_ask_for_says_so(cjs, make_cluster, shared):
    site = make_cluster("slurm")
    cjs.configure(site)
    job = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(shared.starts)
    site.run(f"scontrol update jobid={site.queue()[0]} EndTime=now+1")
    assert cjs.wait(job)["Exit_status"] == -29
    assert "DUE TO TIME LIMIT" in cjs.output(job, "e")


@pytest.mark.parametrize("history", [True, False])
def test_a_job_that_pbs_kills_for_memory_has_its_message_epilogue_and_status(cjs, make_cluster, shared, history):
    site = make_cluster("pbspro", history=history, epilogue="Resource usage: much")
    cjs.configure(site)
    job = cjs.submit(f"echo so far; {shared.record_start()}{shared.await_release()}", "-r", "n", "-l", "mem=10mb")
    wait_until(shared.starts)
    site.operate("memory", site.queue()[0])
    assert cjs.wait(job)["Exit_status"] == -27
    assert cjs.output(job) == "so far\nResource usage: much\n"
    assert cjs.output(job, "e").startswith("=>> PBS: job killed: mem")


def test_a_sites_prologue_and_late_epilogue_are_in_the_output(cjs, make_cluster, shared):
    prologue, epilogue = shared.path / "prologue", shared.path / "epilogue"
    prologue.write_text("#!/bin/sh\necho print Welcome to the node\n")
    where = "$(/usr/bin/scontrol show job $SLURM_JOB_ID | /usr/bin/sed -n 's/^ *StdOut=//p')"
    epilogue.write_text(f'#!/bin/sh\n/usr/bin/sleep 1\necho Usage: little >>"{where}"\n')
    for program in (prologue, epilogue):
        program.chmod(0o755)
    site = make_cluster("slurm", slurm_conf=[f"TaskProlog={prologue}", f"Epilog={epilogue}"])
    cjs.configure(site)
    expected = "Welcome to the node\nown\nUsage: little\n"
    first = cjs.submit("echo own")
    wait_until(lambda: cjs.output(first) == expected, lambda: cjs.output(first))
    # Now that the site is known to have one, the job's files wait for it.
    assert cjs.output(cjs.submit("echo own")) == expected
    wait_until_clean([site])


def test_peak_memory_is_reported(cjs, each_kind, shared):
    cjs.configure(each_kind)
    _, ended = run_after_using_100_megabytes(cjs, shared, "undef $memory; sleep 2")
    assert 90 < megabytes_used(ended) < 200


@pytest.mark.parametrize("how", ["hold", "stop"])
def test_a_copy_that_the_site_holds_says_why_and_lets_another_start_unattended(cjs, make_cluster, shared, how):
    sites = {site.name: site for site in (make_cluster("slurm"), make_cluster("slurm"))}
    for site in sites.values():
        site.occupy()
    cjs.configure(*sites.values())
    job = cjs.submit(shared.record_start())
    held = sites.pop(holder_of(queued_everywhere(cjs, job, sites.values())))
    (other,) = sites.values()
    (remote_id,) = held.queue()
    held.run(f"scontrol hold {remote_id}" if how == "hold" else "scontrol update partitionname=workq state=down")
    reason = "JobHeld" if how == "hold" else "PartitionDown"
    wait_until(lambda: reason in cjs.run("qstat", "-s", "-w").stdout, lambda: cjs.run("qstat", "-s", "-w").stdout)
    cjs.wait_for(job, lambda job: "(holder)" in job["copy"][other.name])
    assert held.queue() == [remote_id]
    cjs.run("cjs", "sync")
    cjs.kill_core()
    other.free()
    wait_until(shared.starts)
    assert cjs.wait(job)["Exit_status"] == 0 and shared.starts(job) == [other.name]


def test_a_job_that_the_site_suspends_shows_it(cjs, make_cluster, shared):
    site = make_cluster("slurm")
    cjs.configure(site)
    job = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(shared.starts)
    site.run(f"scontrol suspend {site.queue()[0]}")
    assert "suspended by the site" in cjs.wait(job, "S")["comment"]
    site.run(f"scontrol resume {site.queue()[0]}")
    cjs.wait(job, "R")
    shared.release()
    assert cjs.wait(job)["Exit_status"] == 0
