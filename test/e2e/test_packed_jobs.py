"""A packed or bundled job behaves as it would alone."""

import re

import pytest
from clusters import wait_until
from test_awkward_shells import site_with  # noqa: F401
from test_trouble import DISK, small_spool, use_up_inodes

COUNT = 24
# A limit on running subjobs keeps an array from being bundled.
WAYS = {
    "alone": ["-W", "pack=false", "-J", f"1-{COUNT}"],
    "packed": ["-J", f"1-{COUNT}%99"],
    "bundled": ["-J", f"1-{COUNT}"],
}
TELL_WAY = """
way=packed
[ ! -e "$CJS_DIRECTORY/submit" ] || way=alone
[ ! -e "$CJS_DIRECTORY/bundle" ] || way=bundled
echo "$way" >"{path}/way.$PBS_ARRAY_INDEX"
echo "$PBS_ARRAY_INDEX" >>"{path}/began"
"""
slow = pytest.mark.slow
each_way = pytest.mark.parametrize("way", [pytest.param("packed", marks=slow), "bundled"])
each_way_slowly = pytest.mark.parametrize("way", [pytest.param(way, marks=slow) for way in ("packed", "bundled")])


class Array:
    """Its subjobs do nothing but for the `cases`, which are late, so that bundles have formed by then."""

    def __init__(self, cjs, shared, way, cases, *options, script="", first=""):
        self.cjs, self.way = cjs, way
        self.path = shared.path / way
        self.path.mkdir()
        self.path.chmod(0o777)
        choice = "".join(f"{index}) {text}\n;;\n" for index, text in cases.items())
        text = first + TELL_WAY.format(path=self.path)
        text += f"here={self.path}\n{script}\ncase $PBS_ARRAY_INDEX in\n{choice}esac\n"
        self.id = cjs.submit(text, "-N", way, "-l", "walltime=60", *WAYS[way], *options)

    def subjob(self, index):
        return self.id.replace("[]", f"[{index}]")

    def await_file(self, name):
        return wait_until(lambda: (self.path / name).exists() and (self.path / name).read_text(), name).strip()

    def began(self):
        return sorted(map(int, (self.path / "began").read_text().split()))

    def ran_this_way(self, *indices):
        return {self.await_file(f"way.{index}") for index in indices} == {self.way}

    def text(self, index, stream="o"):
        (path,) = self.cjs.work.glob(f"{self.way}.{stream}*.{index}")
        return path.read_text()

    def statuses(self):
        self.cjs.wait(self.id)
        jobs = self.cjs.jobs("-t", self.id)
        return {index: jobs[self.subjob(index)].get("Exit_status") for index in range(1, COUNT + 1)}

    def failures(self):
        return {index: status for index, status in self.statuses().items() if status != 0}


@pytest.fixture
def one_slot(cjs, far):
    cjs.configure(far.entry(slots=1))
    return far


def runner_in(gate):
    return re.search(r"run\.1=([^,]+),", gate)[1]


def without_ids(text, array):
    """Less what must differ between two arrays."""
    text = re.sub(r"/cjs-[-0-9a-f_]+", "/COPY", text).replace(array.way, "NAME")
    return re.sub(rf"\b{array.id.split('[')[0]}\[", "ID[", text)


SHOW_ALL = r"""
env | grep -Ev '^(TMPDIR|cjs_site_.*|SHLVL|_|SLURM.*)=' | sort
umask; pwd; cat; sort "$PBS_NODEFILE"; ls -A "$TMPDIR"; ls /proc/self/fd; grep SigIgn /proc/self/status
[ $$ = "$(exec sh -c 'echo $PPID')" ] || echo another pid
echo "$TMPDIR" >>"$here/tmpdirs"; echo left >"$TMPDIR/file"; export LEFT=yes; cd /; umask 0
echo error "$PBS_ARRAY_INDEX" >&2
"""


