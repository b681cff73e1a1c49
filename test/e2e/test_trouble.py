"""Passing trouble is waited out, and what is final is said at once."""

import os

import pytest
from clusters import wait_until
from test_awkward_sites import wait_for_queries
from test_race import holder_of, queued_everywhere, wait_until_clean

DISK = "/tmp/scratch"


def small_spool(make_cluster, kind, size, **options):
    site = make_cluster(kind, tmpfs={DISK: size}, **options)
    site.settings |= {"spool": f"{DISK}/cjs", "poll": "1s"}
    return site


def use_up_inodes(leaving=0):
    fill = f"mkdir -p {DISK}/filler; n=0; while true 2>/dev/null >{DISK}/filler/$n; do n=$((n + 1)); done\n"
    return fill + "".join(f"rm {DISK}/filler/{number}\n" for number in range(leaving))


def test_jobs_outlast_a_controller_that_cannot_write_its_state(cjs, make_cluster):
    site = make_cluster("slurm")
    cjs.configure(site)
    state = f"{site.root}/slurm {site.root}/slurm/hash.*"
    site.run(f"chmod a-w {state}", check=False)
    jobs = [cjs.submit("true") for _ in range(10)]
    cjs.wait_for(jobs[0], lambda job: "I/O error" in job["comment"])
    site.run(f"chmod u+w {state}", check=False)
    assert [cjs.wait(job)["Exit_status"] for job in jobs] == [0] * 10


@pytest.mark.parametrize(
    "words",
    [
        "qsub: Server is too busy to service this request",
        "qsub: Internal server error occurred",
        "qsub: request rejected as filter hook 'site' got an alarm call. Please inform Admin",
        "qsub: our quota service is having a bad day",
        "qsub: Unknown queue",
    ],
)
def test_a_complaint_that_does_not_repeat_ends_no_job(cjs, make_cluster, words):
    site = make_cluster("pbspro")
    cjs.configure(site)
    site.refuse(words, times=1)
    assert cjs.output(cjs.submit("echo ran")) == "ran\n"


@pytest.mark.parametrize("options", [[], ["-J", "1-200"]], ids=["job", "array"])
@pytest.mark.parametrize("words, status", [("Too many nodes requested", 32), ("Access to queue is denied", 174)])
def test_what_the_only_cluster_always_refuses_fails_at_the_prompt(cjs, make_cluster, words, status, options):
    site = make_cluster("pbspro")
    cjs.configure(site.entry(max_queued=3))
    site.refuse(f"qsub: {words}")
    refused = cjs.run("qsub", *options, input="true", check=False)
    assert refused.returncode == status and refused.stdout == "" and refused.stderr.startswith(f"qsub: {words}\n")
    assert not list(cjs.work.iterdir())
    wait_until_clean([site])


def test_a_request_that_was_taken_before_waits_and_says_why(cjs, make_cluster):
    site = make_cluster("pbspro")
    cjs.configure(site.entry(poll="1s"))
    cjs.wait(cjs.submit("true"))
    cjs.run("cjs", "stop")
    site.refuse("qsub: Access to queue is denied")
    job = cjs.submit("echo ran")
    wait_until(lambda: [call[0] for call in site.calls()].count("qsub") > 6)
    assert "Access to queue is denied" in cjs.job(job)["comment"]
    site.accept()
    assert cjs.output(job) == "ran\n"


def test_a_limit_on_one_queue_delays_no_other(cjs, make_cluster, shared):
    site = make_cluster("pbspro", queues=["workq", "debug"], limits={"debug": 1})
    cjs.configure(site.entry(poll="60s", max_queued=3))
    limited = [cjs.submit(shared.await_release(), "-q", "debug") for _ in range(4)]
    assert cjs.output(cjs.submit("echo ran", "-q", "workq")) == "ran\n"
    assert "would exceed" in cjs.job(limited[1])["comment"]
    shared.release()
    assert [cjs.wait(job)["Exit_status"] for job in limited] == [0] * 4


def test_subjobs_take_turns_in_a_spool_too_small_for_all(cjs, make_cluster):
    site = small_spool(make_cluster, "slurm", "48m", slots=12)
    cjs.configure(site)
    cjs.write("input", os.urandom(10_000_000))
    array = cjs.submit('cd "$PBS_O_WORKDIR"; sleep 2; wc -c <input >"size.$PBS_ARRAY_INDEX"', "-J", "1-12")
    assert cjs.wait(array)["Exit_status"] == 0
    assert [int(path.read_text()) for path in cjs.work.glob("size.*")] == [10_000_000] * 12


@pytest.mark.parametrize("inodes", [12, 28, 34])
def test_a_job_moves_from_a_spool_with_too_few_inodes(cjs, make_cluster, shared, inodes):
    full, well = small_spool(make_cluster, "pbspro", "8m,nr_inodes=200"), make_cluster("pbspro")
    full.run(use_up_inodes(leaving=inodes))
    well.occupy()
    cjs.configure(full, well)
    for number in range(10):
        cjs.write(f"input{number}", "given\n")
    job = cjs.submit(shared.record_start() + "echo ran")
    wait_until(lambda: well.queue() and any(words in cjs.log() for words in ("No space", "not be set up")))
    queue = well.queue()
    wait_for_queries(cjs, 4)
    assert well.queue() == queue
    well.free()
    assert cjs.output(job) == "ran\n" and shared.starts(job) == [well.name]


