"""No result is destroyed, and no job ended, because something was missing from an answer or a directory."""

import contextlib
import subprocess
import time

import pytest
from clusters import wait_until
from test_awkward_sites import wait_for_queries
from test_race import copy_files, queued_everywhere, wait_until_clean

ENTER = 'cd "$PBS_O_WORKDIR"; '
RESULT = ENTER + "echo made >result; echo said"

# The listing is empty; or, as a cache from before the submission would, it does not know the job's id either.
UNLISTED = 'case " $* " in *" -u "*) exit 0 ;; esac'
UNKNOWN = f"""{UNLISTED}
case " $* " in *" -Q"* | *" -B"*) exec "$real" "$@" ;; esac
for id; do case $id in [0-9]*) echo "qstat: Unknown Job Id $id" >&2 ;; esac; done; exit 153"""


def check_result(cjs, job):
    assert cjs.output(job) == "said\n" and cjs.job(job)["Exit_status"] == 0
    assert (cjs.work / "result").read_text() == "made\n"


@pytest.mark.parametrize("lie", [UNLISTED, UNKNOWN], ids=["unlisted", "unknown"])
def test_jobs_that_qstat_leaves_out_run_on(cjs, make_cluster, shared, lie):
    site = make_cluster("pbspro", slots=1)
    cjs.configure(site.entry(poll="1s"))
    running = cjs.submit(shared.record_start() + shared.await_release() + RESULT)
    cjs.wait(running, "R")
    wait_for_queries(cjs, 2)
    site.put_in_front("qstat", lie)
    waiting = cjs.submit(shared.record_start())
    site.wait_queue(2)
    queue = site.queue()
    wait_for_queries(cjs, 20)
    assert site.queue() == queue and cjs.job(running)["job_state"] == "R"
    shared.release()
    check_result(cjs, running)
    assert cjs.wait(waiting)["Exit_status"] == 0 and len(shared.starts()) == 2
    wait_until_clean([site])


def test_a_job_that_sbatch_sends_to_another_cluster_is_followed(cjs, make_cluster, shared):
    # A test double of `--clusters`, which needs slurmdbd: without that option the job is nowhere to be found.
    site = make_cluster("slurm")
    site.put_in_front("sbatch", 'id=$("$real" "$@") && echo "$id;north"; exit')
    elsewhere = """for word; do shift; case $word in --clusters=north) north=yes ;; *) set -- "$@" "$word" ;; esac; done
    [ -n "${north-}" ] || case " $* " in *" partition "* | *hostnames*) ;; *) exit 0 ;; esac"""
    for command in ("squeue", "scancel", "scontrol"):
        site.put_in_front(command, elsewhere)
    cjs.configure(site.entry(poll="1s", path=str(site.bin)))
    job = cjs.submit(shared.record_start() + shared.await_release() + RESULT)
    doomed = cjs.submit("exec sleep 600")
    assert cjs.wait(job, "R")["remote_job_id"].endswith(";north")
    wait_for_queries(cjs, 5)
    cjs.run("qdel", doomed)
    assert cjs.wait(doomed)["Exit_status"] == 271
    shared.release()
    check_result(cjs, job)


@pytest.mark.parametrize("what", ["-type f", "! -type d"], ids=["files", "links too"])
def test_a_purge_of_what_is_as_old_as_the_start_costs_no_result(cjs, cluster, shared, what):
    cjs.configure(cluster)
    cjs.write("input", "given\n")
    job = cjs.submit(shared.record_start() + shared.await_release() + RESULT)
    wait_until(shared.starts)
    assert cluster.find(cluster.spool, f"{what} ! -name stdout ! -name stderr -delete")
    shared.release()
    check_result(cjs, job)
    assert (cjs.work / "input").read_text() == "given\n" and len(shared.starts()) == 1


