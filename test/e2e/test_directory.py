"""The job's directory behaves as the user's own, on a cluster that cannot see it."""

import os
import random
import time

import pytest
from clusters import wait_until

ENTER = 'cd "$PBS_O_WORKDIR" || exit\n'
QUIET = ("-o", "/dev/null", "-e", "/dev/null")


def run(cjs, script, *options, **how):
    job = cjs.submit(ENTER + script, *options, **how)
    attributes = cjs.wait(job)
    assert attributes["Exit_status"] == 0, attributes
    return job


def start(cjs, shared, script, *options):
    """The script waits to be released."""
    job = cjs.submit(ENTER + shared.record_start() + shared.await_release() + script, *QUIET, *options)
    wait_until(lambda: shared.starts(job), "the job to start")
    return job


def text(cjs, name):
    return (cjs.work / name).read_text()


def names(directory):
    return sorted(os.listdir(directory))


def sent(cjs):
    return sum(cluster["bytes_sent"] for cluster in cjs.status()["clusters"].values())


def all_finish(cjs):
    wait_until(lambda: all(job["job_state"] == "F" for job in cjs.jobs().values()), "all jobs to finish")


def test_a_job_that_submits_itself_works_through_a_list(cjs, far):
    for item in "abc":
        cjs.write(f"todo/{item}", "")
    cjs.write("../data/common", "c\n")
    steps = 'f=$(ls todo | head -1); mkdir -p done; mv "todo/$f" done/; echo "$f" "$(cat ../data/common)" >>log\n'
    cjs.write("job.sh", ENTER + steps + '[ -z "$(ls todo)" ] || qsub job.sh\n')
    cjs.run("qsub", "job.sh")
    wait_until(lambda: len(cjs.jobs()) == 3, "three jobs")
    all_finish(cjs)
    assert (text(cjs, "log"), names(cjs.work / "todo"), len(cjs.jobs())) == ("a c\nb c\nc c\n", [], 3)


def test_what_a_job_removes_goes_and_can_be_brought_back(cjs, far):
    for frame in range(5):
        cjs.write(f"out/{frame}", "old")
    cjs.write("s1.txt", "line\n" * 10, 0o640)
    cjs.write("log", "one\n")
    job = run(
        cjs, "gzip s1.txt; rm -rf out; mkdir out; for i in 0 1 2; do echo new >out/$i; done; echo two >>log", *QUIET
    )
    assert (names(cjs.work), names(cjs.work / "out")) == (["log", "out", "s1.txt.gz"], ["0", "1", "2"])
    cjs.write("out/1", "mine")
    assert "s1.txt is back" in cjs.run("cjs", "undo", job).stdout
    assert (text(cjs, "s1.txt"), (cjs.work / "s1.txt").stat().st_mode & 0o777) == ("line\n" * 10, 0o640)
    assert [text(cjs, name) for name in ("log", f"log.{job}", "out/0", f"out/0.{job}", "out/4")] == [
        "one\n",
        "one\ntwo\n",
        "old",
        "new\n",
        "old",
    ]
    assert (text(cjs, "out/1"), text(cjs, f"out/1.before.{job}")) == ("mine", "old")
    assert "nothing is set aside" in cjs.run("cjs", "undo", job, check=False).stderr


def test_what_is_set_aside_keeps_to_its_budget(cjs, far):
    cjs.configure(far, max_undo_bytes="1kB")
    jobs = []
    for name in "ab":
        cjs.write(name, name * 800)
        jobs.append(run(cjs, f"rm {name}", *QUIET))
    assert [cjs.run("cjs", "undo", job, check=False).returncode for job in jobs] == [1, 0]
    assert names(cjs.work) == ["b"]


def test_subjobs_add_their_rows_and_keep_their_versions(cjs, far):
    cjs.write("by-program", "head\n")
    script = """echo row >>summary.csv
        [ -f table ] || echo header >table; echo "$PBS_ARRAY_INDEX" >>table
        python3 -c 'for name in "by-program", "declared": open(name, "a").write("row\\n")'
        echo "$PBS_ARRAY_INDEX" >result; echo same >same; mkdir -p __pycache__; echo $$ >__pycache__/m.pyc"""
    array = run(cjs, script, "-J", "1-9", "-W", "append=declared", *QUIET)
    assert [text(cjs, name) for name in ("summary.csv", "declared", "by-program")] == ["row\n" * 9] * 2 + [
        "head\n" + "row\n" * 9
    ]
    header, *rows = text(cjs, "table").split()
    assert (header, sorted(rows)) == ("header", list("123456789"))
    assert sorted(path.read_text() for path in (cjs.work / "result.versions").iterdir()) == [
        f"{i}\n" for i in range(1, 10)
    ]
    assert names(cjs.work) == [
        "__pycache__",
        "by-program",
        "declared",
        "result.versions",
        "same",
        "summary.csv",
        "table",
    ]
    assert names(cjs.work / "__pycache__") == ["m.pyc"]
    assert "result.versions" in cjs.job(array)["comment"]