def test_a_script_starts_although_the_last_inode_goes_as_it_passes_its_gate(cjs, make_cluster):
    site = small_spool(make_cluster, "pbspro", "8m,nr_inodes=200")
    # The wrapper names its node as it takes the last step through the gate.
    site.put_in_front("uname", f"if [ -e gate/pulse ]; then ({use_up_inodes()}) 2>/dev/null; fi")
    cjs.configure(site)
    job = cjs.submit(f"rm -r {DISK}/filler && echo ran")
    assert cjs.wait(job)["Exit_status"] == 0 and cjs.output(job) == "ran\n"


def test_a_job_that_leaves_no_inode_still_succeeds(cjs, make_cluster):
    site = small_spool(make_cluster, "slurm", "8m,nr_inodes=200")
    cjs.configure(site)
    job = cjs.submit('echo made >"$PBS_O_WORKDIR/result"\n' + use_up_inodes() + "exit 0")
    child = cjs.submit("echo child", "-W", f"depend=afterok:{job}")
    assert cjs.wait(job)["Exit_status"] == 0 and (cjs.work / "result").read_text() == "made\n"
    site.run(f"rm -r {DISK}/filler")
    assert cjs.output(child) == "child\n"


@pytest.mark.parametrize("trouble", ["no inode", "read-only"])
def test_a_holder_that_cannot_be_written_to_wastes_no_allocations(cjs, make_cluster, shared, trouble):
    sites = {site.name: site for site in (small_spool(make_cluster, "pbspro", "8m,nr_inodes=200") for _ in range(2))}
    for site in sites.values():
        site.occupy()
    cjs.configure(*(site.entry(gate_timeout="5s") for site in sites.values()))
    job = cjs.submit(shared.record_start())
    holder = sites.pop(holder_of(queued_everywhere(cjs, job, sites.values())))
    (other,) = sites.values()
    (gate,) = holder.find(DISK, "-name gate")
    holder.run(use_up_inodes() if trouble == "no inode" else f"chmod a-w {gate}")
    other.free()
    if trouble == "read-only":
        cjs.wait_for(job, lambda job: "Permission denied" in job["comment"])
        wait_for_queries(cjs, 12)
        assert [call[0] for call in other.calls()].count("qsub") == 1
        holder.run(f"chmod u+w {gate}")
    assert cjs.wait(job)["Exit_status"] == 0 and shared.starts(job) == [other.name]


@pytest.mark.parametrize("deleted", [True, False])
def test_an_input_too_large_for_the_spool_holds_up_no_other_job(cjs, make_cluster, deleted):
    site = small_spool(make_cluster, "host", "1m")
    cjs.configure(site)
    cjs.write("large/input", os.urandom(2_000_000))
    cjs.write("tiny/input", "given\n")
    large = cjs.submit("true", cwd=cjs.work / "large")
    cjs.wait_for(large, lambda job: "No space left for the job's inputs" in job["comment"])
    if deleted:
        cjs.run("qdel", large)
    assert cjs.output(cjs.submit("cat input", "-d.", cwd=cjs.work / "tiny")) == "given\n"


@pytest.mark.parametrize(
    "kind, command, words",
    [
        ("slurm", "sbatch", "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"),
        ("pbspro", "qsub", "qsub: End of File"),
    ],
)
def test_a_submission_that_lands_after_its_qdel_is_removed(cjs, make_cluster, shared, kind, command, words):
    site = make_cluster(kind)
    site.occupy()
    late = f'''for last; do :; done; cp "$last" ~/batch; cat >~/input
    for word; do shift; [ "$word" = "$last" ] && word=~/batch; set -- "$@" "$word"; done
    setsid -f sh -c 'cd; {shared.await_release()}"$@" <input >landed' - "$real" "$@" >/dev/null 2>&1
    echo "{words}"; exit 1'''
    site.put_in_front(command, f"[ ! -e ~/batch ] || {{ echo '{words}'; exit 1; }}\n{late}")
    cjs.configure(site.entry(path=str(site.bin), poll="1s"))
    job = cjs.submit("true")
    wait_until((site.home / "input").exists)
    cjs.run("qdel", job)
    wait_until(lambda: cjs.status()["jobs_with_copies"] == 0)
    shared.release()
    wait_until(lambda: site.run("cat landed", check=False))
    wait_until_clean([site])


def test_a_result_deeper_than_any_path_lets_the_job_end_and_is_kept(cjs, make_cluster):
    site = make_cluster()
    cjs.configure(site)
    deep = f"for level in $(seq 25); do mkdir {'d' * 200} && cd {'d' * 200}; done; echo deep >lost"
    job = cjs.submit(f'#!/bin/bash\ncd "$PBS_O_WORKDIR"; echo made >result; {deep}')
    ended = cjs.wait(job)
    assert (cjs.work / "result").read_text() == "made\n"
    wait_until(lambda: cjs.status()["jobs_with_copies"] == 0)
    assert f"stays at {site.name}:{site.home}" in ended["comment"]
    assert site.run("find .cjs -name lost -execdir cat {} +") == "deep\n"


def test_a_mistake_in_the_first_configuration_is_told_by_every_command_that_needs_it(cjs):
    cjs.config.write_text("clusters:\n\tone: {kind: host}\n")
    for command in (["qsub"], ["pbsnodes", "-a"]):
        done = cjs.run(*command, input="true", check=False)
        assert done.returncode != 0 and "clusters.yaml:2:" in done.stderr