def test_a_purge_of_a_waiting_copys_files_makes_another_copy(cjs, cluster, shared):
    cjs.configure(cluster)
    cluster.occupy()
    job = cjs.submit(shared.record_start() + RESULT)
    queued_everywhere(cjs, job, [cluster])
    assert cluster.find(cluster.spool, "-type f -delete")
    cluster.free()
    check_result(cjs, job)
    assert len(shared.starts()) == 1


def test_a_result_that_the_login_node_lists_late_comes_home(cjs, make_cluster, shared):
    site = make_cluster()
    cjs.configure(site)
    job = cjs.submit(shared.record_start() + shared.await_release() + RESULT)
    wait_until(shared.starts)
    cjs.run("cjs", "stop")
    shared.release()
    site.wait_queue(0)
    (result,) = site.find(site.spool, "-name result")
    site.run(f"mv {result} ~/on-its-way")
    cjs.wait_for(job, lambda job: "tried again" in job["comment"] or job["job_state"] == "F")
    site.run(f"mv ~/on-its-way {result}", check=False)
    check_result(cjs, job)
    wait_until_clean([site])


@pytest.mark.parametrize("size", [1000, 700_000], ids=["in a pack", "large"])
def test_a_cached_input_that_was_cut_short_is_sent_again(cjs, cluster, size):
    cjs.configure(cluster)
    cluster.occupy()
    cjs.write("input", "x" * size)
    job = cjs.submit('wc -c <"$PBS_O_WORKDIR/input"')
    queued_everywhere(cjs, job, [cluster])
    assert cluster.find(cluster.spool, r"-path '*/cache/*' -type f -exec truncate -s 600 {} \;")
    cluster.free()
    assert int(cjs.output(job)) == size


def test_an_output_file_written_in_qsubs_own_second_is_kept(cjs, shared):
    cjs.write("out", "from before\n")
    job = cjs.submit(shared.await_release() + "echo job", "-o", "out")
    cjs.write("out", "the user's\n")
    shared.release()
    cjs.wait(job)
    assert (cjs.work / "out").read_text() == "the user's\n" and (cjs.work / f"out.{job}").read_text() == "job\n"
    assert cjs.output(cjs.submit("echo next", "-o", "out")) == "next\n"


def test_a_job_killed_without_a_record_brings_its_files_home_and_keeps_its_directory(cjs, cluster, shared):
    cjs.configure(cluster)
    job = cjs.submit(f"{RESULT}\n{shared.record_start()}kill -s KILL $PPID $$")
    ended = cjs.wait(job)
    assert ended["Exit_status"] != 0 and (cjs.work / "result").read_text() == "made\n"
    cluster.wait_queue(0)
    (kept,) = cluster.find(cluster.spool, "-type d -name 'cjs-*' -prune")
    assert f"{cluster.name}:{kept}" in ended["comment"]


@pytest.mark.parametrize("change", ["ssh", "kind", "spool", "gone"])
def test_a_job_carries_on_while_its_entry_is_changed(cjs, make_cluster, shared, change):
    site, other = make_cluster("pbspro", slots=1), make_cluster("pbspro")
    entry = site.entry(poll="1s")
    cjs.configure(entry)
    job = cjs.submit(shared.record_start() + shared.await_release() + RESULT)
    cjs.wait(job, "R")
    changed = {
        "ssh": other.entry(name=site.name, poll="1s"),
        "kind": site.entry(kind="host", poll="1s"),
        "spool": site.entry(spool="~/other", poll="1s"),
        "gone": other.entry(poll="1s"),
    }
    cjs.configure(changed[change])
    cjs.kill_core()
    cjs.run("qstat")
    asked = len(site.calls())
    wait_until(lambda: len(site.calls()) > asked + 4, "its scheduler to be asked")
    shared.release()
    check_result(cjs, job)
    wait_until_clean([site])


