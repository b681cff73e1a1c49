"""Scripts that were written for Slurm, through our sbatch and qsub."""

import re
from pathlib import Path

import pytest
from clusters import wait_until


@pytest.fixture
def sbatch(cjs):
    def sbatch(*words, **how):
        return cjs.run(cjs.bin / "slurm/sbatch", *words, **how)

    return sbatch


@pytest.fixture
def submit(sbatch):
    """Returns the job's number."""
    return lambda *words, **how: sbatch("--parsable", *words, **how).stdout.strip()


def test_a_script_for_slurm_runs_on_each_kind_as_it_would_at_home(cjs, each_kind, sbatch):
    cjs.configure(each_kind)
    cjs.write("data.txt", "input\n")
    lines = ["#!/bin/sh", "#SBATCH -n 2 --mem=100M", "#SBATCH --time=5", 'cat data.txt; echo "$GREETING" >&2', "exit 3"]
    cjs.write("job.sh", "\n".join(lines) + "\n")
    done = sbatch("--wait", "job.sh", env={"GREETING": "hello"}, check=False)
    assert (done.stdout, done.stderr, done.returncode) == ("Submitted batch job 1\n", "", 3)
    assert (cjs.work / "slurm-1.out").read_text().startswith("input\nhello\n")
    assert sorted(path.name for path in cjs.work.iterdir()) == ["data.txt", "job.sh", "slurm-1.out"]
    asked = cjs.job("1")["Resource_List"]
    assert (asked["ncpus"], asked["mem"], asked["walltime"]) == (2, "100mb", "00:05:00")


def test_qsub_honours_sbatch_lines_and_qalter_changes_what_slurm_is_asked(cjs, cluster):
    if cluster.kind != "slurm":
        pytest.skip("needs Slurm")
    cjs.configure(cluster)
    script = "#!/bin/sh\n#SBATCH -J fit -n 2 -c 2 --comment=mine -t 5\n#SBATCH -o %x.log\necho $SLURM_CPUS_ON_NODE\n"
    job = cjs.submit(script, "-h", "-l", "walltime=7:00")
    command = cjs.run("cjs", "explain", job).stdout
    assert all(word in command for word in ("--ntasks=2", "--cpus-per-task=2", "--comment=mine", "--time=7"))
    cjs.run("qalter", "-l", "select=1:ncpus=3", job)
    cjs.run("qrls", job)
    assert cjs.output(job) == "3\n"
    assert (cjs.work / "fit.log").exists()


def test_tasks_get_as_many_nodes_as_they_need_where_there_are_no_tasks(cjs, make_cluster):
    cjs.configure(make_cluster("pbspro", nodes=2, slots=8))
    command = cjs.run("cjs", "explain", "sbatch", "-n", "12", "--mem=1G", "--wrap=true").stdout
    assert "select=2:ncpus=6:mpiprocs=6:mem=1048576kb" in command


def test_an_option_that_only_slurm_has_keeps_the_job_there(cjs, cluster, far, sbatch):
    if cluster.kind != "slurm":
        pytest.skip("needs Slurm")
    cjs.configure(cluster, far)
    said = sbatch("--test-only", "--hint=nomultithread", "--wrap=true").stderr
    assert said == f"sbatch: Job would be sent to cluster {cluster.name}\n"
    cjs.configure(far)
    refused = sbatch("--hint=nomultithread", "--wrap=true", check=False)
    assert refused.returncode == 1
    assert "Batch job submission failed" in refused.stderr and "--hint=nomultithread" in refused.stderr
    cjs.configure(far.entry(resources={"hint": ""}))
    assert far.name in sbatch("--test-only", "--hint=nomultithread", "--wrap=true").stderr
    assert cjs.jobs() == {}


@pytest.mark.parametrize("is_far", [False, True])
def test_output_files_are_replaced_or_added_to_as_under_slurm(cjs, request, sbatch, is_far):
    if is_far:
        request.getfixturevalue("far")
    for word in ("first", "second"):
        sbatch("-W", "-a", "1,12", "-J", "scan", "-o", "%x_%3a.txt", f"--wrap=echo {word}")
        sbatch("-W", "--open-mode=append", "-o", "all.log", f"--wrap=echo {word}")
    sbatch("-W", "-o", "on-%N.out", "-e", "/dev/null", "--wrap=uname -n; echo lost >&2")
    (named,) = cjs.work.glob("on-*")
    assert named.name == f"on-{named.read_text().strip().split('.')[0]}.out"
    files = {path.name: path.read_text() for path in cjs.work.iterdir() if path != named}
    assert files == {"scan_001.txt": "second\n", "scan_012.txt": "second\n", "all.log": "first\nsecond\n"}