@pytest.mark.parametrize(
    "shell",
    ["/bin/bash", *(pytest.param(f"/usr/bin/{name}", marks=slow) for name in ("dash", "zsh", "ksh", "tcsh"))],
)
def test_subjobs_see_and_leave_the_same_however_they_run(cjs, make_cluster, shared, shell):
    host = make_cluster(shell=shell, profile="echo Welcome")
    cjs.configure(host.entry(slots=2, setup=["echo set up >/dev/stderr" if "csh" not in shell else "echo set up"]))
    cases = {19: "exit 3", 20: "kill -SEGV $$", 22: 'echo made >"$PBS_O_WORKDIR/made.$PBS_JOBNAME"'}
    results = {}
    # An array that follows a like one has many subjobs offered singly before its own pace is known.
    for way in ("bundled", "packed", "alone"):
        array = Array(
            cjs,
            shared,
            way,
            cases,
            "-S",
            shell,
            "-v",
            "runs=7,node=a b",
            script=SHOW_ALL,
            first="#!/bin/sh" if shell != "/bin/bash" else "",
        )
        statuses = array.statuses()
        assert array.ran_this_way(19, 20)
        assert array.began() == list(range(1, COUNT + 1))
        assert len(set((array.path / "tmpdirs").read_text().split())) == COUNT
        assert (cjs.work / f"made.{way}").read_text() == "made\n"
        results[way] = [
            (status, *(without_ids(array.text(i, s), array).splitlines() for s in "oe"))
            for i, status in statuses.items()
        ]
    for way in ("packed", "bundled"):
        for theirs, alone in zip(results[way], results["alone"], strict=True):
            assert theirs == alone


@each_way
def test_one_subjob_is_signalled_tailed_and_deleted_alone(cjs, one_slot, shared, way):
    waits = """trap 'echo caught; echo yes >"$here/caught"' USR1; echo so far; echo kept >"$PBS_O_WORKDIR/file"
        qstat -f "$PBS_JOBID" >"$here/asked"; echo $$ >"$here/waits"; while :; do sleep 0.1; done"""
    array = Array(cjs, shared, way, {18: waits})
    array.await_file("waits")
    assert array.ran_this_way(18)
    assert f"Job Id: {array.subjob(18)}" in array.await_file("asked")
    cjs.wait(array.subjob(18), "R")
    assert cjs.run("cjs", "tail", array.subjob(18)).stdout == "so far\n"
    assert "file" in cjs.run("cjs", "ls", array.subjob(18)).stdout.split()
    cjs.run("qsig", "-s", "USR1", array.subjob(18))
    array.await_file("caught")
    cjs.run("qdel", array.subjob(20))
    cjs.run("qdel", array.subjob(18))
    failures = array.failures()
    assert failures.keys() == {18, 20}
    assert failures[18] == 271
    assert array.text(18) == "so far\ncaught\n"
    assert array.began() == [index for index in range(1, COUNT + 1) if index != 20]


@each_way
def test_a_subjob_that_misbehaves_harms_no_other(cjs, one_slot, shared, way):
    cases = {
        14: 'setsid env -i sleep 600 </dev/null >/dev/null 2>&1 & echo $! >"$here/left"',
        15: 'grep -s "^State:.[^Z]" "/proc/$(cat "$here/left")/status"; exec > >(sleep 0.02; cat); echo through a pipe',
        16: "kill -TERM 0; sleep 5",
        18: "kill -KILL $PPID; sleep 600",
        20: "kill -KILL 0",
        22: 'echo "$TMPDIR" >"$here/closed"; touch "$TMPDIR/file"; chmod 0 "$TMPDIR"',
    }
    array = Array(cjs, shared, way, cases)
    assert array.failures() == {16: 143, 18: 137, 20: 137}
    assert array.ran_this_way(14, 16)
    assert array.text(15) == "through a pipe\n"
    assert array.began() == list(range(1, COUNT + 1))
    scratch = "/".join(array.await_file("closed").split("/")[:3])
    wait_until(lambda: not one_slot.run(f"ls -d {scratch} 2>/dev/null", check=False), "the runner to clear up")


