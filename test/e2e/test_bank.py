"""The bank of a lone user, who is their own admin."""

import csv
import io
import json
import os

import pytest
from clusters import wait_until

UNTIL = "2099-12-31"


def bank(user, *words, **how):
    return user.run("cjs", "bank", *words, **how)


def open_account(admin, name, hours, *options, until=UNTIL):
    bank(admin, "open", name, "--hours", hours, "--until", until, *options)


def accounts(user):
    return {row["account"]: row for row in json.loads(bank(user, "show", "--json").stdout)}


def entries(user, account, kind):
    return [row for row in json.loads(bank(user, "statement", account, "--json").stdout) if row["kind"] == kind]


def await_settled(user):
    wait_until(lambda: not any(row["reserved"] for row in accounts(user).values()), lambda: accounts(user))


def seconds_used(attributes):
    hours, minutes, seconds = map(int, attributes["resources_used"]["walltime"].split(":"))
    return hours * 3600 + minutes * 60 + seconds


def refusal(user, *words):
    done = user.run(*words, input="true", check=False)
    assert done.returncode != 0 and done.stdout == "", done
    return done.stderr


def test_with_no_accounts_nothing_changes(cjs):
    job = cjs.submit("true", "-h", "-A", "whatever")
    assert cjs.job(job)["Account_Name"] == "whatever"
    assert bank(cjs, "show").stdout == "no accounts are open\n"
    assert not [path for path in cjs.state.iterdir() if path.name.startswith(("bank", "lease"))]


def test_a_race_reserves_once_and_pays_the_winners_rate(cjs, clusters, shared):
    first, second, invalid = clusters
    cjs.configure(first.entry(cpu_rate_milli=3000), second.entry(cpu_rate_milli=2000), invalid)
    open_account(cjs, "main", 100000, "--project", f"{first.name}=p1", "--project", f"{second.name}=p2")
    first.occupy()
    second.occupy()
    job = cjs.submit(shared.record_start() + "echo $SLURM_JOB_ACCOUNT; sleep 2", "-l", "ncpus=2,walltime=100")
    first.wait_queue(1)
    second.wait_queue(1)
    assert accounts(cjs)["main"]["reserved"] == 2 * 100 * 3
    second.free()
    assert cjs.output(job) == ("p2\n" if second.KIND == "slurm" else "\n")
    assert shared.starts(job) == [second.name]

    await_settled(cjs)
    (charge,) = entries(cjs, "main", "charge")
    used = seconds_used(cjs.job(job))
    assert used >= 2
    assert (charge["cluster"], charge["amount"]) == (second.name, -2 * used * 2)
    assert accounts(cjs)["main"]["available"] == 360_000_000 - 2 * used * 2


def test_another_account_takes_over_and_the_owner_is_told(cjs):
    open_account(cjs, "main", 0)
    open_account(cjs, "late", 3, "--grant")
    open_account(cjs, "soon", 1, "--grant", until="2098-01-01")
    bank(cjs, "family", "main", "late", "soon")
    jobs = [cjs.submit("true", "-h", "-l", f"walltime={hours}:00:00") for hours in (1, 2)]
    assert [cjs.job(job)["Account_Name"] for job in jobs] == ["soon", "late"]
    assert "no time left for this job" in refusal(cjs, "qsub", "-l", "walltime=2:00:00")
    for subject in ("jobs are now charged to soon", "a job is charged to late"):
        wait_until(lambda subject=subject: any(subject in mail for mail in cjs.mails()), subject)
    assert "default changed from main to soon" in bank(cjs, "history").stdout
    assert accounts(cjs)["soon"]["default"]

    cjs.run("qdel", *jobs)
    await_settled(cjs)
    assert {name: row["available"] for name, row in accounts(cjs).items()} == {"main": 0, "late": 10800, "soon": 3600}


def open_grant_and_paid(cjs, hours):
    cjs.configure({"here": {"kind": "host", "slots": 8}})
    open_account(cjs, "paid", 100)
    open_account(cjs, "grant", hours, "--grant")
    bank(cjs, "family", "paid", "grant", "--default", "grant")


def test_six_short_jobs_leave_a_grant_of_five_hours_the_default(cjs):
    open_grant_and_paid(cjs, 5)
    jobs = [cjs.submit("sleep 1", "-h") for _ in range(6)]
    cjs.run("qrls", *jobs)
    await_settled(cjs)
    used = sum(seconds_used(cjs.job(job)) for job in jobs)
    assert {name: (row["default"], row["spent"]) for name, row in accounts(cjs).items()} == {
        "grant": (True, used),
        "paid": (False, 0),
    }
    (total,) = csv.DictReader(io.StringIO(bank(cjs, "totals", "--csv").stdout))
    assert (total["account"], total["jobs"], total["spent"]) == ("grant", "6", str(used))