def test_a_job_gets_its_directory_and_only_the_variables_that_are_exported(cjs, far, sbatch):
    cjs.write("run/marker", "")
    cjs.write("job.sh", '#!/bin/sh\nls marker; echo "$A,$B,$C"; umask; echo "$1"; cat\n')
    cjs.write("run/in", "typed\n")
    sbatch("-W", "-D", "run", "-o", "out", "-i", "in", "--export=A,C=3", "job.sh", "a b", env={"A": "1", "B": "2"})
    assert (cjs.work / "run/out").read_text() == "marker\n1,,3\n" + cjs.run("sh", "-c", "umask").stdout + "a b\ntyped\n"


def test_wait_gives_the_largest_status_of_an_array(sbatch):
    assert sbatch("-W", "-a", "0,4,2", "--wrap=exit $SLURM_ARRAY_TASK_ID", check=False).returncode == 4


def test_a_job_that_is_cancelled_before_it_starts_has_failed_for_those_that_wait(cjs, submit):
    first = submit("-H", "--wrap=true")
    held = submit("-H", "--wrap=true")
    kinds = [f"{kind}:{first}" for kind in ("afterany", "afternotok", "after", "afterok")]
    kinds += [f"afterok:{first}?afterok:{held}", f"afterok:{held}?afterany:{first}"]
    waiting = [submit("-d", kind, "--wrap=true") for kind in kinds]
    cjs.run("qdel", first)
    assert [cjs.wait(job).get("Exit_status") for job in waiting[:4]] == [0, 0, 0, None]
    assert cjs.wait(waiting[5])["Exit_status"] == 0
    assert cjs.job(waiting[4])["job_state"] == "H"
    cjs.run("qrls", held)
    assert cjs.wait(waiting[4])["Exit_status"] == 0


def test_singletons_run_one_after_another(cjs, submit):
    jobs = [submit("-H", "-J", "chain", "--wrap=echo 1 >>order")]
    jobs += [submit("-J", "chain", "-d", "singleton", f"--wrap=echo {turn} >>order") for turn in (2, 3, 4)]
    cjs.wait(submit("-J", "other", "-d", "singleton", "--wrap=true"))
    cjs.run("qdel", jobs[2])
    assert cjs.job(jobs[3])["job_state"] == "H"
    cjs.run("qrls", jobs[0])
    cjs.wait(jobs[3])
    assert (cjs.work / "order").read_text() == "1\n2\n4\n"


def test_a_job_can_wait_for_an_array_for_one_subjob_or_for_its_counterpart(cjs, submit):
    array = submit("-H", "-a", "1-3", "--wrap=test $SLURM_ARRAY_TASK_ID != 2")
    following = submit("-a", "1-3", "-d", f"aftercorr:{array}", "--wrap=touch ran$SLURM_ARRAY_TASK_ID")
    waiting = [submit("-d", f"afterok:{array}{index}", "--wrap=true") for index in ("_1", "_2", "")]
    cjs.run("qrls", f"{array}[]")
    cjs.wait(f"{following}[]")
    assert sorted(path.name for path in cjs.work.glob("ran*")) == ["ran1", "ran3"]
    assert [cjs.wait(job).get("Exit_status") for job in waiting] == [0, None, None]


def test_mail_of_type_fail_is_sent_only_for_a_failure(cjs, sbatch):
    for status in (0, 5):
        sbatch("-W", "--mail-type=FAIL", "--mail-user=me@example.org", f"--wrap=exit {status}", check=False)
    (mail,) = wait_until(cjs.mails, "a mail")
    assert "me@example.org" in mail and "Exit_status=5" in mail


@pytest.mark.parametrize(
    ("option", "words"),
    [("-pnowhere", "Invalid partition name specified"), ("-dafterok:99", "Job dependency problem")],
)
def test_the_cores_refusals_are_in_slurms_words(sbatch, option, words):
    done = sbatch(option, "--wrap=true", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[0] == f"sbatch: error: Batch job submission failed: {words}"


def test_the_man_page_has_every_option_of_the_help(sbatch):
    manual = (Path(__file__).parents[2] / "etc/man/cjs-sbatch.1").read_text().replace("\\-", "-")
    options = re.findall(r"--[-\w]+", sbatch("--help").stdout)
    assert "--wrap" in options
    assert set(options) <= set(re.findall(r"--[-\w]+", manual))