@each_way_slowly
def test_each_is_held_to_its_own_walltime(cjs, one_slot, shared, way):
    array = Array(cjs, shared, way, {17: "sleep 2", 18: "sleep 2", 19: "sleep 600"}, "-l", "walltime=3")
    assert array.failures() == {19: -29}
    assert array.ran_this_way(19)
    assert "job killed: walltime" in array.text(19, "e")
    assert array.began() == list(range(1, COUNT + 1))


@slow
@pytest.mark.parametrize("profile", ["export MINE=/scratch/$PBS_JOBID", "readonly CJS_CLUSTER=x"])
def test_a_profile_that_tells_jobs_apart_is_read_for_each(cjs, make_cluster, shared, profile):
    cjs.configure(make_cluster(profile=f"echo Welcome\n{profile}").entry(slots=1))
    array = Array(cjs, shared, "bundled", {}, script='echo "${MINE-/scratch/$PBS_JOBID} $CJS_CLUSTER"')
    assert not array.failures()
    assert array.ran_this_way(20)
    for index in range(1, COUNT + 1):
        assert array.text(index) == f"Welcome\n/scratch/{array.subjob(index)} site1\n"


@slow
def test_slurm_subjobs_have_their_own_variables_on_each_kind(cjs, each_kind, shared):
    cjs.configure(each_kind)
    cjs.write(
        "job.sh",
        "#!/bin/bash\n#SBATCH -t 1 -c 2 -a 1-60\n"
        'echo "$SLURM_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_CPUS_PER_TASK $SLURM_CPUS_ON_NODE $SLURM_JOB_NUM_NODES"\n'
        'echo by name >>"slurm-${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID.out"\n'
        f'[ ! -e "$CJS_DIRECTORY/bundle" ] || touch {shared.path}/bundled\n',
    )
    number = cjs.run(cjs.bin / "slurm/sbatch", "--parsable", "job.sh").stdout.strip()
    cjs.wait(f"{number}[]")
    outputs = [(cjs.work / f"slurm-{number}_{index}.out").read_text().split(" ", 1) for index in range(1, 61)]
    assert [rest for _, rest in outputs] == [f"{index} 2 2 1\nby name\n" for index in range(1, 61)]
    assert len({job for job, _ in outputs}) == 60


@each_way_slowly
def test_a_requeued_runner_runs_again_only_what_it_had_begun(cjs, cluster, shared, way):
    cjs.configure(cluster.entry(max_allocations=1))
    first_time = """[ -e "$here/waits" ] || { echo first; ls "$CJS_DIRECTORY/gate" | xargs >"$here/waits"; sleep 600; }
        echo second"""
    array = Array(cjs, shared, way, {18: first_time})
    array.await_file("waits")
    assert array.ran_this_way(18)
    runner = runner_in(array.await_file("waits"))
    if cluster.kind != "slurm":
        cluster.run(f"qrerun {runner}")
    else:
        cluster.run(f"scontrol requeue {runner}")
        wait_until(lambda: "PD" in cluster.run(f"squeue -h -o %t -j {runner}"), "the requeue")
        cluster.run(f"scontrol update job {runner} StartTime=now")
    assert not array.failures()
    assert array.text(18).startswith("first\n")
    assert array.text(18).endswith("second\n")
    assert array.began() == sorted([18, *range(1, COUNT + 1)])


@each_way_slowly
def test_the_jobs_behind_a_killed_runner_run_once(cjs, cluster, shared, way):
    cjs.configure(cluster.entry(max_allocations=1))
    array = Array(cjs, shared, way, {18: 'ls "$CJS_DIRECTORY/gate" | xargs >"$here/waits"; sleep 600'})
    cluster.run(f"{'scancel' if cluster.kind == 'slurm' else 'qdel'} {runner_in(array.await_file('waits'))}")
    assert array.failures().keys() == {18}
    assert array.ran_this_way(18)
    assert array.began() == list(range(1, COUNT + 1))


