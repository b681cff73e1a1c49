"""Which jobs share allocations, how many those are, and where the work goes."""

import re

import pytest
from clusters import wait_until
from test_race import wait_until_clean

SHORT = ("-l", "walltime=1:00")
SQUARE = 'cd "$PBS_O_WORKDIR"; echo $((PBS_ARRAY_INDEX * PBS_ARRAY_INDEX)) >square.$PBS_ARRAY_INDEX'


def allocations_of(cjs, *jobs):
    subjobs = [job for job in cjs.jobs("-t", *jobs).values() if "remote_job_id" in job]
    return {(job["exec_cluster"], job["remote_job_id"]) for job in subjobs}


def squares(cjs):
    return {int(path.suffix[1:]): int(path.read_text()) for path in cjs.work.glob("square.*")}


def ran_once(shared, count):
    ids = [job for job, _ in shared.starts()]
    return len(ids) == len(set(ids)) == count


def test_an_array_shares_a_few_allocations_and_leaves_nothing(cjs, each_kind, shared):
    cjs.configure(each_kind.entry(max_allocations=2, **({"slots": 2} if each_kind.kind == "host" else {})))
    array = cjs.submit(shared.record_start() + SQUARE, "-J", "1-60", *SHORT)
    assert cjs.wait(array)["Exit_status"] == 0
    assert squares(cjs) == {index: index * index for index in range(1, 61)}
    assert len(list(cjs.work.glob("STDIN.[oe]*"))) == 120
    assert ran_once(shared, 60)
    assert len(allocations_of(cjs, array)) <= 12
    wait_until_clean([each_kind])


@pytest.mark.parametrize(("limit", "outlook"), [("", "none"), ("%19", "open")])
def test_allocations_are_told_whether_more_work_can_come(cjs, cluster, shared, limit, outlook):
    cjs.configure(cluster.entry(max_allocations=1))
    script = f'[ "$PBS_ARRAY_INDEX" != 20 ] || {{\n{shared.await_release()}\n}}'
    array = cjs.submit(shared.record_start() + script, "-J", f"1-20{limit}", *SHORT)
    wait_until(lambda: len(shared.starts()) == 20, "all to start")
    outlooks = f"find {cluster.spool} -name outlook -exec cat {{}} + || :"
    wait_until(lambda: set(cluster.run(outlooks).split()) == {outlook}, lambda: cluster.run(outlooks))
    shared.release()
    assert cjs.wait(array)["Exit_status"] == 0


def test_work_moves_to_the_cluster_that_starts_and_the_others_lose_their_allocations(cjs, clusters, shared):
    cjs.configure(*(cluster.entry(max_allocations=2) for cluster in clusters))
    for cluster in clusters:
        cluster.occupy()
    array = cjs.submit(shared.record_start() + SQUARE, "-J", "1-20", *SHORT)
    for cluster in clusters:
        cluster.wait_queue(2)
    assert list(cjs.jobs()) == [array]
    clusters[2].free()
    assert cjs.wait(array)["Exit_status"] == 0
    assert ran_once(shared, 20)
    assert {name for _, name in shared.starts()} == {clusters[2].name}
    wait_until_clean(clusters)