# Each job reserves an hour. A grant of just that is short of it after the first step, and the paid account stands in.
@pytest.mark.parametrize("hours, sureties", [(1.5, []), (1, [("3", "in case grant runs out")])])
def test_the_steps_of_a_flow_wait_for_the_grant(cjs, hours, sureties):
    open_grant_and_paid(cjs, hours)
    holder = cjs.submit("true", "-h")
    script = cjs.write("step.sh", 'sleep 1; touch "$PBS_O_WORKDIR/$PBS_JOBNAME.out"')
    steps = "".join(f"  - {{name: {name}, script: {script}, out: [{name}.out]}}\n" for name in "ab")
    flow = cjs.run("cjs", "flow", "run", cjs.write("flow.yaml", "steps:\n" + steps)).stdout.strip()
    wait_until(lambda: "unfinished jobs have reserved" in cjs.run("cjs", "flow", "status", flow).stdout, "the reason")
    cjs.run("qdel", holder)
    cjs.run("cjs", "flow", "status", flow, "--wait")
    await_settled(cjs)
    assert [row["job"] for row in entries(cjs, "grant", "charge")] == ["2", "3"]
    assert [(row["job"], row["note"]) for row in entries(cjs, "paid", "reserve")] == sureties
    assert accounts(cjs)["paid"]["spent"] == 0


def test_a_job_pays_for_all_of_a_node_that_it_has_to_itself(cjs, cluster):
    cjs.configure({"here": {"kind": "host", "slots": 4}}, cluster)
    open_account(cjs, "main", 10)
    jobs = {
        cpus: cjs.submit("sleep 1", "-q", f"@{name}", "-l", "select=1,place=excl,walltime=60")
        for name, cpus in (("here", 4), (cluster.name, 8))
    }
    await_settled(cjs)
    assert accounts(cjs)["main"]["spent"] == sum(cpus * seconds_used(cjs.job(job)) for cpus, job in jobs.items()) > 0


def test_a_pipeline_is_charged_and_needs_an_account_with_time(cjs):
    open_grant_and_paid(cjs, 1)
    open_account(cjs, "empty", 0, "--grant")
    (cjs.work / "in").mkdir()
    for name in "abc":
        cjs.write(f"in/{name}", name)
    text = """input: in\noutput: out\nsegments: [{name: copy, run: 'sleep 1; cp "$IN" "$OUT"'}]\n"""
    unfunded = cjs.write("unfunded.yaml", text + "account: empty\n")
    assert "account empty has no time left" in refusal(cjs, "cjs", "pipeline", "run", unfunded)
    cjs.run("cjs", "pipeline", "run", cjs.write("p.yaml", text), "--wait")
    assert {row["job"] for row in entries(cjs, "grant", "charge")} == {"pipeline1"}
    assert accounts(cjs)["grant"]["spent"] >= 3


def test_explain_agrees_with_qsub(cjs, cluster):
    cjs.configure({"here": {"kind": "host"}}, cluster)
    open_account(cjs, "main", 2, "--project", f"{cluster.name}=p1234")
    script = cjs.write("job.sh", "true")
    shown = cjs.run("cjs", "explain", script).stdout
    assert "here: no: the job's account cannot be used there" in shown and f"{cluster.name}: yes" in shown
    assert "p1234" in shown
    for options in (("-q", "@here"), ("-A", "other"), ("-l", "walltime=3:00:00")):
        why = refusal(cjs, "qsub", *options, script).removeprefix("qsub: ")
        explained = cjs.run("cjs", "explain", *options, script, check=False)
        assert explained.returncode == 1 and f"here: no: {why}" in explained.stdout
    assert entries(cjs, "main", "reserve") == []


def test_qalter_moves_the_reservation(cjs):
    open_account(cjs, "main", 2)
    open_account(cjs, "grant", 5, "--grant")
    job = cjs.submit("true", "-h")
    assert accounts(cjs)["main"]["reserved"] == 3600  # it states no walltime
    assert "the job needs 10,800" in refusal(cjs, "qalter", "-l", "walltime=3:00:00", job)
    cjs.run("qalter", "-A", "grant", "-l", "walltime=3:00:00", job)
    cjs.kill_core()
    assert {name: row["reserved"] for name, row in accounts(cjs).items()} == {"main": 0, "grant": 10800}
    assert cjs.job(job)["Account_Name"] == "grant"


def test_a_job_that_the_core_refuses_reserves_nothing(cjs):
    open_account(cjs, "main", 2)
    refusal(cjs, "qsub", "-W", "depend=afterok:999")
    refusal(cjs, "qsub", "-q", "@nowhere")
    await_settled(cjs)


