"""cjs cluster add, host register, doctor, poll, nodes and top, and an installed copy."""

import datetime
import fcntl
import os
import pty
import select
import subprocess

import pytest
import yaml
from clusters import wait_until


def login_options(cluster):
    keys = [key for key in ("identity_file", "known_hosts", "spool") if key in cluster.settings]
    options = [f"--{key.replace('_', '-')}={cluster.settings[key]}" for key in keys]
    if "command" in cluster.settings:
        return [*options, "--command", " ".join(cluster.settings["command"])]
    return [*options, cluster.settings["ssh"]] if "ssh" in cluster.settings else options


def entries(cjs):
    return yaml.safe_load(cjs.config.read_text())["clusters"]


class Terminal:
    """A command on a pseudo-terminal."""

    def __init__(self, cjs, *words):
        self.keyboard, other_end = pty.openpty()
        self.process = cjs.popen(*words, stdin=other_end, stdout=other_end, stderr=other_end)
        self._other_end = other_end
        self.shown = ""

    def expect(self, text):
        def seen():
            while select.select([self.keyboard], [], [], 0)[0]:
                self.shown += os.read(self.keyboard, 65536).decode()
            return text in self.shown

        wait_until(seen, lambda: f"{text!r} in {self.shown!r}")

    def finish(self, keys):
        os.write(self.keyboard, keys.encode())
        wait_until(lambda: self.expect("") or self.process.poll() is not None, lambda: self.shown)
        os.close(self.keyboard)
        os.close(self._other_end)
        return self.process.returncode


def test_cluster_add_finds_the_scheduler_and_keeps_the_file(cjs, each_kind):
    before = cjs.config.read_text() + "# mine\nclusters:\n    old: {kind: host}  # also mine\n"
    cjs.config.write_text(before)
    done = cjs.run("cjs", "cluster", "add", "new", *login_options(each_kind), check=False)
    if each_kind.kind == "host":
        assert done.returncode == 1 and "cjs host register" in done.stderr
        assert cjs.config.read_text() == before
        return
    assert cjs.config.read_text().startswith(before), done.stderr
    assert entries(cjs)["new"]["kind"] == each_kind.kind
    assert entries(cjs)["new"]["path"]
    assert each_kind.kind == "nqs" or entries(cjs)["new"]["queues"]
    assert "its result was home" in cjs.run("cjs", "doctor", "new").stdout
    assert [path.name for path in cjs.home.glob("cjs-doctor*")] == []


def test_an_unknown_host_key_is_trusted_only_at_a_terminal(cjs, make_cluster):
    pc = make_cluster()
    words = ["cjs", "host", "register", "pc", pc.ssh, "-i", pc.identity_file, "--known-hosts", cjs.home / "known"]
    cjs.config.unlink()
    assert "host key" in cjs.run(*words, input="yes\n", check=False).stderr
    terminal = Terminal(cjs, *words)
    terminal.expect("SHA256:")
    assert terminal.finish("yes\n") == 0
    assert cjs.wait(cjs.submit("true"))["exec_cluster"] == "pc"


def test_registered_pcs_show_their_windows_and_work(cjs, shared):
    later = datetime.date.today() + datetime.timedelta(days=10)
    cjs.run("cjs", "host", "register", "pc1", "--pool", "lab", "--slots", "1")
    cjs.run("cjs", "host", "register", "pc2", "--pool", "lab", "-w", f"{later}..", "--no-check")
    before = cjs.config.read_text()
    for words, cause in ((["pc3", "-w", "25:00-08:00"], "25:00"), (["pc1"], "already"), (["lab"], "name of its own")):
        assert cause in cjs.run("cjs", "host", "register", *words, check=False).stderr
    assert cjs.config.read_text() == before

    job = cjs.submit(shared.await_release(), "-q", "@lab")
    cjs.wait(job, "R")
    rows = [line.split() for line in cjs.run("cjs", "nodes").stdout.splitlines()]
    assert ["pc1", "lab", "always", "open", job] in rows
    assert ["pc2", "lab", "all-day", f"{later}..", "opens", "in", "9d", "-"] in rows
    assert "not tried" in cjs.run("cjs", "doctor", "pc2").stdout


def test_doctor_names_what_fails_and_how_to_mend_it(cjs, cluster):
    cjs.configure(
        {"gone": {"kind": "slurm", "command": ["false"]}},
        cluster.entry(name="nospool", spool="/proc/cjs"),
        cluster.entry(name="noqueue", queues=["workq", "wrong"]),
        cluster.entry(name="badsetup", setup=["echo broken; exit 3"]),
    )
    done = cjs.run("cjs", "doctor", check=False)
    failures = [line for line in done.stdout.splitlines() if "FAILED" in line]
    assert [line.split()[1] for line in failures] == ["login", "spool", "queues", "job"]
    assert "broken" in failures[-1]
    assert (done.returncode, done.stdout.count("to mend:")) == (1, 4)