def test_each_job_reads_the_files_of_its_own_moment(cjs, far, shared):
    cjs.configure(far.entry(slots=1))
    start(cjs, shared, "true")
    jobs = []
    for number in "123":
        cjs.write("in", number)
        cjs.write("large", number * 300_000)
        jobs.append(cjs.submit(ENTER + "cat in; tail -c 1 large"))
    held = cjs.submit(ENTER + "cat in", "-h")
    cjs.write("in", "4")
    assert "in has changed" in cjs.run("qstat", "-s", "-w", jobs[2]).stdout + cjs.job(jobs[2])["comment"]
    cjs.run("qrls", held)
    cjs.run("qhold", jobs[2])
    cjs.run("qrls", jobs[2])
    cjs.write("in", "5")
    cjs.kill_core()
    shared.release()
    assert [cjs.output(job) for job in (*jobs, held)] == ["11", "22", "43", "4"]


def test_a_file_with_no_copy_that_changes_holds_its_job(cjs, far, shared):
    cjs.configure(far.entry(slots=1), max_snapshot_bytes="100kB")
    start(cjs, shared, "true")
    cjs.write("large", "1" * 300_000)
    job = cjs.submit(ENTER + "tail -c 1 large")
    cjs.write("large", "2" * 300_000)
    shared.release()
    assert "large has changed" in cjs.wait(job, "H")["comment"]
    cjs.run("qrls", job)
    assert cjs.output(job) == "2"


def test_a_deleted_run_and_an_ignored_one_give_way_to_the_next(cjs, far, shared):
    deleted = cjs.submit(
        ENTER + "echo old >out; trap '' TERM\n" + shared.record_start() + shared.await_release(), *QUIET
    )
    wait_until(shared.starts, "the job to start")
    cjs.run("qdel", deleted)
    cjs.write(".cjsignore", "results/\n")
    (cjs.work / "results").mkdir()
    run(cjs, "echo new >out; echo first >results/answer", *QUIET)
    shared.release()
    cjs.wait(deleted)
    run(cjs, "echo second >results/answer", *QUIET)
    assert (text(cjs, "out"), text(cjs, "results/answer"), names(cjs.work / "results")) == (
        "new\n",
        "second\n",
        ["answer"],
    )


def test_what_the_user_has_edited_is_not_removed(cjs, far, shared):
    cjs.write("notes", "old")
    job = start(cjs, shared, "rm notes")
    cjs.write("notes", "mine")
    shared.release()
    assert "the job removed" in cjs.wait(job)["comment"]
    assert text(cjs, "notes") == "mine"


@pytest.mark.parametrize("purge", ["-mtime +30", "-size +100k", "! -path '*/gate/*' ! -name 'std*' ! -name pulse"])
def test_a_purge_does_not_pass_for_the_jobs_removal(cjs, far, shared, purge):
    os.utime(cjs.write("old", "x" * 300_000), (1e9, 1e9))
    job = start(cjs, shared, "echo result >new")
    far.run(f"find .cjs/*/copies/*/cjs-* -type f {purge} -delete")
    shared.release()
    assert "purged" in cjs.wait(job)["comment"]
    assert names(cjs.work) == ["new", "old"]


def test_the_submit_directory_is_the_copy_under_any_name(cjs, far):
    far.run("mkdir -p work; echo last year >work/in")
    (cjs.home / "link").symlink_to("work")
    cjs.write("in", "in\n")
    script = f"""cd $HOME/work && cat in ~/work/in "$HOME"/link/in '{cjs.work}/in' "$IN" && echo out >out
        cd "${{SLURM_SUBMIT_DIR:-/}}" && cat in; echo stray >"$CJS_DIRECTORY/core" """
    job = cjs.submit(script, "-v", f"IN={cjs.work}/in")
    assert (cjs.output(job), text(cjs, "out"), text(cjs, f"outside.{job}/core")) == ("in\n" * 6, "out\n", "stray\n")
    assert far.run("ls work") == "in\n"


def test_slurms_own_variable_is_the_copy(cjs, borrow):
    cjs.configure(*borrow("slurm", ["alpha"]))
    cjs.write("helper.sh", 'cd "${SLURM_SUBMIT_DIR:-$PBS_O_WORKDIR}" && echo made >made')
    run(cjs, "sh helper.sh", *QUIET)
    assert text(cjs, "made") == "made\n"


