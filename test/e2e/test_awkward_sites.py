"""Login nodes and schedulers as they are found: noisy, odd, hanging, full or purged."""

import os

import pytest
from clusters import wait_until

ROUND_TRIP = "tr a-z A-Z <'in put' >result; mkdir sub; cp big sub/big; echo out; echo err >&2; exit 3"


def check_a_round_trip(cjs):
    big = os.urandom(700_000)
    cjs.write("in put", "hello\n")
    cjs.write("big", big)
    job = cjs.submit(ROUND_TRIP, "-d.", "-S", "/bin/sh")
    assert cjs.wait(job)["Exit_status"] == 3
    assert cjs.output(job).endswith("out\n") and cjs.output(job, "e").endswith("err\n")
    assert (cjs.work / "result").read_text() == "HELLO\n" and (cjs.work / "sub/big").read_bytes() == big


def wait_for_queries(cjs, more):
    def queries():
        return sum(cluster["status_queries"] for cluster in cjs.status()["clusters"].values())

    wanted = queries() + more
    wait_until(lambda: queries() >= wanted, f"{more} more status queries")


def strangers(site):
    return [process for process in site.processes() if "listener" not in process.arguments]


def test_one_session_banners_and_a_chatty_bashrc(cjs, make_cluster, shared):
    (shared.path / "banner").write_text("Authorised users only!\n" * 200)
    chatter = "seq 20000; printf '\\033[1mno newline'; stty sane; echo 'quota: 99%' >&2"
    site = make_cluster(sshd_config=["MaxSessions 1", f"Banner {shared.path}/banner"], profile=chatter)
    (site.home / ".bashrc").write_text(f"{chatter}\nalias echo=false\nset -o noclobber\nexport TMOUT=1 CDPATH=/\n")
    (site.home / ".bash_profile").write_text(". ~/.bashrc\ncd /\n")
    cjs.configure(site)
    check_a_round_trip(cjs)
    assert site.logins() == 1


@pytest.mark.slow
def test_a_profile_that_waits_for_a_key_press(cjs, make_cluster):
    cjs.configure(make_cluster(profile='[ -n "${CJS_JOBID-}" ] || { echo Press Enter; read -r key; }'))
    check_a_round_trip(cjs)


@pytest.mark.parametrize("client", ["libssh", pytest.param("openssh", marks=pytest.mark.slow)])
def test_a_tcsh_login_with_qsub_only_on_its_path(cjs, make_cluster, client):
    site = make_cluster("pbspro", shell="/usr/bin/tcsh")
    (site.home / ".cshrc").write_text("echo Welcome\nset noclobber\n")
    (site.home / ".login").write_text(f"setenv PATH {site.bin}:$PATH\nsetenv FROM_LOGIN yes\n")
    direct = {site.name: {"kind": "pbspro", "command": site.ssh_command()}}
    cjs.configure(site.entry(path=None) if client == "libssh" else direct)
    job = cjs.submit('#PBS -N csh\nset word = "it is"\necho $word $FROM_LOGIN\n', "-S", "/usr/bin/tcsh")
    check_a_round_trip(cjs)
    assert cjs.output(job).endswith("it is yes\n")


def test_our_own_qsub_is_first_on_the_path_there(cjs, make_cluster):
    site = make_cluster("pbspro", profile=f"PATH={cjs.bin}:$PATH")
    assert site.run("bash -lc 'command -v qsub'") == f"{cjs.bin}/qsub\n"
    cjs.configure(site.entry(path=None))
    check_a_round_trip(cjs)
    assert [call[0] for call in site.calls()].count("qsub") == 1
    assert not (site.home / ".local/state/cjs").exists()


# As recorded in test/recordings/openpbs: history-off.txt and qstat-json-awkward-values.txt.
NO_HISTORY = """case " $* " in *" -x"* | *" -H"*)
  echo "$(basename "$0"): PBS is not configured to maintain job history" >&2; exit 0 ;;
esac"""
BAD_JSON = """case "$*" in *json*) "$real" "$@" | sed 's/"job_state"/"ratio":nan, "half":.5, &/'; exit ;; esac"""


@pytest.mark.parametrize("fault", [NO_HISTORY, BAD_JSON], ids=["history off", "invalid JSON"])
def test_a_flawed_qstat_neither_loses_nor_hides_a_job(cjs, make_cluster, shared, fault):
    site = make_cluster("pbspro")
    for command in ("qstat", "qselect"):
        site.put_in_front(command, fault)
    cjs.configure(site.entry(poll="1s"))
    site.occupy()
    job = cjs.submit(shared.record_start() + "echo ran")
    site.wait_queue(1)
    (first,) = site.queue()
    wait_for_queries(cjs, 2)
    assert site.queue() == [first]

    # That a copy has gone is learnt only from the scheduler.
    site.run(f"qdel {first}")
    wait_until(lambda: site.queue() not in ([], [first]))
    site.free()
    assert cjs.output(job) == "ran\n" and len(shared.starts(job)) == 1


