"""What released versions stored opens whole. The files in test/formats are never changed, only added to."""

import json
import shutil
from pathlib import Path

import numpy as np
from test_bank import accounts, bank, entries

FORMATS = Path(__file__).resolve().parents[1] / "formats"


def restore(cjs, store, version):
    cjs.state.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(FORMATS / f"{store}-{version}.db", cjs.state / f"{store}.db")


def test_a_job_store_of_format_1_opens_whole(cjs):
    cjs.configure(server="mars")
    restore(cjs, "jobs", 1)

    assert cjs.job("1")["Exit_status"] == 3
    assert cjs.job("2")["Variable_List"]["GREETING"] == "hello"
    assert cjs.job("3")["depend"] == "afterok:2.mars@mars"
    assert cjs.job("4[]")["array_indices_remaining"] == "1,5"
    assert cjs.submit("true", "-h") == "5.mars"
    cjs.run("qrls", "2")
    assert cjs.wait("3")["Exit_status"] == 0


def test_a_ledger_of_format_1_opens_whole(cjs):
    restore(cjs, "bank", 1)

    keys = ("family", "default", "deposited", "reserved", "spent")
    totals = {name: [row[key] for key in keys] for name, row in accounts(cjs).items()}
    assert totals == {"paid": ["paid", False, 360_000, 3600, 0], "spring": ["paid", True, 18_000, 0, 2]}
    assert [(row["job"], row["amount"]) for row in entries(cjs, "spring", "charge")] == [("3", -2)]
    assert "default set to spring" in bank(cjs, "history").stdout
    bank(cjs, "refund", "spring", "3")
    assert accounts(cjs)["spring"]["available"] == 18_000
    assert "the ledger balances" in bank(cjs, "audit").stdout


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


def test_stripes_of_format_1_open_whole(cjs):
    servers = [f"--server={FORMATS}/stripe-1/server{number}" for number in (0, 1)]
    cjs.run("cjs", "stripe", "cat", "-o", "c.npy", *servers, "c")
    assert np.load(cjs.work / "c.npy").tolist() == (2 * np.arange(256).reshape(16, 16)).tolist()
