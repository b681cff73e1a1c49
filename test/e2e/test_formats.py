"""What released versions stored opens whole. The files in test/formats are never changed, only added to."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from clusters import wait_until
from test_bank import accounts, bank, entries
from test_site import Site

FORMATS = Path(__file__).resolve().parents[1] / "formats"
FOR_EVER = "36500d"  # the samples age, and must not be pruned as old history


def restore(cjs, store, version):
    cjs.configure(history=FOR_EVER)
    cjs.state.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(FORMATS / f"{store}-{version}.db", cjs.state / f"{store}.db")


def test_a_job_store_of_format_1_opens_whole(cjs):
    restore(cjs, "jobs", 1)

    assert cjs.job("1")["Exit_status"] == 3
    assert cjs.job("2")["Variable_List"]["GREETING"] == "hello"
    assert cjs.job("3")["depend"] == "afterok:2.mars@mars"
    assert cjs.job("4[]")["array_indices_remaining"] == "1,5"
    assert cjs.submit("true", "-h") == "5.mars"
    cjs.run("qrls", "2")
    assert cjs.wait("3")["Exit_status"] == 0


def test_a_result_left_in_a_spool_of_format_1_comes_home(cjs, make_cluster):
    # The sample's job ended while its core was stopped. Its paths are absolute, so it needs a machine of its own.
    desk = make_cluster(tmpfs={"/tmp/sample": "20m"}, visible=[cjs.root])
    cjs.configure({"far": {"kind": "host", "command": ["sh"], "spool": "/tmp/sample/spool"}})
    sample = shutil.copy(FORMATS / "spool-1.tar.gz", cjs.root)
    desk.run(f"tar -xzf {sample} -C /tmp/sample")
    at_desk = cjs.shell_on(desk, "/tmp/sample/work", CJS_HOME="/tmp/sample/state")

    assert at_desk("ls") == "input\n"
    wait_until(lambda: "job_state = F" in at_desk("qstat -xf 1"), lambda: at_desk("qstat -xf 1"))
    assert "Exit_status = 3" in at_desk("qstat -xf 1")
    assert at_desk("LC_ALL=C ls; cat old.o1 result") == "input\nold.e1\nold.o1\nresult\nran\nKEPT\n"


def test_jobs_that_wait_or_run_behind_gates_of_format_1_run_once(cjs, make_cluster):
    # Two of the sample's jobs have copies that never started, and the third has none. One is started here, by its own
    # wrapper, before the core is.
    desk = make_cluster(tmpfs={"/tmp/sample": "20m"}, visible=[cjs.root])
    cjs.configure({"far": {"kind": "host", "command": ["sh"], "spool": "/tmp/sample/spool"}})
    desk.run(f"tar -xzf {shutil.copy(FORMATS / 'queued-1.tar.gz', cjs.root)} -C /tmp/sample; mkdir /tmp/sample/home")
    desk.run("cd /tmp/sample/spool/*/copies/far/*-2-1 && setsid -f sh $PWD/batch >/dev/null 2>&1")
    wait_until(lambda: desk.run("cat /tmp/sample/starts", check=False))
    at_desk = cjs.shell_on(desk, "/tmp/sample/work", CJS_HOME="/tmp/sample/state")

    wait_until(lambda: at_desk("qselect -s R").count("\n") >= 2, lambda: at_desk("qstat -s"))
    desk.run("touch /tmp/sample/release")
    wait_until(lambda: not at_desk("qselect"), lambda: at_desk("qstat -s"))
    assert at_desk("sort ../starts") == "queued\nrunning\nwaiting\n"
    assert at_desk("cat *.result *.o?") == "KEPT\n" * 3 + "ran\n" * 3
    wait_until(lambda: not desk.find("/tmp/sample/spool", "-name 'cjs-*'"))


@pytest.mark.skipif("CJS_RELEASED_BIN" not in os.environ, reason="needs the programs of the last release")
@pytest.mark.parametrize("stopped", [True, False])
def test_jobs_that_the_last_release_left_on_a_cluster_are_carried_through(cjs, cluster, shared, stopped):
    cjs.configure(cluster)
    path = cjs.env["PATH"]
    cjs.env["PATH"] = f"{os.environ['CJS_RELEASED_BIN']}:{path}"
    script = shared.record_start() + shared.await_release("$NAME") + 'cd "$PBS_O_WORKDIR"; echo made >$NAME'
    jobs = {name: cjs.submit(script, "-v", f"NAME={name}") for name in ("uncollected", "running", "deleted")}
    for job in jobs.values():
        cjs.wait(job, "R")
    jobs["queued"] = cjs.submit(script, "-v", "NAME=queued", "-l", "ncpus=8")
    cluster.wait_queue(4)
    old = cjs.status()["pid"]
    if stopped:
        cjs.run("cjs", "stop")
    shared.release("uncollected")
    cluster.wait_queue(3)

    cjs.env["PATH"] = path
    cjs.run("qdel", jobs["deleted"])
    assert cjs.status()["pid"] != old
    assert cjs.wait(jobs.pop("deleted"))["Exit_status"] == 271
    for name, job in jobs.items():
        shared.release(name)
        assert cjs.wait(job)["Exit_status"] == 0 and (cjs.work / name).read_text() == "made\n"
    assert len(shared.starts()) == 4
    wait_until(lambda: not cluster.find(cluster.spool, "-name 'cjs-*'"))


def test_a_ledger_of_format_1_opens_whole(cjs):
    restore(cjs, "bank", 1)

    keys = ("family", "default", "deposited", "reserved", "spent")
    totals = {name: [row[key] for key in keys] for name, row in accounts(cjs).items()}
    assert totals == {"paid": ["paid", False, 360_000, 3600, 0], "spring": ["paid", True, 18_000, 0, 2]}
    assert [(row["job"], row["amount"]) for row in entries(cjs, "spring", "charge")] == [("3", -2)]
    assert "default set to spring" in bank(cjs, "history").stdout
    (total,) = json.loads(bank(cjs, "totals", "--by", "account", "--json").stdout)
    assert (total["account"], total["jobs"], total["spent"]) == ("spring", 1, 2)
    bank(cjs, "refund", "spring", "3")
    assert accounts(cjs)["spring"]["available"] == 18_000
    assert "the ledger balances" in bank(cjs, "audit").stdout


def test_job_numbers_that_a_gateway_of_format_1_leased_stay_taken():
    with contextlib.closing(Site()) as site:
        gateway = site.desk("service").state / "gateway"
        gateway.parent.mkdir(mode=0o700)
        gateway.mkdir(mode=0o700)
        shutil.copy(FORMATS / "numbers-1.db", gateway / "numbers.db")
        site.start()
        assert site.desk("newcomer").submit("true", "-h") == "4001.mars"


def test_flows_of_format_1_open_whole(cjs):
    restore(cjs, "flows", 1)

    flow = json.loads(cjs.run("cjs", "flow", "status", "1", "--json", check=False).stdout)
    assert [(step["name"], step["state"], step["reason"]) for step in flow["steps"]] == [
        ("make", "done", ""),
        ("read", "failed", "its job ended with status 3"),
    ]


def test_pipelines_of_format_1_open_whole(cjs):
    restore(cjs, "pipelines", 1)

    run = json.loads(cjs.run("cjs", "pipeline", "status", "--json", "1").stdout)
    assert (run["state"], run["items"], run["delivered"]) == ("finished", 2, 1)
    assert run["set_aside"] == {"bad": "copy on pc: exit status 1"}


def test_pipelines_of_format_2_open_whole(cjs):
    restore(cjs, "pipelines", 2)

    run = json.loads(cjs.run("cjs", "pipeline", "status", "--json", "2").stdout)
    assert (run["state"], run["items"], run["unchanged"], list(run["set_aside"])) == ("finished", 2, 1, ["bad"])
    assert cjs.run("cjs", "pipeline", "log", "2", "good").stdout == "== copy on local\nlooking\n"


def test_stripes_of_format_1_open_whole(cjs):
    servers = [f"--server={FORMATS}/stripe-1/server{number}" for number in (0, 1)]
    cjs.run("cjs", "stripe", "cat", "-o", "c.npy", *servers, "c")
    assert np.load(cjs.work / "c.npy").tolist() == (2 * np.arange(256).reshape(16, 16)).tolist()


def test_a_record_of_use_of_format_1_opens_whole(cjs):
    restore(cjs, "report", 1)

    keys = ("month", "cluster", "jobs", "failed", "cpu_hours", "races", "memory_percent", "walltime_percent")
    rows = json.loads(cjs.run("cjs", "report", "--json", env={"TZ": "UTC"}).stdout)
    assert [[row[key] for key in keys] for row in rows] == [
        ["2026-12", "alpha", 0, 0, 0, 2, None, None],
        ["2026-12", "beta", 2, 1, 0.0061, 2, 12, 11],
    ]
