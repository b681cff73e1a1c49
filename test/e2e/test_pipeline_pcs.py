"""A PC's slots, its owner, and its enrolment."""

import pytest
import yaml
from clusters import wait_until
from test_pipelines import computing, expected, numbered, results, segment, start, status, wait


@pytest.fixture
def pc(borrow):
    return borrow("host", ["pc1"])[0]


@pytest.mark.parametrize(("cpus", "at_once"), [(1, 4), (2, 2)])
def test_a_pc_uses_all_its_slots_and_no_more_at_low_priority(cjs, pc, shared, cpus, at_once):
    cjs.configure(pc.entry(slots=4))
    work = f'echo "$(nice) $NCPUS" >>{shared.path}/starts\n{shared.await_release()}'
    run = start(cjs, numbered(6), segment("a", work, cpus=cpus))
    wait_until(lambda: f"and {at_once - 1} more" in cjs.run("cjs", "nodes").stdout and len(shared.starts()) >= at_once)
    wait_until(lambda: status(cjs, run)["segments"][0]["items"] == 6)
    assert (shared.path / "starts").read_text() == f"19 {cpus}\n" * at_once
    shared.release()
    wait(cjs, run)
    assert results(cjs) == expected(numbered(6), "a")


# A terminal's time moves in steps of 8 seconds.
TYPIST = """/usr/bin/python3 -c 'import os, time
keys, terminal = os.openpty()
while True: os.write(keys, b"x\\n"), os.read(terminal, 9), os.read(keys, 9), time.sleep(0.2)'"""
BUSY = "sh -c 'while :; do :; done'"


@pytest.mark.slow  # it waits for real seconds of activity and of idleness
@pytest.mark.parametrize(
    ("person", "how"), [(TYPIST, "typing at a terminal"), (BUSY, "other programs are busy")], ids=["typing", "load"]
)
def test_work_stops_for_a_person_without_the_core_and_returns_when_the_pc_is_idle(cjs, pc, shared, person, how):
    cjs.configure(pc.entry(slots=2, idle_time="12s"))
    stubborn = f"trap '' TERM; echo $CJS_ITEM >>{shared.path}/starts\n{shared.await_release()}"
    run = start(cjs, numbered(3), segment("a", stubborn), tries=1)
    wait_until(lambda: len(shared.starts()) == 2)
    cjs.kill_core()
    pid = pc.run(f"setsid {person} >/dev/null 2>&1 & echo $!").strip()
    wait_until(lambda: not computing(pc))
    wait_until(lambda: any(f"left to a person ({how})" in line for line in status(cjs, run)["troubles"]))
    shared.release()
    assert len(shared.starts()) == 2
    pc.run(f"kill {pid}")
    wait(cjs, run)
    assert results(cjs) == expected(numbered(3), "a")


# A test double, with the properties that org.freedesktop.login1(5) gives.
LOGINCTL = """#!/bin/sh
[ "$1" = show-session ] || exec echo ActiveSession=2
printf '%s\\n' Type=wayland Class=user IdleHint=no "LockedHint=$(cat ~/locked)"
"""


@pytest.mark.slow  # it needs a machine of its own
def test_a_pc_whose_desktop_is_in_use_gets_no_items_until_it_is_locked(cjs, make_cluster):
    pc = make_cluster(name="desk", tmpfs={"/run": "1m"})
    pc.run("mkdir -p /run/systemd/seats; echo no >locked")
    (pc.bin / "loginctl").write_text(LOGINCTL)
    (pc.bin / "loginctl").chmod(0o755)
    cjs.configure(pc.entry(idle_time="2s"))
    run = start(cjs, ["x"], segment("a"))
    wait_until(lambda: any("its desktop is in use" in line for line in status(cjs, run)["troubles"]))
    assert not computing(pc) and status(cjs, run)["delivered"] == 0
    pc.run("echo yes >locked")
    wait(cjs, run)


@pytest.mark.slow  # it must outlast several looks
def test_the_pipelines_own_load_is_not_taken_for_a_person(cjs, pc, shared):
    cjs.configure(pc.entry(slots=2))
    work = f"echo $CJS_ITEM >>{shared.path}/starts; env -i setsid timeout 9 {BUSY} || :"
    wait(cjs, start(cjs, numbered(2), segment("a", work)))
    assert len(shared.starts()) == 2


@pytest.mark.slow  # it needs two machines of its own, and waits out a refused login
def test_a_pc_enrols_itself_with_one_login_to_the_master(cjs, make_cluster):
    master = make_cluster(name="master", visible=[cjs.root])
    pc = make_cluster(name="pc7", sshd_config=["AuthorizedKeysFile .ssh/authorized_keys"])
    keys = pc.home / ".ssh/authorized_keys"
    pc.allow_login_to(master)
    keys.write_text("# the owner's own\n")
    cjs_there = f"CJS_CONFIG={cjs.config} {cjs.bin}/cjs"

    def enrol(name, options):
        login = f"ssh -b {pc.address} -p {master.port} {master.user}@{master.address}"
        line = f"{{ {login} {cjs_there} host enrol {name} {options} | sh; }} 2>&1; echo status $?"
        return pc.run(line)

    assert enrol("pc7", f"--port {pc.port} -w 25:00-26:00").endswith("status 1\n")
    assert enrol("pc7", f"--port {pc.port} --user nobody").endswith("status 1\n")
    assert keys.read_text() == "# the owner's own\n"

    logins = master.logins()
    said = enrol("pc7", f"--port {pc.port} --pool lab --slots 2 --idle-time 5m -w 'mon-sun all-day' -w 18:00-08:00")
    assert said.endswith("status 0\n"), said
    assert master.logins() == logins + 1
    entry = yaml.safe_load(cjs.config.read_text())["clusters"]["pc7"]
    assert (entry["windows"], entry["idle_time"]) == (["mon-sun all-day", "18:00-08:00"], "5m")
    enrolled = keys.read_text()
    assert enrol("pc7", f"--port {pc.port}").endswith("status 1\n") and keys.read_text() == enrolled

    master.run(
        f"""mkdir -p lab/in; cd lab; echo x >in/x
        echo '{{input: in, output: out, segments: [{{name: a, run: hostname >$OUT}}]}}' >p.yaml
        {cjs_there} pipeline run p.yaml --wait; {cjs_there} stop"""
    )
    assert (master.home / "lab/out/x").read_text() == "pc7\n"