@slow
@pytest.mark.parametrize(("shell", "busybox_tools"), [("bash", False), ("ksh", False), ("busybox", True)])
def test_packing_works_with_another_sh(cjs, site_with, shared, shell, busybox_tools):  # noqa: F811
    cjs.configure(site_with(shell, "host", busybox_tools).entry(slots=1))
    cases = {
        16: 'sleep 600 & echo $! >"$here/left"',
        17: 'grep -s "^State:.[^Z]" "/proc/$(cat "$here/left")/status"; grep SigIgn /proc/self/status',
        18: "sleep 600",
        20: "kill -KILL 0",
    }
    array = Array(cjs, shared, "bundled", cases, "-l", "walltime=3")
    assert array.failures().keys() == {18, 20}
    assert array.ran_this_way(16, 18)
    assert re.fullmatch("SigIgn:\t0{7}[01][08]0{7}\n", array.text(17))  # glibc keeps two signals for itself
    assert array.began() == list(range(1, COUNT + 1))


@each_way_slowly
def test_a_subjob_that_uses_up_the_inodes_keeps_its_result_and_loses_no_other(cjs, make_cluster, shared, way):
    site = small_spool(make_cluster, "host", "8m,nr_inodes=400")
    cjs.configure(site.entry(slots=1))
    array = Array(cjs, shared, way, {18: use_up_inodes() + 'echo yes >"$here/full"'}, script="echo ran")
    array.await_file("full")
    cjs.wait(array.subjob(18), "X")
    site.run(f"rm -r {DISK}/filler")
    assert not array.failures()
    assert array.ran_this_way(18)
    assert array.began() == list(range(1, COUNT + 1))
    assert {array.text(index) for index in array.began()} == {"ran\n"}


@slow
def test_one_job_of_a_loop_is_held_alone(cjs, one_slot, shared):
    script = shared.await_release() + '[ -e "$CJS_DIRECTORY/submit" ] && echo alone || echo packed'
    jobs = [cjs.submit(script, "-l", "walltime=300") for _ in range(COUNT)]
    cjs.run("qhold", jobs[2])
    cjs.wait(jobs[2], "H")
    shared.release()
    assert cjs.output(jobs[-1]) == "packed\n"
    assert cjs.job(jobs[2])["job_state"] == "H"
    cjs.run("qrls", jobs[2])
    assert [cjs.wait(job)["Exit_status"] for job in jobs] == [0] * COUNT


@each_way_slowly
def test_a_held_array_begins_no_more_of_what_was_offered(cjs, one_slot, shared, way):
    array = Array(cjs, shared, way, {18: 'echo yes >"$here/waits"; until [ -e "$here/go" ]; do sleep 0.05; done'})
    array.await_file("waits")
    assert array.ran_this_way(18)
    cjs.run("qhold", array.id)
    waiting = "ls -d ~/.cjs/*/copies/*/cjs-*/gate/holder.0 ~/.cjs/*/copies/*/cjs-*/bundle.tickets/19 2>/dev/null"
    wait_until(lambda: not one_slot.run(waiting, check=False), "the offers to be withdrawn")
    (array.path / "go").touch()
    cjs.wait(array.subjob(18), "X")
    assert array.began() == list(range(1, 19))
    cjs.run("qrls", array.id)
    assert not array.failures()
    assert array.began() == list(range(1, COUNT + 1))


@slow
def test_a_script_that_counts_on_the_sites_directory_for_it_is_not_packed(cjs, one_slot, shared):
    array = Array(cjs, shared, "bundled", {}, script='[ ! -d "/scratch/$USER/${PBS_JOBID}" ] || echo there')
    assert not array.failures()
    assert array.await_file("way.20") == "alone"
