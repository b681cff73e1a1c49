"""A running job is not a closed box: -k, cjs ls, tail, get and clean, and the progress of transfers."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest
from clusters import wait_until

ENTER = 'cd "$PBS_O_WORKDIR" || exit\n'


def await_text(path, text):
    wait_until(lambda: path.exists() and path.read_text() == text, f"{text!r} in {path}")


def texts_in(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_kept_output_grows_in_place_and_a_rerun_adds_to_it(cjs, shared):
    job = cjs.submit(f"echo early; echo oh >&2; {shared.await_release()}echo late", "-k", "oed", "-N", "k")
    await_text(cjs.work / "k.o1", "early\n")
    await_text(cjs.work / "k.e1", "oh\n")
    assert cjs.run("cjs", "tail", job).stdout == "early\n"
    cjs.run("qrerun", job)
    cjs.wait_for(job, lambda attributes: attributes.get("run_count") == 2)
    shared.release()
    assert cjs.wait(job)["Exit_status"] == 0
    found = texts_in(cjs.work)
    assert found.keys() == {"k.o1", "k.e1"} and found["k.o1"] == "early\nearly\nlate\n"
    assert found["k.e1"].count("oh\n") == 2


def test_kept_output_replaces_only_the_file_that_it_may(cjs, shared):
    for name in ("named", "edited", "k.o3"):
        cjs.write(name, "old\n")
    script = f"echo new; {shared.await_release()}"
    jobs = [cjs.submit(script, "-koe", "-joe", "-h", "-Nk", *more) for more in (["-onamed"], ["-oedited"], [])]
    cjs.write("edited", "mine\n")
    cjs.run("qrls", *jobs)
    await_text(cjs.work / "named", "new\n")
    shared.release()
    for job in jobs:
        cjs.wait(job)
    found = texts_in(cjs.work)
    assert (found["named"], found["edited"], found["k.o3"]) == ("new\n", "mine\n", "old\n")
    assert sorted(found.values()) == ["mine\n", "new\n", "new\n", "new\n", "old\n"]
    cjs.run("cjs", "undo", jobs[0])
    assert texts_in(cjs.work)[f"named.before.{jobs[0]}"] == "old\n"


def test_kept_output_outlives_its_name(cjs):
    script = ENTER + "echo one; {}; echo two"
    for name, deed in {"a": "rm a", "b": "rm b; echo other >b", "c": "mv c moved"}.items():
        cjs.wait(cjs.submit(script.format(deed), "-ko", "-joe", "-o", name))
    cjs.wait(cjs.submit("echo dropped", "-koe", "-Roe"))
    cjs.wait(cjs.submit("echo out; echo error >&2", "-ko", "-o", "both", "-e", "both"))
    whole = "one\ntwo\n"
    expected = {"a": whole, "b": "other\n", "b.2.mars": whole, "moved": whole, "both": "out\nerror\n"}
    assert texts_in(cjs.work) == expected


def test_kept_output_of_subjobs_on_a_site_that_adds_its_own(cjs, make_cluster, shared):
    prologue, epilogue = shared.path / "prologue", shared.path / "epilogue"
    prologue.write_text("#!/bin/sh\necho print Prologue\n")
    where = "$(/usr/bin/scontrol show job $SLURM_JOB_ID | /usr/bin/sed -n 's/^ *StdOut=//p')"
    epilogue.write_text(f'#!/bin/sh\necho Epilogue >>"{where}"\nexit 0\n')
    for program in (prologue, epilogue):
        program.chmod(0o755)
    site = make_cluster("slurm", slurm_conf=[f"TaskProlog={prologue}", f"Epilog={epilogue}"])
    cjs.configure(site.entry(shared_paths=[str(shared.path)], poll="1s"))
    work = shared.path / "work"
    work.mkdir()
    work.chmod(0o777)
    site.occupy()
    script = f"echo index $PBS_ARRAY_INDEX; {shared.await_release()}"
    job = cjs.submit(script, "-J", "1-2", "-k", "oe", "-j", "oe", "-o", "first.^array_index^", cwd=work)
    site.wait_queue(2)
    cjs.run("qalter", "-o", "out.^array_index^", job, cwd=work)
    cjs.run("cjs", "sync")
    site.free()
    await_text(work / "out.2", "index 2\n")
    shared.release()
    cjs.wait(job)
    expected = {f"out.{index}": f"Prologue\nindex {index}\nEpilogue\n" for index in (1, 2)}
    wait_until(lambda: texts_in(work) == expected, lambda: str(texts_in(work)))


@pytest.fixture
def stalling(cjs, make_cluster, shared):
    """A cluster that finishes checking a large file only once `shared` is released."""
    site = make_cluster()
    is_large = '[ -n "$(find -L /dev/stdin "$@" -prune -size +4M 2>/dev/null)" ]'
    site.put_in_front("cksum", f"if {is_large}; then {shared.await_release()}fi")
    cjs.configure(site.entry(path=str(site.bin)))
    return site


def on_a_terminal(cjs, words, shown, then):
    """Runs a command until its standard error shows that text, calls `then`, and returns all that it drew."""
    ours, theirs = pty.openpty()
    drawn = bytearray()

    def read():
        while select.select([ours], [], [], 0)[0]:
            drawn.extend(os.read(ours, 4096))
        return drawn.decode()

    with cjs.popen(*words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=theirs) as command:
        try:
            wait_until(lambda: shown in read(), read)
        finally:
            then()
    text = read()
    os.close(ours)
    os.close(theirs)
    assert command.returncode == 0, text
    return text


def test_a_blocking_qsub_shows_progress_on_a_terminal_and_erases_it(cjs, stalling, shared):
    cjs.write("job.sh", ENTER + "head -c 6000000 /dev/zero >large")
    shown = f"\r1.mars: fetching from {stalling.name}: 100% of 6.0 MB"
    drawn = on_a_terminal(cjs, ["qsub", "-W", "block=true", "job.sh"], shown, shared.release)
    assert "\n" not in drawn and drawn.endswith("\r\033[K")


def test_sync_and_a_flow_show_progress_too(cjs, stalling, shared):
    cjs.write("step.sh", ENTER + "head -c 6000000 /dev/zero >large")
    cjs.write("flow.yaml", "steps: [{name: a, script: step.sh}]\n")

    def sync():
        on_a_terminal(cjs, ["cjs", "sync"], "100% of 6.0 MB", shared.release)

    on_a_terminal(cjs, ["cjs", "flow", "run", "--wait", "flow.yaml"], "100% of 6.0 MB", sync)


def running(cjs, shared, script, *options, then=""):
    """Returns a job that has run `script`, and runs `then` once `shared` is released."""
    job = cjs.submit(f"{ENTER}{script}\n{shared.record_start()}{shared.await_release()}{then}", *options)
    wait_until(lambda: shared.starts(job.replace("[]", "[2]")))
    cjs.wait(job.replace("[]", "[2]"), "R")
    return job


def listed(cjs, *words):
    return {file["name"]: file["type"] for file in json.loads(cjs.run("cjs", "ls", "--json", *words).stdout)}


def refusal(cjs, *words):
    done = cjs.run("cjs", *words, check=False)
    assert done.returncode == 1, done
    return done.stderr


@pytest.mark.parametrize("in_place", [False, True])
def test_ls_and_tail_take_paths_as_a_subjob_sees_them(cjs, far, shared, in_place):
    if in_place:
        cjs.configure()
    script = (
        f"mkdir -p d/e; seq 20 >d/e/.log; ln -sfn d link; echo said; echo outside >{shared.path}/own; mkfifo d/pipe"
    )
    job = running(cjs, shared, script, "-J", "2-3:2", "-N", "n").replace("[]", "[2]")
    assert listed(cjs, job).items() >= {"d": "directory", "link": "link"}.items()
    assert listed(cjs, "-R", job, "link") == {"e": "directory", "e/.log": "file", "pipe": "other"}
    assert listed(cjs, job, cjs.work / "d/e") == {".log": "file"}
    for words, text in {
        ("d/e/.log",): "".join(f"{line}\n" for line in range(11, 21)),
        ("-n", "1", cjs.work / "d/../d/e/.log"): "20\n",
        ("-n", "+19", "link/e/.log"): "19\n20\n",
        (shared.path / "own",): "outside\n",
        ("n.o1.2",): "said\n",
    }.items():
        assert cjs.run("cjs", "tail", job, *words, cwd=cjs.home).stdout == text
    assert "has no" in refusal(cjs, "ls", job, "nothing") and "has no" in refusal(cjs, "tail", job, "nothing")
    assert "not a regular file" in refusal(cjs, "tail", job, "d/pipe")
    assert "name one of its subjobs" in refusal(cjs, "ls", "1[]")
    assert "Unknown Job Id" in cjs.run("cjs", "ls", "7", check=False).stderr


def test_tail_follows_a_file_from_before_the_start_until_it_is_home(cjs, far, shared):
    steps = ["echo one >log", "echo two >>log", "echo a longer start >log", "echo last >>log"]
    job = cjs.submit(ENTER + "".join(f"{shared.await_release(str(at))}{step}\n" for at, step in enumerate(steps)), "-h")
    assert "has not started" in refusal(cjs, "tail", job, "log")
    with cjs.popen("cjs", "tail", "-f", job, "log", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
        cjs.run("qrls", job)
        assert tail.stderr.readline() == "cjs: waiting for log\n"
        for at, line in enumerate(["one\n", "two\n", "a longer start\n"]):
            shared.release(str(at))
            assert tail.stdout.readline() == line
        tail.send_signal(signal.SIGSTOP)
        shared.release("3")
        cjs.wait(job)
        cjs.kill_core()
        tail.send_signal(signal.SIGCONT)
        assert tail.stdout.read() == "last\n" and "log: file truncated" in tail.stderr.read()
    assert tail.returncode == 0


def test_get_copies_checks_and_replaces_only_when_told(cjs, far, shared):
    script = "mkdir -p out/empty; seq 100000 >out/large; echo 1 >'out/new\nline'; ln -s large out/link; echo 1 >a.txt"
    job = running(cjs, shared, script, then="echo 2 >a.txt")
    copy = cjs.home / "out"
    for _ in range(2):
        assert cjs.run("cjs", "get", job, "out", cwd=cjs.home).stdout == f"{copy}\n"
    assert sorted(os.listdir(copy)) == ["empty", "large", "link", "new\nline"]
    assert (copy / "link").is_symlink() and (copy / "link").read_text().endswith("\n100000\n")
    (copy / "new\nline").write_text("9\n")
    assert "is already there" in refusal(cjs, "get", job, "out", cjs.home)
    assert (copy / "new\nline").read_text() == "9\n"
    cjs.run("cjs", "get", "-f", job, "out", cjs.home)
    assert (copy / "new\nline").read_text() == "1\n" and len(os.listdir(copy)) == 4
    assert "no such directory" in refusal(cjs, "get", job, "a.txt", "nowhere/a")

    assert cjs.run("cjs", "get", job, "a.txt").stdout == f"{cjs.work}/a.so-far.txt\n"
    shared.release()
    cjs.wait(job)
    assert [(cjs.work / name).read_text() for name in ("a.so-far.txt", "a.txt")] == ["1\n", "2\n"]
    assert "has ended" in refusal(cjs, "get", job, "a.txt")


def test_get_follows_no_link_below_its_destination(cjs, far, shared):
    job = running(cjs, shared, "mkdir -p out/d; echo 1 >out/d/file")
    (cjs.home / "out").mkdir()
    (cjs.home / "out/d").symlink_to(cjs.work)
    assert "is not a directory" in refusal(cjs, "get", "-f", job, "out", cjs.home)
    assert not os.listdir(cjs.work)


def test_an_interrupted_get_goes_on_from_its_parts(cjs, stalling, shared):
    job = cjs.submit(f"{ENTER}mkdir out; seq 900000 >out/large; {shared.record_start()}{shared.await_release('end')}")
    wait_until(shared.starts)
    cjs.wait(job, "R")
    words = ["cjs", "get", job, "out", cjs.home / "copy"]
    size = len("".join(f"{line}\n" for line in range(1, 900001)))
    with cjs.popen(*words) as get:
        wait_until(lambda: [part.stat().st_size for part in cjs.home.glob(".cjs-part-*")] == [size])
        get.kill()
    before = cjs.status()["clusters"][stalling.name]["bytes_received"]
    on_a_terminal(cjs, words, "fetching out: 100% of 6.2 MB", shared.release)
    assert cjs.status()["clusters"][stalling.name]["bytes_received"] - before < size / 10
    assert (cjs.home / "copy/large").stat().st_size == size and not list(cjs.home.glob(".cjs-part-*"))


def held(cjs, *words):
    return {
        (row["cluster"], row["what"], row["job"]): row
        for row in json.loads(cjs.run("cjs", "clean", "--json", *words).stdout)
    }


def test_clean_frees_the_cache_and_only_by_name_a_kept_directory(cjs, far, shared):
    cjs.write("input", os.urandom(400_000))
    deep = f"for level in $(seq 25); do mkdir {'d' * 200} && cd {'d' * 200}; done; echo deep >lost"
    job = cjs.submit(f"#!/bin/bash\n{ENTER}echo made >result; cd ..; {deep}")
    assert "stays at" in cjs.wait(job)["comment"]
    wait_until(lambda: cjs.status()["jobs_with_copies"] == 0)
    (cjs.work / "result").unlink()
    assert "result" in listed(cjs, job)
    assert cjs.run("cjs", "get", job, "result", cwd=cjs.home).stdout == f"{cjs.work}/result\n"

    cache, kept = (far.name, "cache", ""), (far.name, "kept directory", job)
    rows = held(cjs)
    assert rows[cache]["bytes"] >= 400_000 and rows[kept]["bytes"] >= 400_000 and rows[kept]["inodes"] > 25
    far.run(f"cd {far.spool}/*/copies/{far.name} && mkdir $(ls | sed 's/_.*/_0/')")
    assert kept in held(cjs, "--cache", "--saved", "--stayed")

    other = cjs.submit(shared.await_release(), cwd=shared.path)
    cjs.wait(other, "R")
    assert "has no kept directory" in refusal(cjs, "clean", other)
    rows = held(cjs, job, "--cache")
    assert {what for _, what, _ in rows} - {"cache", "saved here"} == {"unfinished jobs", "another store's"}
    assert rows.get(cache, {"bytes": 0})["bytes"] < 400_000
    assert "has ended" in refusal(cjs, "ls", job)


def test_outputs_that_stayed_are_reached_and_removed_everywhere_once_no_job_needs_them(cjs, far, borrow, shared):
    (other,) = borrow("host", ["host2"])
    cjs.configure(far, other)
    cjs.write("data/set", os.urandom(400_000))
    script = ENTER + "mkdir -p out; seq $PBS_ARRAY_INDEX >out/$PBS_ARRAY_INDEX.dat"
    job = cjs.submit(script, "-J", "2-3", "-W", "stay=*.dat", "-W", "readonly=data", "-q", f"@{far.name}")
    cjs.wait(job)
    assert 400_000 <= held(cjs)[far.name, "read-only data", ""]["bytes"] < 800_000
    assert listed(cjs, job) == {"out/2.dat": "file", "out/3.dat": "file"}
    assert listed(cjs, "1[3]", "out") == {"3.dat": "file"}
    assert cjs.run("cjs", "tail", "-n1", "1[3]", "out/3.dat").stdout == "3\n"
    assert cjs.run("cjs", "get", "1[2]", "out/2.dat", cwd=cjs.home).stdout == f"{cjs.work}/out/2.dat\n"
    cjs.run("cjs", "get", job, "out", cjs.home)
    assert texts_in(cjs.home / "out") == {"2.dat": "1\n2\n", "3.dat": "1\n2\n3\n"}

    user = running(cjs, shared, "cat out/3.dat", "-q", f"@{other.name}")
    rows = {(host.name, "outputs that stayed", job) for host in (far, other)}
    assert held(cjs, "--cache", "--kept").keys() >= rows
    assert "has not finished uses them" in refusal(cjs, "clean", "--stayed")
    shared.release()
    assert cjs.output(user) == "1\n2\n3\n"
    assert not held(cjs, "1", "--cluster", far.name).keys() & rows
    assert "name one of its subjobs" in refusal(cjs, "ls", job)
    assert not held(cjs, "--stayed").keys() & rows
    assert not any(host.find(host.spool, "-name '*.dat'") for host in (far, other))
