"""A job wins only where it can run: needs, bad clusters, cjs retry, and clusters that are left out or paused."""

import json
import subprocess

import pytest
from clusters import wait_until

ONE_RESULT = 'cd "$PBS_O_WORKDIR"\necho "$SITE_NAME" >result.$PBS_ARRAY_INDEX\n'


@pytest.fixture
def hosts(borrow, cjs):
    """Three hosts with two slots each. Whatever a test installs on them goes afterwards."""
    hosts = borrow("host", ["ash", "birch", "cedar"])
    cjs.configure(*(host.entry(slots=2) for host in hosts))
    yield hosts
    for host in hosts:
        host.run(f"rm -rf {host.bin}/simulate-it ~/miniconda3 ~/opt")


def install(host, path):
    host.run(f"mkdir -p $(dirname {path}) && echo 'exit 0' >{path} && chmod +x {path}")


def subjobs(cjs, array):
    return [job for name, job in cjs.jobs("-t", array).items() if name != array]


def failures(cjs, array):
    return [job["exec_cluster"] for job in subjobs(cjs, array) if job["Exit_status"] != 0]


def verdicts(cjs, script, *options):
    lines = cjs.run("cjs", "explain", *options, cjs.write("job.sh", script), check=False).stdout.splitlines()
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith(" "))


@pytest.mark.parametrize("size", [6, pytest.param(30, marks=pytest.mark.slow)])
def test_no_subjob_goes_where_a_command_or_a_sourced_file_is_missing(cjs, hosts, size):
    for host in hosts[1:]:
        install(host, f"{host.bin}/simulate-it")
        host.run("mkdir -p ~/miniconda3/bin && : >~/miniconda3/bin/settings.sh")
    for script in ("time simulate-it --fast", "source ~/miniconda3/bin/settings.sh"):
        done = cjs.run("qsub", "-J", f"1-{size}", input=script)
        array = done.stdout.strip()
        assert done.stderr == ""
        assert cjs.wait(array)["Exit_status"] == 0
        assert "ash" not in {job["exec_cluster"] for job in subjobs(cjs, array)}


def test_a_need_that_no_cluster_meets_is_said_and_is_looked_for_again(cjs, hosts):
    script = "export PATH=$HOME/opt/bin:$PATH\nsimulate-it"
    done = cjs.run("qsub", input=script)
    assert done.stderr == (
        "qsub: no cluster has all that the script needs, so it may fail: "
        "ash, birch, cedar lack the command simulate-it\n"
    )
    assert cjs.wait(done.stdout.strip())["Exit_status"] == 127

    install(hosts[2], "~/opt/bin/simulate-it")
    done = cjs.run("qsub", input=script)
    job = cjs.wait(done.stdout.strip())
    assert (done.stderr, job["exec_cluster"], job["Exit_status"]) == ("", "cedar", 0)


def test_a_binary_goes_only_where_its_library_is(cjs, hosts, tmp_path):
    def build(*words, source):
        subprocess.run(["cc", "-xc", "-", "-xnone", *words], input=source, text=True, check=True)

    build("-shared", "-fPIC", "-o", tmp_path / "libfield.so", source="int field(void) { return 0; }")
    build("-o", cjs.work / "sim", f"-L{tmp_path}", "-lfield", source="int field(void); int main() { return field(); }")
    (hosts[1].home / "opt").mkdir()
    (hosts[1].home / "opt/libfield.so").write_bytes((tmp_path / "libfield.so").read_bytes())
    script = 'cd "$PBS_O_WORKDIR"\nexport LD_LIBRARY_PATH=~/opt:$PWD/lib\n./sim'
    assert verdicts(cjs, script)["ash"] == "no: it lacks the library libfield.so, which birch has"
    job = cjs.wait(cjs.submit(script))
    assert (job["exec_cluster"], job["Exit_status"]) == ("birch", 0)

    cjs.write("lib/libfield.so", (tmp_path / "libfield.so").read_bytes())
    assert set(verdicts(cjs, script).values()) == {"yes"}
    assert cjs.wait(cjs.submit(script, "-q", "@ash"))["Exit_status"] == 0