def test_each_subjob_is_charged(cjs):
    cjs.configure({"here": {"kind": "host", "slots": 4}})
    open_account(cjs, "main", 1)
    job = cjs.submit("sleep 1", "-h", "-J", "1-5:2", "-l", "walltime=100")
    assert accounts(cjs)["main"]["reserved"] == 300
    cjs.run("qrls", job)
    cjs.wait(job)
    wait_until(lambda: len(entries(cjs, "main", "charge")) == 3, "three charges")
    await_settled(cjs)
    charges = {row["job"]: -row["amount"] for row in entries(cjs, "main", "charge")}
    assert charges == {label: seconds_used(cjs.job(label)) for label in ("1[1]", "1[3]", "1[5]")}


@pytest.mark.parametrize("count", [100, pytest.param(10_000, marks=pytest.mark.slow)])
def test_packed_subjobs_are_charged_once_each_whenever_the_core_dies(cjs, count):
    open_grant_and_paid(cjs, 5)
    cjs.submit('[ "$PBS_ARRAY_INDEX" != 77 ] || sleep 2', "-J", f"1-{count}", "-j", "oe")

    def totals():
        return json.loads(bank(cjs, "totals", "--json").stdout)

    for share in (0.1, 0.5):
        wait_until(lambda least=share * count: any(row["jobs"] >= least for row in totals()), "charges", timeout=900)
        cjs.kill_core()
    wait_until(lambda: not cjs.run("qselect").stdout, "its end", timeout=900)
    await_settled(cjs)
    charges = entries(cjs, "grant", "charge")
    assert sorted(row["job"] for row in charges) == sorted(f"1[{index + 1}]" for index in range(count))
    assert [-row["amount"] for row in charges if row["job"] == "1[77]"] == [seconds_used(cjs.job("1[77]"))] != [0]
    assert [(row["account"], row["jobs"]) for row in totals()] == [("grant", count)]
    bank(cjs, "audit")


def test_an_array_that_has_begun_keeps_its_account_and_size(cjs, shared):
    open_account(cjs, "main", 9)
    open_account(cjs, "grant", 9, "--grant")
    job = cjs.submit(shared.await_release(), "-J", "1-2")
    cjs.wait(job, "B")
    for change in (("-A", "grant"), ("-l", "ncpus=2")):
        assert "while job running" in refusal(cjs, "qalter", *change, job)


def test_a_rerun_pays_for_both_runs(cjs, shared):
    open_account(cjs, "main", 1)
    job = cjs.submit("sleep 2\n" + shared.record_start() + shared.await_release(), "-l", "walltime=500")
    wait_until(shared.starts, "the first run")
    cjs.run("qrerun", job)
    wait_until(lambda: len(shared.starts()) == 2, "the second run")
    shared.release()
    await_settled(cjs)
    assert accounts(cjs)["main"]["spent"] >= 4


@pytest.mark.skipif("CJS_RELEASED_BIN" not in os.environ, reason="needs the programs of the last release")
def test_jobs_that_the_last_release_reserved_for_are_charged(cjs, shared):
    path = cjs.env["PATH"]
    cjs.env["PATH"] = f"{os.environ['CJS_RELEASED_BIN']}:{path}"
    open_grant_and_paid(cjs, 5)
    jobs = [cjs.submit("sleep 1")]
    await_settled(cjs)
    jobs += [cjs.submit("sleep 1\n" + shared.await_release()), cjs.submit("sleep 1", "-h", "-A", "paid")]
    cjs.wait(jobs[1], "R")

    cjs.env["PATH"] = path
    shared.release()
    cjs.run("qrls", jobs[2])
    await_settled(cjs)
    used = [seconds_used(cjs.job(job)) for job in jobs]
    totals = json.loads(bank(cjs, "totals", "--by", "account", "--json").stdout)
    assert [(row["jobs"], row["spent"]) for row in totals] == [(2, used[0] + used[1]), (1, used[2])]
    bank(cjs, "audit")


def test_a_statement_is_safe_in_a_spreadsheet(cjs):
    open_account(cjs, "main", 1, "--note", '=HYPERLINK("x","y")')
    bank(cjs, "deposit", "main", "--hours", "-0.5")
    rows = list(csv.DictReader(io.StringIO(bank(cjs, "statement", "main", "--csv").stdout)))
    assert [(row["amount"], row["note"]) for row in rows] == [("3600", '\'=HYPERLINK("x","y")'), ("-1800", "")]


@pytest.mark.parametrize(
    ("hours", "until", "cause"), [("1,000", UNTIL, "not a number of hours"), ("5", "01/02/2031", "YYYY-MM-DD")]
)
def test_an_ambiguous_figure_is_refused(cjs, hours, until, cause):
    assert cause in refusal(cjs, "cjs", "bank", "open", "main", "--hours", hours, "--until", until)
    assert accounts(cjs) == {}
