"""The command lines that batchtools and AiiDA send, as their sources have them, and qstat -T."""

import re

from clusters import wait_until


def test_batchtools_finds_each_subjob_of_its_array_until_it_ends(cjs, shared):
    def listed(states):
        return cjs.run("sh", "-c", f'qselect -u "$(id -un)" -s {states}').stdout.split()

    array = cjs.submit(shared.await_release("$PBS_ARRAYID"), "-h", "-t", "1-3%1")
    first, second, third = (array.replace("[]", f"[{index}]") for index in (1, 2, 3))
    assert listed("EHRT") == [first, second, third]
    cjs.run("qrls", *listed("H"))
    wait_until(lambda: listed("EHRT") == [first] and listed("QW") == [second, third])
    cjs.run("qdel", third)
    shared.release("1")
    wait_until(lambda: listed("EHRT") == [second] and listed("QW") == [])
    shared.release("2")
    cjs.wait(array)
    assert listed("QWEHRT") == []


def test_tracejob_follows_a_job_over_its_copies(cjs, clusters):
    loser, winner = clusters[:2]
    cjs.configure(loser, winner)
    loser.occupy()
    winner.occupy()
    job = cjs.submit("exit 3")
    loser.wait_queue(1)
    winner.wait_queue(1)
    assert re.search(r"(?m)^1\.mars .* Q .*\n   .*(no estimate|likeliest on)", cjs.run("qstat", "-T").stdout)
    winner.free()
    remote_id = cjs.wait(job)["remote_job_id"]

    trace = cjs.run("tracejob", "-v", job).stdout
    assert trace.startswith(f"\nJob: {job}\n\n")
    lines = [
        re.fullmatch(r"\d\d/\d\d/\d{4} [\d:]{8}  ([SMA])    (.+)", line).groups() for line in trace.split("\n")[3:-1]
    ]
    assert {words.split(":")[0] for log, words in lines if log == "M"} == {loser.name, winner.name}
    assert any(words.startswith(winner.name) and str(remote_id) in words for _, words in lines)
    assert ["Exit_status=3" in words.split() for log, words in lines if log == "A"] == [True]