def run_array_with_a_broken_cluster(cjs, broken, shared, size, wave, backlog=0):
    """The sound clusters end no subjob until the broken one has been noticed."""
    script = f'[ "$SITE_NAME" != {broken.name} ] || exit 3\n' + shared.await_release() + ONE_RESULT
    array = cjs.submit(script, "-J", f"1-{size}")
    if backlog:
        wait_until(lambda: len(broken.queue()) >= backlog, "a backlog")
        broken.free()
    wait_until(lambda: "failed there at once" in cjs.job(array).get("comment", ""), "the verdict")
    assert f"{broken.name}: " in cjs.run("qstat", "-s", "-w", array).stdout
    cjs.kill_core()
    assert "failed there at once with exit status 3" in cjs.job(array)["comment"]
    shared.release()
    assert cjs.wait(array, timeout=300)["Exit_status"] == 1
    failed = failures(cjs, array)
    print(f"{len(failed)} of {size} failed")
    assert set(failed) == {broken.name} and len(failed) <= wave

    warned = cjs.run("qsub", "-h", "-J", "1-2", input=script).stderr
    assert warned.startswith(f"qsub: {broken.name}: ") and f"cjs resume {broken.name}" in warned

    said = cjs.run("cjs", "retry", array).stdout
    assert said.startswith(f"{array}: {len(failed)} subjobs run again") and said.endswith(f"from {broken.name}\n")
    assert cjs.wait(array, timeout=300)["Exit_status"] == 0
    assert all((cjs.work / f"result.{index}").read_text() != f"{broken.name}\n" for index in range(1, size + 1))
    assert sorted(job["run_count"] for job in subjobs(cjs, array)) == [1] * (size - len(failed)) + [2] * len(failed)
    assert "has no failed subjobs" in cjs.run("cjs", "retry", array, check=False).stderr

    cjs.run("cjs", "resume", broken.name)
    assert cjs.run("qsub", "-h", "-J", "1-2", input=script).stderr == ""


def test_a_broken_host_fails_one_wave_and_retry_completes_the_array(cjs, hosts, shared):
    run_array_with_a_broken_cluster(cjs, hosts[0], shared, size=12, wave=2)


@pytest.mark.slow
@pytest.mark.parametrize("backlog", [0, 30])
def test_a_broken_cluster_fails_one_wave_of_100_subjobs(cjs, clusters, shared, backlog):
    cjs.configure(*clusters)
    if backlog:
        clusters[0].occupy()
    run_array_with_a_broken_cluster(cjs, clusters[0], shared, size=100, wave=8, backlog=backlog)


def test_a_script_that_fails_everywhere_is_not_held_up(cjs, hosts):
    array = cjs.submit("exit 4", "-J", "1-10")
    assert "cjs resume" not in cjs.wait(array)["comment"]
    assert len(failures(cjs, array)) == 10


def test_retry_takes_the_new_files_and_goes_round_the_clusters(cjs, hosts):
    cjs.write("status", "5")
    job = cjs.submit('cd "$PBS_O_WORKDIR"; echo "$SITE_NAME" | tee where; exit "$(cat status)"')
    child = cjs.submit("true", "-W", f"depend=afterok:{job}")
    went = [cjs.wait(job)["exec_cluster"]]
    said = cjs.run("cjs", "retry", job).stdout
    assert said == (
        f"{job} runs again, away from {went[0]}\n"
        f"{child} was deleted because of it; `cjs retry {child}` has that wait again\n"
    )
    went.append(cjs.wait(job)["exec_cluster"])
    assert f"because of how {job} ended" in cjs.run("cjs", "retry", child, check=False).stderr

    cjs.write("status", "0")
    cjs.run("cjs", "retry", job, child)
    assert cjs.wait(child)["Exit_status"] == 0
    finished = cjs.wait(job)
    went.append(finished["exec_cluster"])
    assert sorted(went) == ["ash", "birch", "cedar"]
    assert (finished["Exit_status"], finished["run_count"]) == (0, 3)
    assert cjs.output(job).split() == went
    assert [path.read_text() for path in cjs.work.glob("where*")] == [went[-1] + "\n"]


