"""A running job is not a closed box: -k, cjs ls, tail, get and clean, and the progress of transfers."""

import os
import pty
import select
import subprocess

import pytest
from clusters import wait_until

ENTER = 'cd "$PBS_O_WORKDIR" || exit\n'


@pytest.fixture
def far(cjs, borrow):
    (host,) = borrow("host", ["host1"])
    cjs.configure(host)
    return host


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