@pytest.mark.parametrize("count", [60, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("walltime", [SHORT, pytest.param((), marks=pytest.mark.slow)])
def test_after_sync_an_array_finishes_without_the_core(cjs, clusters, shared, count, walltime):
    cjs.configure(*(cluster.entry(max_allocations=2) for cluster in clusters))
    for cluster in clusters:
        cluster.occupy()
    array = cjs.submit(shared.record_start() + SQUARE, "-J", f"1-{count}", *walltime)
    assert cjs.run("cjs", "sync", timeout=300).stdout == f"{count} jobs will run without this machine.\n"
    cjs.run("cjs", "stop")
    for cluster in clusters:
        cluster.free()
    wait_until(lambda: len(shared.starts()) >= count, lambda: f"{count} starts, not {len(shared.starts())}", 300)
    for cluster in clusters:
        cluster.wait_queue(0)
    assert cjs.wait(array, timeout=300)["Exit_status"] == 0
    assert len(squares(cjs)) == count
    assert ran_once(shared, count)
    wait_until_clean(clusters)


@pytest.mark.slow
def test_qstat_shows_a_packed_array_as_any_other(cjs, cluster):
    cjs.configure(cluster)

    def listing(*options):
        array = cjs.submit("exit $((PBS_ARRAY_INDEX == 7))", "-J", "1-20", *SHORT, *options)
        cjs.wait(array)
        subjobs = cjs.jobs("-t", array).values()
        table = cjs.run("qstat", "-xt", array).stdout
        return re.sub(r"^\d+|\d\d:\d\d:\d\d", "", table, flags=re.M), [
            (set(job) - {"pack", "resources_used"}, job["Exit_status"], job["Resource_List"]) for job in subjobs
        ]

    assert listing() == listing("-W", "pack=false")


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry, options",
    [({}, ["-W", "pack=false", *SHORT]), ({"pack_up_to": "off"}, SHORT), ({}, ["-l", "walltime=11:00"])],
)
def test_packing_is_only_for_short_jobs_and_can_be_turned_off(cjs, cluster, entry, options):
    cjs.configure(cluster.entry(**entry))
    array = cjs.submit("true", "-J", "1-20", *options)
    cjs.wait(array)
    assert len(allocations_of(cjs, array)) == 20


@pytest.mark.slow
def test_like_jobs_from_a_loop_are_packed_and_each_reads_its_own_input(cjs, cluster):
    cjs.configure(cluster.entry(max_allocations=2))
    cluster.occupy()
    jobs = []
    for number in range(40):
        cjs.write("input", f"{number}\n")
        jobs.append(cjs.submit('cat "$PBS_O_WORKDIR/input"', *SHORT))
    cluster.wait_queue(15 + 2)
    cluster.free()
    assert [cjs.output(job) for job in jobs] == [f"{number}\n" for number in range(40)]
    assert len(allocations_of(cjs, *jobs)) < 30
    wait_until_clean([cluster])


@pytest.mark.slow
def test_jobs_without_a_walltime_get_all_of_the_default(cjs, make_cluster):
    site = make_cluster("slurm", slots=2, queues=["workq DefaultTime=7 MaxTime=20"])
    cjs.configure(site.entry(max_allocations=2))
    array = cjs.submit("true", "-J", "1-40")
    assert cjs.wait(array, timeout=120)["Exit_status"] == 0
    assert len(allocations_of(cjs, array)) < 12
    limits = set(site.run("squeue -h -t all -o %l").split())
    assert "7:00" in limits and len(limits) > 1


@pytest.mark.slow
def test_a_site_that_refuses_the_longer_allocation_gets_the_jobs_themselves(cjs, make_cluster):
    site = make_cluster("slurm")
    site.put_in_front("sbatch", 'case "$*" in *--job-name=cjs-????????-r*) echo "sbatch: error: no" >&2; exit 1; esac')
    cjs.configure(site.entry(path=str(site.bin)))
    array = cjs.submit(SQUARE, "-J", "1-20", *SHORT)
    assert cjs.wait(array)["Exit_status"] == 0
    assert len(allocations_of(cjs, array)) == len(squares(cjs)) == 20


@pytest.mark.slow
def test_a_cluster_that_does_not_pack_still_races(cjs, clusters):
    packs, plain, _ = clusters
    cjs.configure(packs, plain.entry(pack_up_to="off", max_queued=2))
    packs.occupy()
    array = cjs.submit(SQUARE, "-J", "1-24", *SHORT)
    assert cjs.wait(array, timeout=120)["Exit_status"] == 0
    assert {name for name, _ in allocations_of(cjs, array)} == {plain.name}
    wait_until_clean([packs, plain])


@pytest.mark.slow
def test_holding_an_array_gives_up_its_allocations(cjs, cluster):
    cjs.configure(cluster.entry(max_allocations=3))
    cluster.occupy()
    array = cjs.submit(SQUARE, "-J", "1-30", *SHORT)
    cluster.wait_queue(3)
    cjs.run("qhold", array)
    wait_until_clean([cluster])
    cluster.free()
    cjs.run("qrls", array)
    assert cjs.wait(array)["Exit_status"] == 0
    assert len(squares(cjs)) == 30


@pytest.mark.slow
def test_no_more_subjobs_begin_while_results_cannot_come_home(cjs, make_cluster, shared):
    size, broken = 5000, shared.path / "broken"
    site = make_cluster("slurm", slots=2)
    site.put_in_front("cksum", f"[ ! -e {broken} ] || exit 1")
    cjs.configure(site.entry(path=str(site.bin), max_allocations=2))
    array = cjs.submit(shared.record_start() + SQUARE, "-J", f"1-{size}", "-o", "/dev/null", "-j", "oe", *SHORT)
    wait_until(lambda: (cjs.work / "square.300").exists(), timeout=300)
    broken.touch()
    wait_until(lambda: len(shared.starts()) > 2048 and not site.queue(), "the allocations to leave", 300)
    assert len(shared.starts()) < size
    broken.unlink()
    assert cjs.wait(array, timeout=600)["Exit_status"] == 0
    assert ran_once(shared, size) and len(squares(cjs)) == size