def test_a_job_is_followed_to_its_clusters_new_address(cjs, make_cluster, shared):
    site = make_cluster("pbspro")
    door = site.bin / "door"
    door.symlink_to("/usr/bin/ssh")
    login = {"ssh": None, "identity_file": None, "known_hosts": None}
    cjs.configure(site.entry(**login, command=[str(door), *site.ssh_command()[1:]]))
    job = cjs.submit(shared.await_release() + RESULT)
    cjs.wait(job, "R")
    cjs.run("cjs", "stop")
    door.unlink()
    cjs.configure(site)
    shared.release()
    check_result(cjs, job)


@pytest.mark.parametrize("how", ["cp", "empty", "no variable"])
def test_waiting_jobs_never_fall_to_this_machine(cjs, cluster, shared, how):
    cjs.configure(cluster.entry(max_queued=1))
    cluster.occupy()
    jobs = [cjs.submit(shared.record_start()) for _ in range(4)]
    text = cjs.config.read_text()
    if how == "cp":
        for _ in range(10):
            cjs.config.write_text("")
            with cjs.popen("qstat", stdout=-3):
                time.sleep(0.02)
                cjs.config.write_text(text)
    else:
        if how == "empty":
            cjs.config.write_text("")
        env = {"CJS_CONFIG": ""} if how == "no variable" else {}
        local = cjs.submit("true", env=env)
        wait_until(lambda: "job_state = F" in cjs.run("qstat", "-xf", local, env=env).stdout)
        assert cluster.name in cjs.run("qstat", "-s", "-w", env=env).stdout
        cjs.config.write_text(text)
    cluster.free()
    for job in jobs:
        assert cjs.wait(job)["Exit_status"] == 0 and shared.starts(job) == [cluster.name]
    wait_until(lambda: not copy_files(cluster))


def test_a_file_that_is_empty_before_it_has_a_new_time_is_waited_for(cjs, cluster):
    cjs.configure(cluster)
    cjs.run("qstat")
    cjs.run("cjs", "stop")
    text = cjs.config.read_text()
    cjs.config.write_text("")
    wait_until(lambda: time.time() > cjs.config.stat().st_ctime + 3)
    qsub = cjs.popen("qsub", "--", "/bin/true", stdout=subprocess.PIPE)
    with contextlib.suppress(subprocess.TimeoutExpired):
        qsub.wait(0.5)
    cjs.config.write_text(text)
    assert cjs.wait(qsub.communicate()[0].strip())["exec_cluster"] == cluster.name


def test_a_flow_keeps_to_its_clusters_through_a_typo_and_another_configuration(cjs, cluster, shared):
    cjs.configure(cluster)
    cjs.write("one.sh", ENTER + shared.record_start() + shared.await_release() + "echo 1 >one")
    cjs.write("two.sh", ENTER + shared.record_start() + shared.await_release("second") + "cat one >two")
    cjs.write("three.sh", ENTER + shared.record_start() + "cat two >three")
    steps = {"one": "", "two": "in: [one], ", "three": "in: [two], "}
    lines = [f"  - {{name: {name}, script: {name}.sh, {inputs}out: [{name}]}}\n" for name, inputs in steps.items()]
    cjs.write("flow.yaml", "steps:\n" + "".join(lines))
    cjs.run("cjs", "flow", "run", "flow.yaml")
    wait_until(shared.starts)
    text = cjs.config.read_text()
    cjs.config.write_text(text + "tpyo: 1\n")
    shared.release()
    cjs.wait("1")
    time.sleep(2)
    cjs.config.write_text(text)
    wait_until(lambda: len(shared.starts()) == 2, lambda: cjs.run("cjs", "flow", "status", "1", check=False).stdout)
    cjs.configure()
    shared.release("second")
    wait_until(lambda: f"is named {cluster.name}" in cjs.run("cjs", "flow", "status", "1").stdout)
    time.sleep(2)
    assert len(shared.starts()) == 2
    cjs.config.write_text(text)
    wait_until(lambda: cjs.run("qstat") and (cjs.work / "three").exists())
    assert [where for _, where in shared.starts()] == [cluster.name] * 3
