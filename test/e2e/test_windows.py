"""Idle windows: what a PC takes, and that all of it stops when the window closes."""

import datetime
import time

import pytest
import yaml
from clusters import wait_until
from clusters.host import SSHD

CLOSED = ["2001-01-01..2001-01-02"]


def open_until(closes, time_zone="UTC", hours_ahead=0):
    """A PC's keys for a window that opened an hour before the minute `closes`, in seconds since the epoch."""
    zone = datetime.timezone(datetime.timedelta(hours=hours_ahead))
    hours = (datetime.datetime.fromtimestamp(moment, zone).strftime("%H:%M") for moment in (closes - 3600, closes))
    return {"windows": ["-".join(hours)], "time_zone": time_zone}


@pytest.fixture
def pcs(cjs, borrow):
    return borrow("host", ["pc1", "pc2"])


def test_an_open_pc_takes_only_jobs_that_fit_what_is_left_of_its_window(cjs, pcs):
    logins = pcs[1].logins()
    cjs.configure(pcs[0].entry(**open_until(time.time() + 1800, "Asia/Seoul", 9)), pcs[1].entry(windows=CLOSED))
    waiting = [cjs.submit("true", "-l", "walltime=00:45:00"), cjs.submit("true", "-r", "n")]
    for options in (["-l", "walltime=00:10:00", "-r", "n"], []):
        assert cjs.wait(cjs.submit("true", *options))["exec_cluster"] == "pc1"
    assert [cjs.job(job)["job_state"] for job in waiting] == ["Q", "Q"]
    assert pcs[1].logins() == logins

    cjs.configure(pcs[0].entry(windows=CLOSED), pcs[1].entry())
    assert [cjs.wait(job)["exec_cluster"] for job in waiting] == ["pc2", "pc2"]


@pytest.mark.slow  # windows end on whole minutes
def test_jobs_and_pipelines_stop_when_the_window_closes_without_the_core_and_go_on_later(cjs, pcs, shared):
    closes = (time.time() + 90) // 60 * 60
    cjs.configure(*(pc.entry(**open_until(closes)) for pc in pcs))
    # What ignores SIGTERM, or has a process group of its own, must end too.
    work = f"{shared.record_start()}trap '' TERM\ntimeout 1000 sh -c '{shared.await_release()}'\n"
    job = cjs.submit(work, "-q", "@pc1")
    cjs.write("in/item", "text")
    segment = {"name": "a", "run": work + 'cp "$IN" "$OUT"', "hosts": ["pc2"]}
    cjs.write("p.yaml", yaml.safe_dump({"input": "in", "output": "out", "tries": 1, "segments": [segment]}))
    cjs.run("cjs", "pipeline", "run", "p.yaml")
    wait_until(lambda: len(shared.starts()) == 2)
    cjs.kill_core()

    for pc in pcs:
        wait_until(lambda pc=pc: all(process.name in SSHD for process in pc.processes()), pc.processes, timeout=150)
        assert time.time() >= closes - 1
    cjs.wait(job, "Q")
    shared.release()
    cjs.configure(*pcs)
    assert cjs.wait(job)["Exit_status"] == 0
    cjs.run("cjs", "pipeline", "wait", "1")
    assert (cjs.work / "out/item").read_text() == "text"
    assert len(shared.starts()) == 4