def test_what_is_read_from_beside_goes_along_but_no_key(cjs, far):
    for name in ("data/x", "data/unnamed", "potentials/p", "mesh", ".netrc"):
        cjs.write(f"../{name}", name + "\n")
    (cjs.home / "results").mkdir()
    (cjs.work / "potentials").symlink_to(cjs.home / "potentials")
    (cjs.work / "mesh").symlink_to("../mesh")
    (cjs.work / "innocent").symlink_to("../.netrc")
    script = "cat ../data/x potentials/p mesh; ls ../dat[a]/x >../results/list; ls -A .. | tr '\\n' ' '"
    assert cjs.output(run(cjs, script)) == "data/x\npotentials/p\nmesh\ndata mesh potentials results work "
    assert text(cjs, "../results/list") == "../data/x\n"
    explained = cjs.run("cjs", "explain", cjs.write("job.sh", ENTER + script + "\ncat /etc/hosts")).stdout
    assert "line 2 names it" in explained and "/etc/hosts: the cluster's own" in explained
    for line, cause in (
        ("cat ../.netrc", "dot files"),
        ("cat innocent", "dot files"),
        ("wc <../missing", "there is no"),
    ):
        refused = cjs.run("qsub", input=ENTER + line, check=False)
        assert refused.returncode != 0 and "line 2" in refused.stderr and cause in refused.stderr


def test_a_job_cannot_send_for_what_its_user_did_not(cjs, far):
    cjs.write("../diary", "private\n")
    child = "printf 'cd $PBS_O_WORKDIR; cat %s/diary planted' .. | qsub -h"
    run(cjs, f'ln -s "$(printf %s/diary ..)" planted; {child} || echo refused >refused', *QUIET)
    assert (cjs.work / "refused").exists()
    assert "private" not in cjs.output(cjs.submit(ENTER + "ls -lL; grep -R priv ."))


def test_holes_and_hard_links_are_kept_both_ways(cjs, far):
    with open(cjs.work / "sparse", "wb") as file:
        file.seek(20_000_000)
        file.write(b"end")
    cjs.write("one", random.Random(1).randbytes(300_000))
    os.link(cjs.work / "one", cjs.work / "two")
    os.utime(cjs.work / "one", (1e9, 1e9))
    script = "stat -c '%b %h %X %Y' sparse one; cp --sparse=always sparse made; echo x >a; ln a b; echo more >>two"
    (blocks, *_), (_, links, used, modified) = (
        map(int, line.split()) for line in cjs.output(run(cjs, script)).splitlines()
    )
    assert blocks < 1000 and (links, modified) == (2, 1e9) and used > time.time() - 3600
    assert (cjs.work / "made").stat().st_blocks < 1000 and (cjs.work / "made").stat().st_size == 20_000_003
    assert (cjs.work / "a").samefile(cjs.work / "b") and (cjs.work / "one").samefile(cjs.work / "two")
    assert (cjs.work / "one").stat().st_size == 300_005


def test_a_copy_inherits_the_sites_group(cjs, far):
    cjs.write("deep/er/file", "")
    far.run("mkdir -m 2700 .cjs")
    assert cjs.output(run(cjs, "find . -type d ! -perm -2000")) == ""


def test_live_files_and_output_grow_at_home(cjs, far, shared):
    steps = "echo 1 | tee log other; echo a >chk; touch gone.tmp\n" + shared.await_release("on")
    steps += "echo 2 | tee -a log; echo b >chk; rm gone.tmp\n" + shared.await_release() + "echo 3 | tee -a log"
    job = cjs.submit(ENTER + steps, "-k", "oe", "-o", "out", "-e", "/dev/null", "-W", "live=log,chk,*.tmp")
    wait_until(lambda: names(cjs.work) == ["chk", "gone.tmp", "log", "out"], "the live files")
    with open(cjs.work / "log") as log, open(cjs.work / "out") as out:
        shared.release("on")
        wait_until(lambda: text(cjs, "out") == "1\n2\n" and text(cjs, "chk") == "b\n", "the next state")
        shared.release()
        cjs.wait(job)
        assert log.read() == out.read() == "1\n2\n3\n"
    assert names(cjs.work) == ["chk", "log", "other", "out"]


def test_not_everything_travels(cjs, far, borrow):
    (other,) = borrow("host", ["host2"])
    cjs.configure(far, other)
    cjs.write("data/big", random.Random(2).randbytes(1_000_000))
    cjs.write("data/small", "small\n")
    marks = ("-W", "readonly=data", "-W", "stay=*.field,scratch=tmp/", *QUIET, "-q", f"@{far.name}")
    making = "cat data/small >a.field; mkdir tmp; touch tmp/x; head -c 1000000 /dev/urandom >home\n"
    making += "mkdir many; head -c 600000 /dev/urandom | split -b 3000 - many/; [ -h data ] && ! touch data/x"
    first = run(cjs, making, *marks)
    assert names(cjs.work) == ["data", "home", "many"] and "stayed on" in cjs.job(first)["comment"]
    before = sent(cjs)
    (cjs.work / "home").rename(cjs.work / "renamed")
    run(cjs, "cat a.field data/small >both; test -s renamed; cat many/* | cksum >sum; rm data", *marks)
    assert sent(cjs) - before < 200_000
    run(cjs, "cat *.field >>both", *QUIET, "-q", f"@{other.name}")
    assert (text(cjs, "both"), names(cjs.work)) == ("small\n" * 3, ["both", "data", "many", "renamed", "sum"])
    assert text(cjs, "sum") == cjs.run("sh", "-c", "cat many/* | cksum").stdout