def test_retry_on_the_only_cluster_and_of_what_cannot_be_retried(cjs):
    job = cjs.submit("exit 1")
    cjs.wait(job)
    assert "no cluster is left but local" in cjs.run("cjs", "retry", job).stdout
    assert cjs.wait(job)["run_count"] == 2

    held = cjs.submit("true", "-h", "-J", "1-3")
    plain = cjs.submit("true", "-h")
    refused = cjs.run("cjs", "retry", plain, "999", check=False)
    assert refused.returncode != 0 and f"{plain} has not finished" in refused.stderr and "999" in refused.stderr
    cjs.run("qdel", held)
    assert "only the whole" in cjs.run("cjs", "retry", held.replace("[]", "[2]"), check=False).stderr
    assert cjs.run("cjs", "retry", held).stdout == f"{held}: 3 subjobs run again\n"
    assert cjs.wait(held)["Exit_status"] == 0


def test_a_pause_withdraws_copies_outlasts_a_restart_and_ends(cjs, cluster):
    cjs.configure(cluster)
    cluster.occupy()
    job = cjs.submit("true")
    cluster.wait_queue(1)
    cjs.run("cjs", "pause", cluster.name)
    cluster.wait_queue(0)
    cluster.free()
    cjs.kill_core()
    assert f"paused until `cjs resume {cluster.name}`" in cjs.run("cjs", "status").stdout
    cjs.wait_for(job, lambda attributes: f"{cluster.name} is paused" in attributes["comment"])
    assert f"{cluster.name}: it is paused" in cjs.run("qsub", "-h", input="true").stderr
    assert "the nearest is" in cjs.run("cjs", "pause", "nosuch", check=False).stderr
    assert "is not a time" in cjs.run("cjs", "pause", cluster.name, "soon", check=False).stderr
    assert cjs.job(job)["job_state"] == "Q"
    cjs.run("cjs", "pause", cluster.name, "1s")
    assert cjs.wait(job)["Exit_status"] == 0
    assert "paused" not in cjs.run("cjs", "status").stdout


def test_a_cluster_is_left_out_of_one_job(cjs, hosts):
    assert cjs.wait(cjs.submit("true", "-W", "exclude=ash:birch"))["exec_cluster"] == "cedar"
    assert verdicts(cjs, "#PBS -W exclude=ash\ntrue")["ash"] == "no: -W exclude leaves it out"
    assert "the nearest is ash" in cjs.run("qsub", "-W", "exclude=ahs", input="true", check=False).stderr
    assert cjs.run("qsub", "-W", "exclude=ash:birch:cedar", input="true", check=False).returncode != 0
    job = cjs.submit("true", "-h", "-W", "exclude=birch")
    cjs.run("qalter", "-W", "exclude=ash:cedar", job)
    cjs.run("qrls", job)
    assert cjs.wait(job)["exec_cluster"] == "birch"


@pytest.mark.slow
def test_an_exclusive_job_has_a_host_to_itself(cjs, shared):
    cjs.configure({"here": {"kind": "host", "slots": 4}})
    script = f"echo begins >>{cjs.root}/order; sleep 0.3; echo ends >>{cjs.root}/order"
    first = cjs.submit(shared.await_release() + script)
    cjs.wait(first, "R")
    exclusive = cjs.submit(script, "-l", "select=1,place=excl")
    shared.release()
    cjs.wait_for(exclusive, lambda attributes: attributes["job_state"] != "Q")
    cjs.wait(cjs.submit(script))
    assert (cjs.root / "order").read_text().split() == ["begins", "ends"] * 3


@pytest.mark.slow
def test_a_retry_reserves_only_for_what_runs_again_and_is_charged(cjs, shared):
    def account():
        return json.loads(cjs.run("cjs", "bank", "show", "--json").stdout)[0]

    cjs.run("cjs", "bank", "open", "main", "--hours", 1, "--until", "2099-12-31")
    script = f"sleep 1\n[ $PBS_ARRAY_INDEX = 2 ] || exit 0\nmkdir {cjs.root}/once && exit 1\n"
    array = cjs.submit(script + shared.await_release(), "-J", "1-3", "-l", "walltime=100")
    assert cjs.wait(array)["Exit_status"] == 1
    wait_until(lambda: account()["reserved"] == 0, account)
    before = account()["available"]
    cjs.run("cjs", "retry", array.split("[")[0] + "_2")
    assert account()["reserved"] == 100
    shared.release()
    assert cjs.wait(array)["Exit_status"] == 0
    wait_until(lambda: account()["reserved"] == 0, account)
    assert account()["available"] < before