def test_a_hanging_qstat_holds_up_nothing_and_ends_with_the_link(cjs, make_cluster, shared):
    site = make_cluster("pbspro")
    cjs.configure(site.entry(poll="1s"))
    job = cjs.submit(shared.await_release() + "echo first")
    cjs.wait(job, "R")
    for command in ("qstat", "qselect"):
        site.put_in_front(command, "sleep 9999")
    wait_until(lambda: any(process.arguments == "sleep 9999" for process in site.processes()))

    shared.release()
    assert cjs.output(job) == "first\n"
    assert cjs.output(cjs.submit("echo second")) == "second\n"
    cjs.kill_core()
    wait_until(lambda: not strangers(site), lambda: strangers(site))
    assert site.run("ls -A /tmp | grep cjs-link", check=False) == ""


def test_nothing_stays_on_the_login_node_after_stop(cjs, make_cluster):
    site = make_cluster("pbspro")
    site.occupy()
    cjs.configure(site)
    cjs.submit("true")
    site.wait_queue(1)
    assert strangers(site)
    cjs.run("cjs", "stop")
    wait_until(lambda: not strangers(site), lambda: strangers(site))


def test_a_full_quota_there_delays_a_job_and_says_why(cjs, make_cluster):
    site = make_cluster(tmpfs={"/tmp/scratch": "4m"}, profile="export TMPDIR=/tmp/scratch")
    site.run("cat /dev/zero >/tmp/scratch/ballast", check=False)
    cjs.configure(site.entry(spool="/tmp/scratch/cjs"))
    data = os.urandom(300_000)
    cjs.write("data", data)
    job = cjs.submit("cp data copy", "-d.")
    waiting = cjs.wait_for(job, lambda job: "No space left" in job.get("comment", "") or job["job_state"] != "Q")
    assert waiting["job_state"] == "Q"
    site.run("rm /tmp/scratch/ballast")
    assert cjs.wait(job)["Exit_status"] == 0 and (cjs.work / "copy").read_bytes() == data


def test_a_job_that_fills_the_quota_there_still_ends(cjs, make_cluster):
    site = make_cluster(tmpfs={"/tmp/scratch": "2m"})
    cjs.configure(site.entry(spool="/tmp/scratch/cjs", poll="1s"))
    job = cjs.submit("echo before; echo kept >first; cat /dev/zero >flood", "-d.")
    assert cjs.wait(job).get("Exit_status") != 0
    assert cjs.output(job) == "before\n" and (cjs.work / "first").read_text() == "kept\n"


def test_a_full_quota_at_home_keeps_the_results_there_until_there_is_room(cjs, make_cluster):
    # The user sits at a cluster's login node, since only there can a small disk be mounted.
    site = make_cluster()
    desk = make_cluster(tmpfs={"/tmp/small": "2m"}, visible=[cjs.root, site.root, site.identity_file.parent])
    cjs.configure(site)
    at_desk = cjs.shell_on(desk, "/tmp/small")

    at_desk("mkdir run; head -c 1800000 /dev/zero >ballast")
    job = at_desk("cd run; echo 'seq 150000 >result' | qsub -d.").strip()
    wait_until(lambda: "No space left" in at_desk(f"qstat -s {job}; qstat -f -w {job}"), lambda: at_desk("qstat -xf"))
    assert "job_state = R" in at_desk(f"qstat -f {job}") and "result" not in at_desk("ls run")
    at_desk("rm ballast")
    wait_until(lambda: "job_state = F" in at_desk(f"qstat -xf {job}"))
    assert at_desk("seq 150000 | cmp - run/result && echo same") == "same\n"


def test_a_scratch_purged_between_jobs(cjs, make_cluster):
    site = make_cluster()
    cjs.configure(site)
    cjs.write("data", "cached\n")
    assert cjs.output(cjs.submit("cat data", "-d.")) == "cached\n"
    site.purge("~/.cjs /tmp/.cjs-link-*")
    assert cjs.output(cjs.submit("cat data", "-d.")) == "cached\n"


def test_a_scratch_purged_under_a_running_job_is_not_a_reason_to_run_it_again(cjs, make_cluster, shared):
    site = make_cluster("pbspro")
    cjs.configure(site.entry(poll="1s"))
    job = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(shared.starts)
    site.purge("~/.cjs")
    shared.release()
    ended = cjs.wait(job)
    assert ended.get("Exit_status") != 0 and "unknown" in ended["comment"]
    assert len(shared.starts()) == 1


def test_inputs_purged_while_a_job_waits_are_sent_again(cjs, make_cluster, shared):
    site = make_cluster("pbspro")
    site.occupy()
    cjs.configure(site.entry(poll="1s"))
    cjs.write("data", "only here\n" * 100_000)
    job = cjs.submit(shared.record_start() + "wc -l <data", "-d.")
    site.wait_queue(1)
    assert site.find("~/.cjs", "-type f -size +500k -delete")
    site.free()
    assert cjs.output(job) == "100000\n" and len(shared.starts()) == 1


def test_two_clusters_that_share_one_home(cjs, make_cluster, shared):
    first = make_cluster("pbspro")
    second = make_cluster("torque", home=first.home)
    cjs.configure(first, second)
    cjs.write("data", "same\n")
    for site in (first, second):
        site.occupy()
    jobs = [cjs.submit(shared.record_start() + f"cp data copy{number}", "-d.") for number in range(3)]
    for site in (first, second):
        site.wait_queue(3)
    for site in (second, first):
        site.free()
    for number, job in enumerate(jobs):
        assert cjs.wait(job)["Exit_status"] == 0 and len(shared.starts(job)) == 1
        assert (cjs.work / f"copy{number}").read_text() == "same\n"
    for site in (first, second):
        site.wait_queue(0)