def test_doctor_deletes_a_job_that_does_not_start(cjs, cluster):
    cjs.configure(cluster)
    cluster.occupy()
    assert "is deleted" in cjs.run("cjs", "doctor", "--wait", "1", check=False).stdout
    assert [job["job_state"] for job in cjs.jobs().values()] == ["F"]
    cluster.wait_queue(0)


def bare_poll(cjs):
    done = cjs.run("env", "-i", f"HOME={cjs.home}", f"CJS_HOME={cjs.state}", cjs.bin / "cjs", "poll", check=False)
    return done.returncode, done.stdout + done.stderr


def test_poll_revives_the_core_only_if_there_is_work(cjs, cluster, shared):
    cjs.configure(cluster)
    assert bare_poll(cjs) == (0, "") and not (cjs.state / "socket").exists()

    job = cjs.submit(f"{shared.await_release()}\necho done >$PBS_O_WORKDIR/result")
    cjs.wait(job, "R")
    cjs.kill_core()
    shared.release()
    assert bare_poll(cjs) == (0, "")
    wait_until((cjs.work / "result").exists, "the result")


def test_poll_complains_of_a_cluster_that_is_down_and_gives_way_to_another_poll(cjs):
    down = {"kind": "host", "command": ["false"]}
    cjs.configure({"gone": down, "pc": down | {"pool": "lab"}})
    assert [line.split(": ")[1] for line in cjs.run("cjs", "poll", "--always", check=False).stderr.splitlines()] == [
        "gone"
    ]
    assert bare_poll(cjs) == (0, "")  # no job misses it
    cjs.submit("true")
    wait_until(lambda: bare_poll(cjs)[0] == 1, "a complaint")
    assert [line.split(": ")[1] for line in bare_poll(cjs)[1].splitlines()] == ["gone"]
    with open(cjs.state / "poll.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert bare_poll(cjs) == (0, "")


def test_nodes_and_top_show_the_cluster_and_its_jobs(cjs, cluster, shared):
    cjs.configure(cluster)
    job = cjs.submit(shared.await_release())
    remote_id = cjs.wait_for(job, lambda job: job["job_state"] == "R" and "remote_job_id" in job)["remote_job_id"]
    assert (
        f'cjs_cluster_running_copies{{cluster="{cluster.name}"}} 1\n' in cjs.run("cjs", "nodes", "--prometheus").stdout
    )
    shown = cjs.run("cjs", "nodes", "--refresh", cluster.name).stdout
    assert "workq" in shown and "never" not in shown

    terminal = Terminal(cjs, "cjs", "top")
    terminal.expect("q: quit")
    (row,) = (line.split() for line in terminal.shown.split("q: quit")[0].splitlines() if job in line)
    assert (row[1], row[3], row[5], row[6]) == ("STDIN", "R", cluster.name, remote_id)
    shared.release()
    terminal.expect("0 unfinished")
    assert terminal.finish("q") == 0


@pytest.fixture
def prefix(cjs):
    if not (cjs.bin.parent / "cmake_install.cmake").exists():
        pytest.skip("the programs are not in a build directory")
    subprocess.run(
        ["cmake", "--install", cjs.bin.parent, "--prefix", cjs.root / "opt"], check=True, capture_output=True
    )
    return cjs.root / "opt"


def test_an_installed_copy_needs_nothing_of_the_checkout(cjs, prefix):
    assert f"{prefix}/bin/cjs poll" in (prefix / "share/cjs/crontab").read_text()
    moved = prefix.rename(cjs.root / "moved")
    cjs.env["PATH"] = f"{moved}/bin:/usr/bin:/bin"
    assert cjs.output(cjs.submit("echo installed")) == "installed\n"
    assert os.readlink(f"/proc/{cjs.status()['pid']}/exe") == f"{moved}/bin/cjs-core"


@pytest.mark.slow
def test_the_package_shares_no_path_with_a_systems_qsub(cjs):
    cjs.run("cpack", "--config", cjs.bin.parent / "CPackConfig.cmake", timeout=600)
    (package,) = cjs.work.glob("cjs-metascheduler_*.deb")
    cjs.run("dpkg", "-x", package, "root")
    root = cjs.work / "root"
    files = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    assert {name for name in files if not name.startswith("opt/cjs/")} == set()
    assert "ExecStart=/opt/cjs/bin/cjs-core\n" in (root / "opt/cjs/share/cjs/cjs.service").read_text()
    cjs.env["PATH"] = f"{root}/opt/cjs/bin:/usr/bin:/bin"
    assert cjs.output(cjs.submit("echo packaged")) == "packaged\n"
