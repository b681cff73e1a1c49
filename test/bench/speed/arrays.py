"""Commands on every subjob of a large array."""

import contextlib
import time

from .bench import Row, milliseconds, shell_of
from .usage import peak_megabytes


@contextlib.contextmanager
def waiting_array(bench):
    """Gives the user, the array's id and its size, once its first subjobs are queued on a busy cluster."""
    size, queued = bench.size((100_000, 100), (1000, 5))
    (cluster,) = bench.slurm(1)
    cluster.occupy()
    with bench.user(cluster.entry(poll="60s", max_queued=queued)) as desk:
        array = desk.submit("true", "-J", f"1-{size}")
        cluster.wait_queue(queued)
        yield desk, array, size


def delete_range(bench):
    with waiting_array(bench) as (desk, array, size):
        start = time.monotonic()
        desk.run("qdel", array.replace("[]", f"[1-{size}]"), timeout=None)
        seconds = time.monotonic() - start
        desk.wait(array)
    yield Row(f"`qdel` of {size:,} subjobs by range", milliseconds(seconds), "", "under 2 s", seconds < 2)


def list_in_full(bench):
    with waiting_array(bench) as (desk, _, size):
        pid = desk.status()["pid"]
        start = time.monotonic()
        listed = int(shell_of(desk)("qstat -ft | grep -c '^Job Id: '"))
        seconds = time.monotonic() - start
        assert listed == size + 1
        memory = peak_megabytes(pid)
    what = f"`qstat -ft` of {size:,} subjobs: the core's peak memory"
    yield Row(what, f"{memory:.0f} MB, in {seconds:.1f} s", "", "under 100 MB", memory < 100)
