"""Stores written by released versions open whole. The files in test/formats are never changed, only added to."""

import shutil
from pathlib import Path

FORMATS = Path(__file__).resolve().parents[1] / "formats"


def test_a_job_store_of_format_1_opens_whole(cjs):
    cjs.configure(server="mars")
    cjs.state.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(FORMATS / "jobs-1.db", cjs.state / "jobs.db")

    assert cjs.job("1")["Exit_status"] == 3
    assert cjs.job("2")["Variable_List"]["GREETING"] == "hello"
    assert cjs.job("3")["depend"] == "afterok:2.mars@mars"
    assert cjs.job("4[]")["array_indices_remaining"] == "1,5"
    assert cjs.submit("true", "-h") == "5.mars"
    cjs.run("qrls", "2")
    assert cjs.wait("3")["Exit_status"] == 0
